"""Drives the window as a user would."""

import pytest
from PySide6.QtCore import QCoreApplication, QPoint, QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from ui.canvas.painting import rectangle
from ui.dialogs.export import ExportDialog
from ui.main_window import MainWindow
from ui.widgets.theme import apply_theme

LEFT = Qt.MouseButton.LeftButton


class User:
    def __init__(self, window, qtbot, monkeypatch):
        self.window, self.qtbot, self._monkeypatch = window, qtbot, monkeypatch

    def wait(self):
        self.qtbot.waitUntil(lambda: not any(lane.is_busy for lane in self.window.lanes), timeout=120_000)
        QCoreApplication.processEvents()

    def answer(self, file):
        """What the next file dialog returns."""
        for dialog in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, dialog, lambda *arguments: (str(file), ""))
        self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *arguments: str(file))

    def do(self, command, file=None):
        self.answer(file)
        QCoreApplication.processEvents()
        assert self.window.commands[command].isEnabled(), command
        self.window.commands[command].trigger()
        self.wait()

    def export(self, path, command="export_model", **options):
        """Returns the dialog's verdict and details."""
        self.do(command)
        dialog = next(each for each in self.window.findChildren(ExportDialog) if each.isVisible())
        dialog.destination.setText(str(path))
        for name, is_on in options.items():
            getattr(dialog, name).setChecked(is_on)
        self.qtbot.mouseClick(dialog.export_button, LEFT)
        self.wait()
        said = f"{dialog.verdict.text()}\n{dialog.details.toPlainText()}"
        dialog.reject()
        return said

    def click_row(self, table, row, tick=False):
        index = table.model().index(row, 0)
        table.scrollTo(index)
        cell = table.visualRect(index)
        self.qtbot.mouseClick(
            table.viewport(), LEFT, pos=QPoint(cell.left() + 13, cell.center().y()) if tick else cell.center()
        )
        self.wait()

    def go_to_pass(self, name):
        table, upcoming = self.window.timeline.table, [each.name for each in self.window.workspace.passes.upcoming]
        self.click_row(table, [entry.position for entry in table.rows].index(upcoming.index(name)))

    def on_screen(self, box, canvas=None):
        canvas = canvas or self.window.canvas
        return canvas.to_widget(rectangle(canvas.scene.area_of([box])).center()).toPoint()

    def message(self):
        (box,) = [box for box in self.window.findChildren(QMessageBox) if box.isVisible()]
        text = box.text()
        box.accept()
        return text


@pytest.fixture(name="user")
def user_fixture(qtbot, qapp, monkeypatch, tmp_path):
    qapp.setOrganizationName("tests")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    if not qapp.styleSheet():  # a new style sheet polishes every widget that earlier tests left
        apply_theme(qapp)
    window = MainWindow()
    window.workspace.before_opening = lambda go_on: go_on()  # the question has a test of its own
    qtbot.addWidget(window, before_close_func=MainWindow.close_without_asking)
    window.resize(1560, 940)
    window.show()
    yield User(window, qtbot, monkeypatch)
    assert [box.text() for box in window.findChildren(QMessageBox) if box.isVisible()] == []
