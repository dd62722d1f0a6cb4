"""The three jobs from the welcome view, with their clicks counted, and the short cuts that they rest on."""

import shutil

import numpy as np
import onnx
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog
from window_user import LEFT, user_fixture  # noqa: F401

from inspector.passes import linear_layers
from ui.dialogs.export import ExportDialog
from ui.panels.welcome import BROKEN_PAIR
from ui.state import stepping
from ui.state.places import sample_path

SOURCE, BROKEN = map(sample_path, BROKEN_PAIR)


class Mouse:
    """Clicks only what is in sight, and counts."""

    def __init__(self, user):
        self._user, self.clicks = user, 0

    def click(self, button):
        assert button.isVisible() and button.isEnabled()
        self.clicks += 1
        self._user.qtbot.mouseClick(button, LEFT)
        self._user.wait()


@pytest.fixture
def mouse(user):
    return Mouse(user)


def choose(monkeypatch, *files):
    answers = iter(files)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *arguments: (str(next(answers)), ""))


def drop(user, *files):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(file) for file in files])
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier))
    user.wait()


def export_dialog(user):
    return next(each for each in user.window.findChildren(ExportDialog) if each.isVisible())


def cells(table):
    model = table.model()
    return [[model.index(row, at).data() for at in range(model.columnCount())] for row in range(model.rowCount())]


def names(user):
    return [step.name for step in user.window.workspace.work.steps[1:]]


@pytest.fixture
def three_norms(net):
    """A plain fold, one with a dead channel, and a batch norm after an activation."""

    def norm(x, name, variance):
        weights = map(net.weight, (np.ones(4, "f"), net.array(4), net.array(4), np.array(variance, "f")))
        return net.op("BatchNormalization", x, *weights, epsilon=1e-3, name=name)

    def conv(x, name):
        return net.op("Conv", x, net.weight(net.array(4, 4, 1, 1)), name=name)

    x = net.op("Relu", norm(conv(net.input(1, 4, 8, 6), "a"), "a.bn", [1, 2, 3, 4]))
    x = net.op("Relu", norm(conv(x, "b"), "b.bn", [1, 1, 0, 1]), name="relu")
    return net.save(norm(x, "late.bn", [1, 1, 1, 1]))


def test_the_folds_are_checked_in_one_click(user, mouse, monkeypatch, three_norms):
    window, folds = user.window, user.window.folds
    choose(monkeypatch, three_norms)
    mouse.click(window.welcome.buttons["job_folds"])
    assert mouse.clicks == 1 and folds.table.isVisible()
    assert folds.headline.text() == "2 folds: 2 within tolerance, 1 with a warning. 1 not folded."
    warned, refused, plain = cells(folds.table)
    assert warned[:4] == ["b", "b.bn", "1.0e-3", "1 to 31.6"] and "variance near zero" in warned[5]
    assert "Channel 2 has a variance near zero" in window.fold_panel.warnings.text()
    assert refused[1] == "late.bn" and refused[5].startswith("Not folded: it follows relu (Relu)")
    assert plain[4].startswith("✓") and not plain[5]
    folds.table.sortByColumn(3, Qt.SortOrder.AscendingOrder)
    assert [row[1] for row in cells(folds.table)] == ["late.bn", "a.bn", "b.bn"]
    user.click_row(folds.table, 1)
    assert window.fold_panel.title.text() == "a.bn  →  a"

    user.click_row(window.sites.table, 0, tick=True)
    assert next(row[4:] for row in cells(folds.table) if row[0] == "a") == ["", "Not folded: it is unticked"]
    user.do("run_all")
    user.do("job_folds")
    assert window.workspace.view.step.name == "fold-batch-norm" and folds.table.isVisible()


def test_a_wrong_fold_leads_the_overview_and_an_unmeasured_one_is_not_vouched_for(user, monkeypatch):
    right = linear_layers.LinearLayer.bias
    monkeypatch.setattr(
        linear_layers.LinearLayer, "bias", lambda layer, c: right(layer, c) * (layer.node.name != "layer2.a.conv")
    )
    folds = user.window.folds
    user.do("open", SOURCE)
    user.do("run_all")
    assert folds.headline.text() == "6 folds: 6 not measured."
    user.do("job_folds")
    assert folds.headline.text() == "6 folds: 1 at fault, 5 within tolerance."
    assert cells(folds.table)[0][0] == "layer2.a.conv" and cells(folds.table)[0][4].startswith("✕")


def test_a_model_is_converted_and_exported_in_two_clicks(user, mouse, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    choose(monkeypatch, SOURCE)
    mouse.click(user.window.welcome.buttons["job_export"])
    dialog = export_dialog(user)
    assert dialog.obstacles.headline.text() == "ONNX can take every op of this model"
    mouse.click(dialog.export_button)
    assert mouse.clicks == 2 and dialog.verdict.text().startswith("✓ Match")
    written = onnx.load(file := tmp_path / "residual_net_converted.onnx")
    assert "BatchNormalization" not in [node.op_type for node in written.graph.node]
    assert dialog.details.toPlainText().splitlines()[:3] == [
        f"Wrote {file}: {file.stat().st_size / 1024:.1f} KiB, opset {written.opset_import[0].version}.",
        "    Input image: float32, batch×3×48×64, NCHW",
        "    Output logits: float32, batch×10",
    ]


def test_two_models_are_compared_in_one_click(user, mouse, monkeypatch):
    choose(monkeypatch, SOURCE, BROKEN)
    mouse.click(user.window.welcome.buttons["job_compare"])
    assert mouse.clicks == 1 and user.window.layers.verdict.text().startswith("✕ Mismatch: 2 of")
    assert user.window.faults.list.isVisible() and "epsilon" in user.window.faults.list.item(0).text()


def test_a_job_that_is_cancelled_or_fails_to_open_does_not_run_later(user, mouse, monkeypatch, tmp_path):
    choose(monkeypatch, SOURCE, "", tmp_path / "missing.onnx")
    mouse.click(user.window.welcome.buttons["job_compare"])
    mouse.click(user.window.welcome.buttons["job_folds"])
    assert "missing.onnx" in user.message() and user.window.welcome.isVisible()
    user.do("open", SOURCE)
    assert names(user) == []


def test_enter_presses_a_link_of_the_welcome_view(user):
    user.qtbot.keyClick(user.window.welcome.buttons["job_compare_sample"], Qt.Key.Key_Return)
    user.wait()
    assert user.window.workspace.request.converted == BROKEN


def test_two_dropped_files_are_compared_and_can_be_swapped(user, tmp_path):
    workspace = user.window.workspace
    drop(user, SOURCE, BROKEN)
    assert user.window.layers.verdict.text().startswith("✕ Mismatch: 2 of")
    user.do("swap")
    assert (workspace.request.choice.path, workspace.request.converted) == (BROKEN, SOURCE)
    np.savez(dump := tmp_path / "dump.npz", logits=np.zeros((1, 10), "f"))
    drop(user, dump, SOURCE)
    assert (workspace.request.choice.path, workspace.request.converted) == (SOURCE, dump)
    assert not user.window.commands["swap"].isEnabled()
    drop(user, tmp_path / "residual_net.onnx.data", SOURCE)
    assert (workspace.request.choice.path, workspace.request.converted) == (SOURCE, None)
    drop(user, SOURCE, BROKEN, shutil.copy(SOURCE, tmp_path))
    assert "or two to compare" in user.message()


def test_a_click_on_a_later_pass_runs_up_to_it_with_the_ticks_on_screen(user):
    window = user.window
    user.do("open", SOURCE)
    user.go_to_pass("fold-batch-norm")
    assert window.graph_area.title.text() == "Preview: Fold batch norm"
    user.click_row(window.sites.table, 0, tick=True)
    user.go_to_pass("plan-memory")
    steps = {step.name: step for step in window.workspace.work.steps}
    assert "stem.bn" in window.workspace.work.current.nodes and steps["fuse-activation"].skipped
    assert window.graph_area.title.text() == "Preview: Plan memory"


def test_apply_undo_and_redo_go_past_the_passes_that_find_nothing(user):
    workspace = user.window.workspace
    user.do("open", SOURCE)
    user.do("apply")
    assert (names(user), workspace.view.step.name) == (
        ["prune", "recognise-recurrent", "recognise-batch-norm"],
        "fold-constants",
    )
    user.do("undo")
    assert (names(user), workspace.view.step.name) == ([], "prune")
    user.do("redo")
    assert (names(user), workspace.view.step.name) == (
        ["prune", "recognise-recurrent", "recognise-batch-norm"],
        "fold-constants",
    )


def test_the_export_dialog_keeps_the_obstacle_in_sight_and_splits_around_it(user, mouse, net):
    x = net.op("Relu", net.conv(net.input(1, 3, 6, 8)), name="before")
    window, out = user.window, net.folder / "out.onnx"
    user.do("open", net.save(net.op("Relu", net.op("Erf", x, name="<b>erf"), name="after")))
    stepping.set_target(window.workspace, "nnir", False)
    user.wait()
    user.do("job_export")
    dialog = export_dialog(user)
    assert "cannot take 1 node" in dialog.obstacles.headline.text() and not dialog.export_button.isEnabled()
    assert dialog.obstacles.reasons.isVisible() and "at <b>erf" in dialog.obstacles.reasons.toPlainText()
    mouse.click(dialog.obstacles.split)
    dialog.destination.setText(str(out.with_suffix("")))
    mouse.click(dialog.export_button)
    assert [line.split(":")[0] for line in dialog.verdict.text().splitlines()] == ["✓ Match (part of the model)"] * 2
    assert (net.folder / "out_head").is_dir() and (net.folder / "out_tail").is_dir()
    dialog.reject()
    while window.workspace.work.history.can_undo:
        user.do("undo")
    assert [problem.node for problem in window.workspace.problems] == ["<b>erf"]
    mouse.click(window.problems.split_button)
    user.do("compare")
    assert window.layers.verdict.text().startswith("✓ Match (part of the model)")
    assert window.windowTitle().startswith("Part of") and QApplication.activeModalWidget() is None
