"""The Memory panel, and the GPU's images on the canvas and in the Tensor panel."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from window_user import LEFT, user_fixture  # noqa: F401

from inspector.conversion.history import run_step
from inspector.passes.gpu import images
from inspector.progress import Progress
from ui.state import stepping
from ui.widgets import theme


def preview_plan(user, net, length=30):
    x = net.input(1, 3, 4, 5)
    for number in range(length):
        x = net.op("Sin", x, name=f"n{number}")
    user.do("open", net.save(x))
    assert not has_memory_tab(user)
    user.do("run_all")
    user.go_to_pass("plan-memory")
    return user.window.memory


def has_memory_tab(user):
    return user.window.results.isTabVisible(user.window.results.indexOf(user.window.memory))


def middle_of(chart, index):
    left, top, width, height = chart.bars()[index]
    return QPoint(int(left + width / 4), int(top + height / 2))


def test_the_tab_shows_while_the_step_has_a_plan(user, net):
    panel = preview_plan(user, net)
    assert panel.isVisible()
    assert panel.heading.text() == "30 tensors in 2 blocks"
    assert [figure.text() for figure in panel.figures.values()] == ["7.0 KiB", "480 bytes", "480 bytes"]
    assert "not written to the file" in panel.note.text()
    user.click_row(user.window.sites.table, 0, tick=True)
    assert not has_memory_tab(user)
    assert user.window.results.currentWidget() is user.window.layers


def test_a_click_selects_the_node_and_the_selection_is_highlighted(user, net):
    panel = preview_plan(user, net)
    user.qtbot.mouseClick(panel.chart, LEFT, pos=middle_of(panel.chart, 7))
    assert user.window.workspace.selected == "n7"
    assert panel.readout.text() == "n7: 240 bytes in block 1, live until n8"
    user.window.workspace.select("n20")
    picture = panel.chart.grab().toImage()
    colours = [picture.pixelColor(middle_of(panel.chart, index)).name() for index in (7, 20)]
    assert colours == [theme.MUTED, theme.ACCENT]


def test_scrolling_zooms_and_a_selection_out_of_sight_is_followed(user, net):
    chart = preview_plan(user, net).chart
    width, place = chart.bars()[0, 2], QPointF(middle_of(chart, 0))
    still = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False
    chart.wheelEvent(QWheelEvent(place, place, QPoint(), QPoint(0, 360), *still))
    assert chart.bars()[0, 2] > 2 * width
    assert not chart.rect().contains(middle_of(chart, 28))
    user.window.workspace.select("n28")
    assert chart.rect().contains(middle_of(chart, 28))


def show_images(user, path):
    user.do("open", path)
    workspace = user.window.workspace
    workspace.show_step(run_step(workspace.work.current, images.PASS, (), Progress()))
    user.wait()
    return workspace


def test_copies_show_their_packing_and_images_over_the_limit_are_flagged(user, net):
    wide = net.op("Conv", net.input(1, 4, 1, 16384), net.array(5, 4, 1, 1), name="wide")
    scene = show_images(user, net.save(wide)).view.scene
    lines = [text for text, _ in scene.boxes[scene.index["w0/BufferToImage"]].lines]
    assert lines == ["tensor  5×4×1×1", "CONV2D_FILTER", "image  4×2"]
    flagged = dict.fromkeys(["wide", "wide/ImageToBuffer"], "image 32768×1 over the limit")
    assert user.window.canvas.highlights.flags == flagged


def test_the_tensor_panel_shows_packed_weights_and_activations(user, net):
    kernel = net.array(5, 3, 1, 2)
    workspace = show_images(user, net.save(net.op("Conv", net.input(1, 3, 4, 6), kernel, name="y")))
    panel = user.window.tensor_panel
    user.window.details.setCurrentWidget(panel)
    workspace.select("w0/BufferToImage")
    user.wait()
    assert panel.choice.currentText() == "Packed image  CONV2D_FILTER 8×2"
    assert panel.page.study.arrays["converted"][1, 6, 0] == kernel[4, 2, 0, 1]
    assert panel.page.note.isVisible()
    workspace.select("y")
    user.wait()
    assert panel.choice.currentText() == "W, packed  CONV2D_FILTER 8×2"
    user.do("compare")
    for copy, shape in (("x/BufferToImage", (4, 6, 4)), ("y/ImageToBuffer", (4, 10, 4))):
        workspace.select(copy)
        user.wait()
        packed = panel.page.study.arrays["converted"]
        assert packed.shape == shape
        panel.choice.setCurrentIndex(1)
        user.wait()
        np.testing.assert_array_equal(packed[:, :5, 2], panel.page.study.arrays["converted"][0, 2, :, :5])


def test_winograd_is_optional_and_its_preview_warns(user, net):
    window = user.window
    user.do("open", net.save(net.op("Conv", net.input(1, 3, 6, 8), net.array(4, 3, 3, 3))))
    stepping.set_target(window.workspace, "mace-gpu", False)
    user.wait()
    user.go_to_pass("fuse-activation")
    assert not window.sites.warning.isVisible()
    user.do("apply")
    assert window.sites.warning.isVisible() and "first inference" in window.sites.warning.text()
    user.do("run_all")
    assert [step.name for step in window.workspace.work.steps if step.skipped] == ["winograd"]
    assert not window.sites.warning.isVisible()
