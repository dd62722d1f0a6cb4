"""The window, driven through its own actions and widgets."""

import json
import time
import xml.etree.ElementTree

import numpy as np
import onnx
import pytest
import tensorflow as tf
from oracle import assert_same, run_onnx
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtWidgets import QInputDialog, QMenu
from window_user import LEFT, user_fixture  # noqa: F401

from inspector.passes import linear_layers
from ui.canvas.painting import rectangle
from ui.dialogs.boundary import BoundaryDialog
from ui.dialogs.export import ExportDialog
from ui.dialogs.inputs import InputsDialog
from ui.state.places import recent_files, sample_path


def marks(window):
    return {box.id: box.mark for box in window.canvas.scene.boxes if box.mark}


def test_the_whole_journey(user, tmp_path):
    window = user.window
    user.qtbot.mouseClick(window.welcome.buttons["mobile_net.pb"], LEFT)
    user.wait()
    assert "mobile_net.pb" in window.windowTitle()
    assert window.canvas.scene.boxes[window.canvas.scene.index["stem/conv"]].label == "1×48×64×16"

    user.click_row(window.timeline.table, 1)
    assert (window.graph_area.title.text(), marks(window)["head/dropout"]) == ("Preview: Prune", "removed")
    user.go_to_pass("fold-batch-norm")
    assert (marks(window)["stem/conv"], marks(window)["stem/bn"]) == ("changed", "removed")
    assert window.graph_area.counts["removed"].text() == "− 13 removed"
    assert window.sites.refusals.item(0).text() == "head/bn\nhead/conv has a second reader, aux/pool"

    user.click_row(window.sites.table, 3)
    fold = window.fold_panel
    assert window.canvas.rect().contains(user.on_screen("block1/project"))
    assert fold.isVisible() and fold.verdict.text().startswith("✓ Same output")
    assert "Channel 11 has a variance near zero" in fold.warnings.text()
    gamma, beta, mean, variance, scale, bias = (float(fold.table.model().index(0, c).data()) for c in range(1, 7))
    assert (scale, bias) == pytest.approx((gamma / np.sqrt(variance + 1e-3), beta - scale * mean), abs=3e-3)
    assert "before: float32" in window.node_panel.toPlainText()

    user.do("next_site")
    assert window.graph_area.position.text() == "site 5 of 13"
    user.click_row(window.sites.table, 0, tick=True)
    assert "stem/bn" not in marks(window)
    user.do("run_all")
    user.do("compare")
    assert window.layers.verdict.text().startswith("✓ Match")

    assert user.export(tmp_path / "out.onnx").startswith("✓ Match")
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node].count("BatchNormalization") == 2
    feeds, names = (
        {"image:0": np.random.default_rng(1).random((1, 96, 128, 3), "f")},
        ["embedding:0", "probabilities:0"],
    )
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(sample_path("mobile_net.pb").read_bytes()), name="")
        expected = dict(zip(names, session.run(names, feeds), strict=True))
    assert_same(run_onnx(tmp_path / "out.onnx", feeds), expected, 1e-4)


@pytest.fixture
def opened(user):
    user.do("open", sample_path("residual_net.onnx"))
    return user


def test_skip_undo_redo_and_earlier_steps(opened):
    window, conversion = opened.window, opened.window.workspace.work
    opened.do("skip")
    opened.do("run_all")
    assert "dropout" in window.canvas.scene.index and not marks(window)
    last = conversion.current
    opened.do("undo")
    changing = [step for step in last.history if step.sites][-1]  # the passes after it are empty
    assert (conversion.current, window.workspace.is_previewing) == (changing.previous, True)
    opened.do("redo")
    assert conversion.current is last
    opened.click_row(window.timeline.table, [step.name for step in conversion.steps].index("fuse-padding"))
    assert marks(window) == {"stem.conv": "changed", "stem.pad": "removed"}
    opened.qtbot.mouseClick(window.canvas, LEFT, pos=opened.on_screen("stem.conv"))
    opened.wait()
    assert "[0, 0, 0, 0] → [1, 1, 1, 1]" in window.node_panel.toPlainText()
    opened.do("show_changes")
    assert not marks(window) and conversion.current is last


def test_the_view_keeps_its_place_across_steps(opened):
    window = opened.window
    opened.go_to_pass("fold-batch-norm")
    window.search.setText("layer2.a.conv")
    opened.qtbot.keyClick(window.search, Qt.Key.Key_Return)
    opened.wait()
    anchor = window.canvas.nearest_box(window.workspace.work.current.diff.changed.keys() | {"layer2.a.conv"})
    place = opened.on_screen(anchor)
    opened.do("run_all")
    assert (opened.on_screen(anchor) - place).manhattanLength() < 30


def test_pan_zoom_and_fit(opened):
    canvas, place = opened.window.canvas, opened.on_screen("stem.conv")
    opened.qtbot.mousePress(canvas, LEFT, pos=QPoint(20, 200))
    opened.qtbot.mouseMove(canvas, QPoint(60, 120))
    opened.qtbot.mouseRelease(canvas, LEFT, pos=QPoint(60, 120))
    assert opened.on_screen("stem.conv") - place == QPoint(40, -80)
    opened.do("zoom_in")
    assert canvas.zoom == 1.25
    opened.do("fit")
    assert rectangle(canvas.sight).contains(rectangle(canvas.scene.bounds))
    assert len({canvas.grab().toImage().pixel(canvas.width() // 2, y) for y in range(canvas.height())}) > 3


def test_a_wrong_fold_shows_everywhere_and_the_selection_is_shared(opened, monkeypatch, tmp_path):
    right = linear_layers.LinearLayer.bias
    monkeypatch.setattr(
        linear_layers.LinearLayer, "bias", lambda layer, c: right(layer, c) * (layer.node.name != "layer2.a.conv")
    )
    window, table = opened.window, opened.window.layers.table
    opened.go_to_pass("fold-batch-norm")
    assert window.layers.verdict.text().startswith("✕ Mismatch: 1 of")
    assert window.canvas.highlights.flags == {"layer2.a.conv": "fault"}
    table.sortByColumn(6, Qt.SortOrder.DescendingOrder)
    opened.click_row(table, 1)
    opened.click_row(table, 0)
    assert window.workspace.selected == "layer2.a.conv"
    assert window.fold_panel.verdict.text().startswith("✕ The output differs")
    opened.qtbot.mouseClick(window.canvas, LEFT, pos=opened.on_screen("layer2.a.conv") + QPoint(0, -1))
    assert table.selected.source == "layer2.a.bn"
    assert len(window.layers.plot.crosses.points()) == 1
    plot = window.layers.plot.graph
    opened.qtbot.mouseClick(
        plot.viewport(), LEFT, pos=plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(2, -6)))
    )
    assert table.selected.source == window.workspace.selected == "stem.relu"
    opened.do("run_all")
    assert opened.export(tmp_path / "out.onnx").startswith("✕ Mismatch")


def test_a_verdict_is_never_shown_for_another_step_or_model(opened):
    window = opened.window
    opened.do("compare")
    assert "step 0" in window.layers.subject.text()
    opened.do("preview")
    assert "step 1" in window.layers.subject.text()
    opened.do("open", sample_path("mobile_net.pb"))
    assert (window.layers.verdict.text(), window.layers.table.rows) == ("", [])


def test_every_export(opened, tmp_path):
    opened.do("run_all")
    for command, name in (
        ("json", "r"),
        ("csv", "r.csv"),
        ("html", "r.html"),
        ("tensors", "t.npz"),
        ("svg", "g.svg"),
        ("png", "g.png"),
    ):
        opened.do(f"export_{command}", tmp_path / name)
    layers = json.loads((tmp_path / "r.json").read_text())["layers"]
    assert len((tmp_path / "r.csv").read_text("utf-8").splitlines()) == len(layers) + 1
    assert "<polyline" in (tmp_path / "r.html").read_text("utf-8")
    tensors = np.load(tmp_path / "t.npz")
    assert len(tensors) == 2 * len(layers)
    assert np.abs(tensors["reference/logits"] - tensors["converted/logits"]).max() == pytest.approx(
        layers[-1]["max_abs"]
    )
    assert {"stem", "Conv", "conv"} <= set(xml.etree.ElementTree.parse(tmp_path / "g.svg").getroot().itertext())
    assert QImage(str(tmp_path / "g.png")).height() > 1500
    assert "Choose another destination\nCannot write" in opened.export(tmp_path / "missing" / "out.onnx")


def test_the_inputs_dialog(opened, tmp_path):
    window = opened.window
    opened.do("inputs")
    dialog = window.findChild(InputsDialog)
    dialog.shapes["image"].setText("2, 3, 50, 64")
    dialog.accept()
    assert "does not fit image" in dialog.error.text()
    dialog.shapes["image"].setText("5x3x48x64")
    dialog.seed.setValue(7)
    dialog.accept()
    opened.wait()
    assert (window.layers.table.rows[-1].shape, "seed 7" in window.layers.scope.text()) == ((5, 10), True)
    np.save(tmp_path / "mine.npy", np.ones((2, 3, 48, 64), "f"))
    opened.do("inputs")
    dialog = window.findChildren(InputsDialog)[-1]
    dialog.files.setPlainText(str(tmp_path / "mine.npy"))
    dialog.accept()
    opened.wait()
    assert window.layers.table.rows[-1].shape == (2, 10)


def test_an_unreadable_file_leaves_the_open_model(opened, tmp_path):
    opened.do("apply")
    view = opened.window.workspace.view
    (tmp_path / "<b>broken.onnx").write_bytes(b"<html>")
    opened.do("open", tmp_path / "<b>broken.onnx")
    assert "<b>broken.onnx: the file is a web page" in opened.message()
    assert opened.window.workspace.view is view and "residual_net" in opened.window.windowTitle()
    opened.do("apply")


def test_drop_and_recent_files(user):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(sample_path("residual_net.onnx"))])
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier))
    user.wait()
    assert recent_files() == [sample_path("residual_net.onnx")]


def test_cancel_keeps_the_earlier_export_and_the_next_job_works(opened, tmp_path, monkeypatch):
    (tmp_path / "out.onnx").write_text("earlier")
    monkeypatch.setattr(
        "inspector.conversion.work.check",
        lambda *arguments, **options: [
            arguments[3].report("Running the source") or time.sleep(0.01) for _ in iter(int, 1)
        ],
    )
    opened.do("export_model")
    dialog = opened.window.findChild(ExportDialog)
    dialog.destination.setText(str(tmp_path / "out.onnx"))
    dialog.export_button.click()
    assert dialog.verdict.text() == "out.onnx exists"
    dialog.export_button.click()
    opened.qtbot.waitUntil(lambda: "Running the source" in dialog.verdict.text(), timeout=30_000)
    dialog.close_button.click()
    opened.wait()
    assert dialog.verdict.text() == "Nothing was written"
    dialog.close_button.click()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.onnx", "settings"]
    assert (tmp_path / "out.onnx").read_text() == "earlier"
    monkeypatch.undo()
    opened.do("compare")
    assert opened.window.layers.verdict.text().startswith("✓ Match")


def test_problems_jump_to_the_node_and_offer_the_cut(user, net):
    y = net.op("Relu", net.conv(net.input(1, 3, 6, 8)), name="relu")
    user.do("open", net.save(net.op("Decode", y, domain="acme", name="<i>decode"), run=False))
    window, tree = user.window, user.window.problems.tree
    assert (window.results.tabText(1), window.canvas.highlights.flags) == ("Problems (1)", {"<i>decode": "unsupported"})
    user.qtbot.mouseClick(tree.viewport(), LEFT, pos=tree.visualItemRect(tree.topLevelItem(0).child(0)).center())
    user.wait()
    assert "<i>decode" in window.node_panel.toPlainText()
    user.export(net.folder / "out.onnx")
    assert not (net.folder / "out.onnx").exists()
    user.export(net.folder / "out.onnx", keep_unsupported=True, verify=False)
    assert "Decode" in [node.op_type for node in onnx.load(net.folder / "out.onnx").graph.node]
    user.qtbot.mouseClick(window.problems.cut_button, LEFT)
    user.wait()
    assert (window.results.tabText(1), window.workspace.request.outputs) == ("Problems (0)", ("relu",))


def test_the_ends_can_be_set_from_a_node_and_in_a_dialog(opened):
    window = opened.window
    opened.do("run_all")
    window.canvas.menu_wanted.emit("head.conv", QPoint())
    (menu,) = [menu for menu in window.findChildren(QMenu) if menu.isVisible()]
    menu.actions()[-1].menu().actions()[1].trigger()
    menu.close()
    opened.wait()
    opened.do("boundary")
    dialog = window.findChild(BoundaryDialog)
    assert dialog.outputs.toPlainText() == "head.bn"
    dialog.inputs.setPlainText("stem.relu=1,16,8,6")
    dialog.accept()
    opened.wait()
    assert list(window.workspace.work.file.model.graph.outputs[0].shape) == [1, 32, 4, 3]


def test_a_saved_model_with_several_signatures_asks(user, tmp_path):
    signatures = {op.__name__: tf.function(lambda x, op=op: op(x), [tf.TensorSpec([3])]) for op in (tf.sin, tf.cos)}
    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), signatures)
    user.do("open", tmp_path / "model" / "saved_model.pb")
    dialog = user.window.findChild(QInputDialog)
    dialog.setTextValue("sin")
    dialog.accept()
    user.wait()
    assert "Sin" in [box.title for box in user.window.canvas.scene.boxes]
