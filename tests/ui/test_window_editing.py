"""Projects, manual edits and the order of the passes, through the window."""

import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox
from window_user import user_fixture  # noqa: F401

from inspector.compare.samples.feed import Feed
from ui.dialogs.edits import AttributeDialog, LayoutDialog, ShapeDialog
from ui.dialogs.passes import PassesDialog
from ui.state import stepping
from ui.state.places import sample_path

Button = QMessageBox.StandardButton


@pytest.fixture
def opened(user, tmp_path):
    user.do("open", shutil.copy(sample_path("residual_net.onnx"), tmp_path))
    return user


def press(user, button, file=None):
    user.answer(file)
    (box,) = [box for box in user.window.findChildren(QMessageBox) if box.isVisible()]
    text = box.text()
    box.button(button).click()
    user.wait()
    return text


def names(user):
    return [step.name for step in user.window.workspace.work.steps[1:]]


def test_unsaved_steps_are_asked_about_saved_and_replayed(opened, tmp_path):
    window = opened.window
    window.workspace.before_opening = window.projects.confirm_discard
    opened.go_to_pass("fold-batch-norm")
    opened.click_row(window.sites.table, 0, tick=True)
    opened.do("apply")
    steps, nodes = names(opened), list(window.workspace.work.current.nodes)
    assert window.isWindowModified() and not window.close()
    press(opened, Button.Cancel)
    assert window.isVisible()
    opened.do("open", sample_path("mobile_net.pb"))
    press(opened, Button.Save, tmp_path / "mine")
    assert "mobile_net.pb" in window.windowTitle()

    (tmp_path / "away").mkdir()
    moved = (tmp_path / "residual_net.onnx").rename(tmp_path / "away" / "moved.onnx")
    opened.do("open", tmp_path / "mine.giproj")
    assert "no longer at" in press(opened, Button.Open, moved)
    assert (names(opened), list(window.workspace.work.current.nodes)) == (steps, nodes)
    opened.do("save")
    assert "moved.onnx" in (tmp_path / "mine.giproj").read_text() and window.close()


def test_edits_are_steps_with_a_diff_a_comparison_and_undo(opened):
    window, workspace = opened.window, opened.window.workspace
    assert not window.commands["bypass"].isEnabled()
    workspace.select("stem.bn")
    opened.do("edit_attribute")
    dialog = window.findChild(AttributeDialog)
    dialog.name.setCurrentText("epsilon")
    dialog.value.setText("much")
    dialog.accept()
    assert dialog.error.text() == "epsilon takes a number."
    dialog.value.setText("0.5")
    dialog.accept()
    opened.wait()
    assert window.graph_area.counts["changed"].text() == "~ 1 changed"
    opened.do("compare")
    assert window.layers.verdict.text().startswith("✕ Mismatch: 1 of")
    opened.do("undo")
    assert window.layers.verdict.text().startswith("✓ Match")
    for command, node in (("bypass", "dropout"), ("start_after", "stem.relu"), ("add_output", "head.conv")):
        workspace.select(node)
        opened.do(command)
    graph = workspace.work.current.model.graph
    assert [each.name for each in (*graph.inputs, *graph.outputs)] == ["stem.relu", "logits", "head.conv"]
    assert window.layers.verdict.text().startswith("✓ Match")


def test_the_shape_and_the_layout_of_the_input(opened):
    window = opened.window
    opened.do("fix_shape")
    dialog = window.findChild(ShapeDialog)
    dialog.shape.setText("2, 3, 48, 64")
    dialog.accept()
    opened.wait()
    opened.do("switch_layout")
    window.findChild(LayoutDialog).accept()
    opened.wait()
    opened.do("compare")
    assert window.workspace.work.current.model.graph.inputs[0].shape.numpy() == (2, 48, 64, 3)
    assert window.layers.verdict.text().startswith("✓ Match")


def test_passes_are_reordered_disabled_and_repeated(opened):
    opened.do("arrange_passes")
    dialog = opened.window.findChild(PassesDialog)
    dialog.list.setCurrentRow(0)
    dialog.down.click()
    dialog.additions.actions()[0].trigger()
    dialog.list.findItems("Fold batch norm", Qt.MatchFlag.MatchExactly)[0].setCheckState(Qt.CheckState.Unchecked)
    dialog.accept()
    opened.wait()
    assert opened.window.timeline.table.rows[-1].figure == "disabled"
    opened.do("run_all")
    assert names(opened)[:3] == ["recognise-recurrent", "prune", "prune"] and "fold-batch-norm" not in names(opened)


def cancel_too_late(user, command):
    """The job has ended, and the window has not yet heard of it."""
    user.window.commands[command].trigger()
    user.window.workspace.lane._thread.submit(lambda: None).result()
    user.window.status.cancel()
    user.wait()


def test_a_late_cancel_shows_the_step_that_there_is(opened):
    workspace = opened.window.workspace
    workspace.select("dropout")
    opened.wait()
    cancel_too_late(opened, "bypass")
    assert workspace.view.step is workspace.work.current and names(opened) == ["bypass"]
    cancel_too_late(opened, "undo")
    opened.do("apply")
    assert names(opened) == ["prune", "recognise-recurrent", "recognise-batch-norm"] and workspace.is_surveyed


def test_other_inputs_keep_the_steps_and_the_order_of_a_target_with_static_shapes(opened):
    window, conversion = opened.window, opened.window.workspace.work
    stepping.set_target(window.workspace, "mace-gpu", False)
    opened.wait()
    opened.go_to_pass("winograd")
    opened.click_row(window.sites.table, 0, tick=True)
    opened.do("apply")
    conversion.passes.plan([conversion.passes.recipe.named("simplify"), *conversion.passes.planned], ())
    before = names(opened), conversion.current.declined, conversion.passes.planned
    for feed in (Feed(seed=1), Feed(shapes={"image": (2, 3, 48, 64)})):
        window.checks.set_feed(feed)
        opened.wait()
        assert (names(opened), conversion.current.declined, conversion.passes.planned) == before
    assert conversion.current.declined and conversion.current.model.graph.inputs[0].shape[0] == 2
