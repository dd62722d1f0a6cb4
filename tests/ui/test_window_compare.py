"""Finding faults in the window: another tool's model, two graphs side by side, and the Tensor panel."""

import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from oracle import assert_same, run_onnx
from PIL import Image
from PySide6.QtCore import QPointF, Qt
from window_user import LEFT, user_fixture  # noqa: F401

from inspector.passes import linear_layers
from ui.canvas.painting import top_middle
from ui.dialogs.inputs import InputsDialog
from ui.dialogs.pin import PinDialog
from ui.dialogs.tolerance import ToleranceDialog
from ui.panels.tensor.page import StudyPage
from ui.panels.tensor.study import study
from ui.panels.welcome import BROKEN_PAIR
from ui.state.places import sample_path

SOURCE, BROKEN = map(sample_path, BROKEN_PAIR)
FEEDS = {"image": np.random.default_rng(3).standard_normal((1, 3, 48, 64)).astype("f")}


@pytest.fixture
def compared(user):
    user.qtbot.mouseClick(user.window.welcome.buttons[BROKEN.name], LEFT)
    user.wait()
    return user


def cells(table, title):
    model = table.model()
    titles = [model.headerData(each, Qt.Orientation.Horizontal) for each in range(model.columnCount())]
    return [model.index(row, titles.index(title)).data() for row in range(model.rowCount())]


def row_of(window, source):
    return [layer.source for layer in window.layers.table.rows].index(source)


def show_tensors(user):
    user.window.details.setCurrentWidget(user.window.tensor_panel)
    user.wait()
    return user.window.tensor_panel


def test_the_broken_sample_is_explained_repaired_and_exported(compared, tmp_path):
    window, table = compared.window, compared.window.layers.table
    assert window.windowTitle().startswith(f"{SOURCE.name} against {BROKEN.name}")
    causes = dict(zip(cells(table, "source tensor"), cells(table, "cause"), strict=True))
    assert {name: cause for name, cause in causes.items() if cause} == {
        "layer1.a.bn": "epsilon",
        "layer2.b.bn": "kernel-flipped",
    }
    assert table.selected.source == "layer1.a.bn" and "epsilon" in window.faults.list.item(0).text()
    assert not any(box.mark for box in window.canvas.scene.boxes)
    for name in ("preview", "apply", "skip", "run_all", "undo", "show_changes", "find_breaking_step"):
        assert not window.commands[name].isEnabled(), name
    table.sortByColumn(8, Qt.SortOrder.AscendingOrder)
    ratios = [float(text.replace("∞", "inf").removesuffix(" dB")) for text in cells(table, "local SNR") if text]
    assert ratios == sorted(ratios) and ratios[0] < 20

    assert window.menus.next_button.defaultAction() is window.commands["repair"]
    compared.do("repair")
    assert window.layers.verdict.text().startswith("✓ Match") and not window.commands["repair"].isEnabled()
    assert len(window.sites.table.rows) == [box.mark for box in window.canvas.scene.boxes].count("changed") == 2
    compared.do("undo")
    assert window.layers.verdict.text().startswith("✕ Mismatch: 2 of")
    compared.do("redo")
    compared.export(tmp_path / "fixed.onnx")
    assert_same(run_onnx(tmp_path / "fixed.onnx", FEEDS), run_onnx(SOURCE, FEEDS), 1e-4)


def test_selection_and_scrolling_are_linked(compared):
    window, graphs = compared.window, compared.window.graph_area.graphs
    left, right = graphs.beside, graphs.canvas
    compared.do("next_fault")
    conv = window.workspace.selected
    assert (left.highlights.selected, window.graph_area.legend.position.text()) == ("layer2.b.bn", "fault 2 of 2")
    assert right.rect().contains(compared.on_screen(conv))
    assert abs(compared.on_screen(conv).y() - compared.on_screen("layer2.b.bn", left).y()) <= 8
    assert (right.highlights.tints[conv].title, right.highlights.flags[conv]) == ("far over", "fault: kernel-flipped")
    assert [band.title for band in right.highlights.tints.values()].count("low") > 10

    compared.qtbot.mouseClick(left, LEFT, pos=compared.on_screen("layer2.b.conv", left))
    compared.wait()
    assert (left.highlights.selected, right.highlights.selected) == ("layer2.b.conv", conv)
    assert "layer2.b.conv" in window.node_panel.toPlainText()
    before = right.centre.y()
    compared.qtbot.keyClick(left, Qt.Key.Key_PageUp)
    assert 150 < before - right.centre.y() < 450
    compared.do("zoom_out")
    assert left.zoom == right.zoom == 0.8
    compared.do("next_fault")
    assert left.highlights.selected == "layer1.a.bn"
    compared.do("previous_fault")
    assert left.highlights.selected == "layer2.b.bn"
    compared.do("side_by_side")
    assert not left.isVisible()


def test_the_source_alone_gets_no_verdict(compared):
    window = compared.window
    compared.click_row(window.timeline.table, 0)
    assert window.layers.verdict.text() == "" and not window.commands["export_html"].isEnabled()
    compared.do("compare")
    assert window.layers.verdict.text().startswith("✕ Mismatch")


def test_a_pass_side_by_side(user):
    user.do("open", SOURCE)
    user.go_to_pass("fold-batch-norm")
    user.do("side_by_side")
    left, right = user.window.graph_area.graphs.beside, user.window.canvas
    assert left.scene.boxes[left.scene.index["stem.bn"]].mark == "removed" and "stem.bn" not in right.scene.index
    user.click_row(user.window.sites.table, 3)
    tops = [
        each.to_widget(top_middle(each.scene.area_of(["layer2.a.conv"]))).y() for each in (left, user.window.canvas)
    ]
    assert tops[0] == pytest.approx(tops[1], abs=2)
    user.qtbot.mouseClick(left, LEFT, pos=user.on_screen("layer2.a.bn", left))
    user.wait()
    assert user.window.workspace.site.title == "layer2.a.conv" and "removed" in user.window.node_panel.toPlainText()
    panel = show_tensors(user)
    user.click_row(user.window.sites.table, 0)
    panel.choice.setCurrentIndex(1)
    user.wait()
    (kernel,) = [each for each in onnx.load(SOURCE).graph.initializer if each.name == "stem.conv.1"]
    assert np.array_equal(panel.page.study.arrays["reference"], numpy_helper.to_array(kernel))
    assert panel.page.maps["converted"].title.text() == "converted"


def test_a_pair_can_be_broken_and_pinned(compared):
    window, table = compared.window, compared.window.layers.table
    compared.click_row(table, row_of(window, "stem.relu"))
    tensor = table.selected.converted
    assert window.commands["break_pair"] in table.actions()
    compared.do("break_pair")
    assert tensor not in cells(table, "converted tensor")
    compared.do("pin")
    dialog = window.findChild(PinDialog)
    assert dialog.converted.currentText() == tensor
    dialog.source.setCurrentText("nothing")
    dialog.accept()
    assert "no tensor named “nothing”" in dialog.error.text()
    dialog.source.setCurrentText("stem.relu")
    dialog.accept()
    compared.wait()
    assert table.rows[row_of(window, "stem.relu")].converted == tensor


def test_unsure_pairs_are_marked_and_sort_first(compared):
    table = compared.window.layers.table
    table.show_rows([replace(layer, is_unsure=layer.source == "head.relu") for layer in table.rows])
    table.sortByColumn(1, Qt.SortOrder.AscendingOrder)
    assert [text.endswith("(unsure)") for text in cells(table, "converted tensor")[:2]] == [True, False]
    assert table.rows[0].source == "head.relu"


def test_the_tolerance_can_be_set(compared):
    window = compared.window
    compared.do("tolerance")
    dialog = window.findChild(ToleranceDialog)
    dialog.number.setText("-1")
    dialog.accept()
    assert "above zero" in dialog.error.text()
    dialog.number.setText("1e-2")
    dialog.accept()
    compared.wait()
    assert window.layers.verdict.text().startswith("✕ Mismatch: 1 of") and "0.01" in window.layers.subject.text()


@pytest.mark.parametrize("command", ["compare_with", "compare_with_folder"])
def test_a_dump_is_compared_on_the_chosen_input(user, tmp_path, command):
    window, logits = user.window, run_onnx(SOURCE, FEEDS)["logits"]
    (tmp_path / "dump").mkdir()
    np.save(tmp_path / "dump" / "logits.npy", logits)
    np.savez(tmp_path / "dump.npz", logits=logits)
    np.savez(tmp_path / "inputs.npz", **FEEDS)
    user.do("open", SOURCE)
    user.do("inputs")
    window.findChild(InputsDialog).files.setPlainText(str(tmp_path / "inputs.npz"))
    window.findChild(InputsDialog).accept()
    user.wait()
    user.do(command, tmp_path / ("dump.npz" if command == "compare_with" else "dump"))
    user.click_row(window.layers.table, row_of(window, "logits"))
    assert (window.layers.table.selected.status, window.workspace.selected) == ("ok", "logits")
    assert window.graph_area.legend.title.text().startswith("Accumulated")
    assert not any(window.commands[name].isEnabled() for name in ("repair", "pin", "export_model", "side_by_side"))
    assert np.array_equal(show_tensors(user).page.study.arrays["converted"], logits)


def test_an_unreadable_conversion_leaves_the_model_and_a_new_model_ends_the_comparison(compared, tmp_path):
    window = compared.window
    (tmp_path / "bad.onnx").write_text("<html>")
    compared.do("compare_with", tmp_path / "bad.onnx")
    assert "bad.onnx" in compared.message() and BROKEN.name in window.windowTitle()
    compared.do("open", SOURCE)
    assert not window.graph_area.graphs.beside.isVisible() and not window.faults.isVisible()
    assert window.canvas.highlights.tints == {}
    compared.do("run_all")


def test_the_tensor_panel(compared, tmp_path):
    window = compared.window
    compared.do("next_fault")
    assert window.tensor_panel.page.study is None  # nothing is fetched while it is out of sight
    panel, layer = show_tensors(compared), window.layers.table.selected
    page = panel.page
    for action in panel.save_menu.actions():
        compared.answer(tmp_path / action.text().split()[0])
        action.trigger()
        compared.wait()
    reference, converted, gap = (np.load(tmp_path / f"{n}.npy") for n in ("Reference", "Converted", "Difference"))
    assert np.array_equal(gap, converted - reference) and np.abs(gap).max() == pytest.approx(layer.max_abs)
    worst = tuple(map(int, np.unravel_index(np.abs(gap).argmax(), gap.shape)))
    assert (page.table.rows[0], page.channel.bar.value()) == (worst, worst[1])
    assert page.maps["difference"].image.image.shape[:2] == (24, 32)
    page.channel.bar.setValue(5)
    plot = page.maps["converted"].plot
    plot.scene().sigMouseMoved.emit(plot.getViewBox().mapViewToScene(QPointF(20.5, 3.5)))
    assert page.readout.text().startswith(
        f"[0, 5, 3, 20]   {reference[0, 5, 3, 20]:.6g} → {converted[0, 5, 3, 20]:.6g}"
    )
    panel.choice.setCurrentIndex(1)
    compared.wait()
    assert panel.summary.text() == "float32  16×16×3×3" and page.maps["difference"].isVisible()
    assert np.abs(page.study.arrays["difference"]).max() > 0  # against the weights of our own fold


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((), ()),
        ((7,), (0,)),
        ((2, 7), (0, 1)),
        ((2, 7, 3), (0, 2, 1)),
        ((2, 4, 5, 3), (0, 3, 1, 2)),
        ((2, 3, 4, 5, 6), (0, 1, 2, 3, 4)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "bool"])
def test_any_tensor_can_be_drawn(qtbot, shape, order, dtype):
    reference, converted = np.ones(shape, dtype), np.ones(shape, dtype)
    wrong = tuple(size // 2 for size in shape)
    converted[wrong] = np.nan if dtype == "float32" else 0
    found, page = study(reference, converted, order), StudyPage()
    qtbot.addWidget(page)
    page.show_study(found, False)
    batch, channel, *cell = found.planes.place_of(wrong)
    assert found.worst == [wrong] and page.readout.text().startswith(str(list(wrong)))
    assert found.planes.plane(found.arrays["difference"], batch, channel)[*cell] != 0


def test_the_step_that_broke_it_is_found_and_reproduced(user, monkeypatch, tmp_path):
    right = linear_layers.LinearLayer.bias
    monkeypatch.setattr(
        linear_layers.LinearLayer, "bias", lambda layer, c: right(layer, c) * (layer.node.name != "layer2.a.conv")
    )
    window = user.window
    user.do("open", SOURCE)
    user.do("apply")
    user.do("find_breaking_step")
    assert "The latest step has no fault" in window.log.toPlainText()
    user.do("run_all")
    user.do("find_breaking_step")
    assert (window.workspace.view.step.name, window.sites.table.selected.title) == ("fold-batch-norm", "layer2.a.conv")
    user.do("export_reproduction", tmp_path / "bug.zip")
    with zipfile.ZipFile(tmp_path / "bug.zip") as archive:
        (name,) = [name for name in archive.namelist() if name.endswith(".onnx")]
        assert [node.name for node in onnx.load_from_string(archive.read(name)).graph.node] == ["layer2.a.conv"]


def test_image_settings(user, tmp_path):
    Image.new("RGB", (20, 10), (200, 100, 50)).save(tmp_path / "orange.png")
    user.do("open", SOURCE)
    user.do("inputs")
    dialog, work = user.window.findChild(InputsDialog), user.window.workspace.work
    assert not dialog.mean.isEnabled()
    dialog.files.setPlainText(str(tmp_path / "orange.png"))
    dialog.mean.setText("1, 2")
    dialog.accept()
    assert "one number or three" in dialog.error.text()
    dialog.mean.setText("0.485, 0.456, 0.406")
    dialog.accept()
    assert "Multiply by 255" in dialog.error.text()
    dialog.mean.setText("100")
    dialog.std.setText("50")
    dialog.order.setCurrentText("BGR")
    dialog.accept()
    user.wait()
    graph = work.source.graph
    assert work.settings.feed.samples(graph)[0].arrays(graph)["image"][0, :, 0, 0] == pytest.approx([-1, 0, 2])
    assert "orange.png" in user.window.layers.scope.text()


def test_the_transformer_sample_is_explained_and_repaired(user):
    window = user.window
    user.qtbot.mouseClick(window.welcome.buttons["transformer_broken.onnx"], LEFT)
    user.wait()
    named = list(filter(None, cells(window.layers.table, "cause")))
    assert named == ["attention-scale", "mask-dropped", "gelu-approximation"]
    assert window.faults.list.item(0).text().startswith("✕ layer1/attention/scaled → Div_18\nIt scales its scores by")
    user.do("repair")
    step = window.workspace.work.current
    assert step.diff.changed["Div_18"].weights and window.layers.verdict.text().startswith("✓ Match")
    assert [site.explanation.startswith("Graft") for site in step.sites] == [False, False, True]


def test_the_node_panel_says_what_was_recognised(user):
    user.do("open", sample_path("transformer.onnx"))
    user.do("run_all")
    user.window.workspace.select("layer2/attention/joined")
    user.wait()
    assert "Recognised: 4 heads of 8, scale 0.354, additive mask." in user.window.node_panel.toPlainText()
