"""Themes, keys, icons, copying, docks and the Summary panel."""

import itertools
from types import SimpleNamespace

import pytest
from colour_vision import contrast, distance
from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QColor, QGuiApplication, QImage, QKeySequence
from PySide6.QtWidgets import QDockWidget, QToolButton
from window_user import user_fixture  # noqa: F401

from inspector import Layer
from ui.actions import MENUS
from ui.canvas.painting import inks_on
from ui.canvas.tints import BANDS
from ui.dialogs.help import KeysDialog
from ui.main_window import MainWindow
from ui.widgets import icons, theme
from ui.widgets.copying import cell_text

COMMANDS = [command for commands in MENUS.values() for command in commands if command]
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def open_model(user, net):
    x = net.op("Conv", net.input(1, 3, 8, 6), net.weight(net.array(4, 3, 3, 3)), name="=SUM(A1)\tconv")
    user.do("open", net.save(net.op("Relu", net.batch_norm(x))))
    return user.window


def lightness(widget):
    pixel = widget.grab().toImage().scaled(1, 1, mode=Qt.TransformationMode.SmoothTransformation)
    return pixel.pixelColor(0, 0).lightnessF()


def check_the_palette():
    for one, other in itertools.combinations((theme.GOOD, theme.WARNING, theme.BAD, theme.ACCENT), 2):
        assert distance(one, other) > 20
    for one, other in itertools.combinations((*theme.ERROR_MARKS, theme.BOX_BORDER), 2):
        assert distance(one, other) > 15
    for one, other in itertools.combinations((*theme.ERROR_FILLS, theme.PANEL), 2):
        assert distance(one, other) > 10
    inks = (theme.TEXT, theme.MUTED, theme.ACCENT, theme.GOOD, theme.WARNING, theme.BAD)
    assert min(contrast(ink, ground) for ink in inks for ground in (theme.PANEL, theme.CHROME)) >= 4.5
    assert min(contrast(theme.TEXT, fill) for fill in theme.ERROR_FILLS) >= 4.5
    assert min(contrast(ink, band.fill) for band in BANDS for ink in inks_on(band)) >= 4.5


def test_the_theme_changes_live_and_is_legible_without_red_or_green(user, net, qapp, tmp_path):
    window = open_model(user, net)
    user.go_to_pass("fold-batch-norm")
    parts = [window.canvas, window.timeline, window.layers.plot.graph, window.fold_panel.scale_plot, window.status]
    assert min(map(lightness, parts)) > 0.55
    check_the_palette()
    try:
        qapp.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
        user.wait()
        assert max(map(lightness, parts)) < 0.5
        assert theme.GOOD.name() in window.layers.verdict.styleSheet()
        assert theme.MUTED.name() in window.node_panel.toHtml()
        check_the_palette()
        user.do("export_png", tmp_path / "graph.png")
        assert QImage(str(tmp_path / "graph.png")).pixelColor(0, 0) == theme.CANVAS  # light text has its ground
    finally:
        user.do("theme_light")
    qapp.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert (theme.PANEL, QSettings().value("theme")) == (QColor("white"), "light")
    assert [name for name in theme.CHOICES if window.commands[f"theme_{name}"].isChecked()] == ["light"]


def test_every_command_has_a_tip_an_icon_and_keys_of_its_own(user):
    actions = user.window.commands
    assert [each.id for each in COMMANDS if not each.tip or actions[each.id].shortcut().isEmpty()] == []
    assert [each.id for each in COMMANDS if not each.checked and actions[each.id].icon().isNull()] == []
    keys = [actions[each.id].shortcut() for each in COMMANDS]
    keys += [*map(QKeySequence.mnemonic, MENUS), *(each.shortcut() for each in user.window.timeline.table.actions())]
    no_match = QKeySequence.SequenceMatch.NoMatch
    assert [one.toString() for one, other in itertools.permutations(keys, 2) if one.matches(other) != no_match] == []
    assert all(menu.toolTipsVisible() for menu in user.window.menus.menus.values())


def test_icons_and_the_minimap_are_drawn_at_a_dense_screens_resolution(user, net, monkeypatch):
    monkeypatch.setattr(QGuiApplication, "screens", lambda: [SimpleNamespace(devicePixelRatio=lambda: 2.0)])
    minimap = user.window.canvas._minimap
    monkeypatch.setattr(minimap, "devicePixelRatioF", lambda: 2.0)
    open_model(user, net)
    assert icons.icon_for("open").availableSizes() == [icons.SIZE * 2]
    assert (minimap._image.size(), minimap._image.devicePixelRatio()) == (minimap.size() * 2, 2)


def test_help_lists_the_keys(user):
    user.do("keys")
    dialog = user.window.findChild(KeysDialog)
    assert len(dialog.table.rows) == len(COMMANDS)
    dialog.filter.setText("rest of the RECIPE")
    assert [row[:3] for row in dialog.table.rows] == [("Passes", "Run all", "Ctrl+R")]
    dialog.reject()


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" \t@a", "'@a"),
        ("-1+cmd", "'-1+cmd"),
        ('"=1"', '\'"=1"'),
        ("a\r\n=b", "a  =b"),
        ("-1.5e-7", "-1.5e-7"),
        ("−1,264", "-1,264"),
    ],
)
def test_a_copied_name_stays_text_and_a_number_a_number(text, cell):
    assert cell_text(text) == cell


def test_tables_and_lists_copy(user, net, qapp):
    window = open_model(user, net)
    user.do("compare")
    table = window.layers.table
    with user.qtbot.waitActive(window):
        window.activateWindow()
    user.click_row(table, 0)
    table.setFocus()
    user.qtbot.keyClick(table, Qt.Key.Key_C, CONTROL)
    row = qapp.clipboard().text()
    assert row.split("\t")[:3] == ["'=SUM(A1) conv", "'=SUM(A1) conv", "1×4×6×4"]
    user.qtbot.keyClick(table, Qt.Key.Key_C, CONTROL | SHIFT)
    titles, *rows = qapp.clipboard().text().split("\n")
    assert (titles.split("\t")[0], rows[0], len(rows)) == ("source tensor", row, 3)
    assert {line.count("\t") for line in rows} == {titles.count("\t")}
    for view in (window.sites.table, window.sites.refusals, window.faults.list, window.problems.tree):
        assert [each.text() for each in view.actions()] == ["Copy the row", "Copy all rows"]


def test_the_layout_is_remembered_and_can_be_reset(user, net):
    window = open_model(user, net)
    user.do("panel_details")
    assert not window.details.isVisible() and not window.commands["panel_details"].isChecked()
    window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, window.findChild(QDockWidget, "Passes"))
    window.resize(780, 700)
    height = window.height()
    window.close_without_asking()

    again = user.window = MainWindow()
    user.qtbot.addWidget(again, before_close_func=MainWindow.close_without_asking)
    again.docks.place_window()
    again.show()
    assert again.height() == height and not again.timeline.isVisible()
    user.do("open", window.workspace.request.choice.path)
    passes = again.findChild(QDockWidget, "Passes")
    assert (again.dockWidgetArea(passes), passes.isVisible()) == (Qt.DockWidgetArea.RightDockWidgetArea, True)
    assert not again.details.isVisible()
    passes.setFloating(True)
    user.do("reset_layout")
    assert not passes.isFloating()
    assert (again.dockWidgetArea(passes), again.details.isVisible()) == (Qt.DockWidgetArea.LeftDockWidgetArea, True)


def test_a_small_screen_shows_every_button_and_the_next_pass(user, net):
    user.window.resize(1366, 700)
    window = open_model(user, net)
    user.go_to_pass("plan-memory")
    table = window.timeline.table
    user.qtbot.waitUntil(lambda: table.viewport().rect().contains(table.visualRect(table.currentIndex())))
    assert (window.width(), window.height()) == (1366, 700)
    user.do("compare")
    tabs = window.results.tabBar()
    user.qtbot.waitUntil(lambda: tabs.width() >= tabs.sizeHint().width())
    assert window.search.isVisible() and not window.findChild(QToolButton, "qt_toolbar_ext_button").isVisible()


def test_the_summary_follows_the_steps_while_it_is_in_sight(user, net):
    window = open_model(user, net)
    user.go_to_pass("fold-batch-norm")
    panel = window.summary
    assert panel.steps.rows == []
    user.do("summary")

    def cells(table, row):
        return [table.model().index(row, column).data() for column in range(5)]

    macs = f"{4 * 6 * 4 * 27:,}"
    assert cells(panel.steps, 0) == ["0  Source (ONNX)", "3", "124", "496 bytes", macs]
    assert cells(panel.steps, len(panel.steps.rows) - 1)[1:] == ["2", "112", "448 bytes", macs]
    assert cells(panel.ops, 0) == ["BatchNormalization", "1", "1", "", "-1"]
    user.click_row(panel.steps, 0)
    assert window.workspace.view.step.previous is None


def test_the_error_plot_of_very_many_layers_keeps_a_lone_peak(user):
    layers = [Layer(f"t{n}", f"t{n}", "ok", 1e-7, 1e-7, tolerance=1e-4) for n in range(20_000)]
    layers[12_345] = Layer("bad", "bad", "fault", 0.1, 0.1, tolerance=1e-4)
    plot = user.window.layers.plot
    plot.show_layers(layers)
    user.wait()
    places, heights = plot.dots.getData()
    assert len(places) <= 800 and (places[heights.argmax()], heights.max()) == (12_345, -1)
    assert plot.crosses.getData()[0].tolist() == [12_345]
