"""Room for the graph, the focus, and what is asked before work is lost."""

import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox
from window_user import LEFT, user_fixture  # noqa: F401

from ui.panels.welcome import BROKEN_PAIR
from ui.state.places import is_sample, recent_files, sample_path
from ui.widgets.focus import FocusRing

SOURCE, BROKEN = map(sample_path, BROKEN_PAIR)


@pytest.fixture
def opened(user):
    user.do("open", SOURCE)
    return user


def click_tab(user, bar, title):
    position = [bar.tabText(at) for at in range(bar.count())].index(title)
    user.qtbot.mouseClick(bar, LEFT, pos=bar.tabRect(position).center())
    user.wait()


def activate(user):
    with user.qtbot.waitActive(user.window):
        user.window.activateWindow()


def is_asked_about(user):
    """Tries to close the model, and stays."""
    window = user.window
    window.workspace.before_opening = window.projects.confirm_discard
    user.do("close")
    boxes = [box for box in window.findChildren(QMessageBox) if box.isVisible()]
    for box in boxes:
        box.button(QMessageBox.StandardButton.Cancel).click()
    assert window.welcome.isVisible() != bool(boxes)
    return bool(boxes)


def test_an_empty_panel_leaves_its_room_to_the_graph(opened):
    window, until = opened.window, opened.qtbot.waitUntil
    window.resize(1920, 1016)
    until(lambda: window.canvas.height() > 780)
    assert not window.layers.isVisible() and window.results.tabBar().isVisible()
    opened.do("compare")
    until(lambda: window.layers.table.isVisible() and window.layers.height() > 140 and window.canvas.height() > 600)
    click_tab(opened, window.results.tabBar(), "Layers")
    until(lambda: window.canvas.height() > 780)
    click_tab(opened, window.results.tabBar(), "Log")
    until(lambda: window.log.isVisible() and window.log.height() > 140)


def test_a_small_window_clips_neither_the_passes_nor_the_fold_table(user):
    window = user.window
    window.resize(1366, 704)
    user.do("open", SOURCE)
    user.do("run_all")
    user.qtbot.waitUntil(lambda: window.sites.height() < 50)
    assert window.timeline.table.verticalScrollBar().maximum() == 0
    user.do("job_folds")
    table = window.fold_panel.table
    user.qtbot.waitUntil(lambda: table.isVisible() and table.horizontalHeader().length() <= table.viewport().width())
    assert table.visibleRegion().boundingRect().width() == table.width()


def test_the_modes_above_the_graph_are_tabs(opened):
    window, modes = opened.window, opened.window.graph_area.modes
    opened.go_to_pass("fold-batch-norm")
    for mode, expected in (("Side by side", (True, True)), ("Changes", (True, False)), ("Result", (False, False))):
        click_tab(opened, modes, mode)
        view = window.workspace.view
        assert (view.shows_changes, view.beside is not None) == expected
        assert (modes.tabText(modes.currentIndex()), len(window.sites.table.rows)) == (mode, 6)
    opened.do("side_by_side")
    assert modes.tabText(modes.currentIndex()) == "Side by side"


def test_escape_hands_the_keys_back_to_the_graph(opened):
    window = opened.window
    opened.do("apply")
    activate(opened)
    opened.do("find")
    opened.qtbot.keyClicks(window.search, "conv")
    opened.qtbot.keyClick(window.search, Qt.Key.Key_Escape)
    opened.wait()
    assert window.canvas.hasFocus()
    opened.qtbot.keyClick(window.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    opened.wait()
    assert (window.search.text(), window.workspace.work.history.can_undo) == ("", False)


def test_every_tab_stop_of_a_comparison_shows_the_focus(user):
    user.window.open_model(SOURCE, BROKEN)
    user.wait()
    activate(user)
    stops = []
    for _ in range(25):
        user.qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
        stops.append(stop := QApplication.focusWidget())
        (ring,) = [each for each in user.window.findChildren(FocusRing) if each.isVisible()]
        assert ring.parent() is stop and not ring.visibleRegion().isEmpty(), stop
    assert len(set(stops)) > 10


def test_only_choices_that_are_neither_saved_nor_exported_are_asked_about(opened, tmp_path):
    opened.do("run_all")
    assert not is_asked_about(opened)
    opened.do("open", SOURCE)
    opened.do("skip")
    assert is_asked_about(opened)
    opened.export(tmp_path / "ours.onnx")
    assert not is_asked_about(opened)
    opened.window.open_model(SOURCE, BROKEN)
    opened.wait()
    opened.do("repair")
    assert is_asked_about(opened)
    opened.export(tmp_path / "repaired.onnx")
    assert not is_asked_about(opened)


def test_a_project_is_recent_and_finds_its_model_beside_it(user, tmp_path):
    (models := tmp_path / "models").mkdir()
    user.do("open", shutil.copy(SOURCE, models))
    user.do("apply")
    user.do("save", project := tmp_path / "mine.giproj")
    user.do("close")
    window = user.window
    assert recent_files()[0] == project and window.workspace.work is None and not window.timeline.isVisible()
    assert not window.commands["export_model"].isEnabled()
    (models / SOURCE.name).rename(tmp_path / "renamed.onnx")
    shutil.copy(BROKEN, tmp_path / SOURCE.name)
    user.qtbot.mouseClick(window.welcome.buttons["mine.giproj"], LEFT)
    user.wait()
    assert window.workspace.request.choice.path == tmp_path / "renamed.onnx" and window.timeline.isVisible()


def test_a_file_dialog_does_not_start_among_the_samples(user, tmp_path, monkeypatch):
    user.do("open", shutil.copy(SOURCE, tmp_path))
    user.do("open", SOURCE)
    starts = []
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *arguments: starts.append(arguments[2]) or ("", ""))
    for command in ("open", "compare_with"):
        user.window.commands[command].trigger()
    assert is_sample(recent_files()[0]) and starts == [str(tmp_path)] * 2
