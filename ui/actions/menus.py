"""Menus and the toolbar, built from the commands."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QToolBar, QToolButton, QWidget

from ui.actions import MENUS
from ui.actions.base import Command, Menu
from ui.widgets import holding, icons, keys_text, row, theme

if TYPE_CHECKING:
    from ui.main_window import MainWindow


class Menus(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window = window
        self.actions: dict[str, QAction] = {}
        self.menus: dict[str, QMenu] = {}
        self._enabled: dict[str, bool] = {}
        self._commands = [command for commands in MENUS.values() for command in commands if command]
        for title, commands in MENUS.items():
            self._fill(self._menu(window.menuBar(), title), commands)
        self.next_button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.next_button.setProperty("primary", True)
        self.next_button.setMinimumWidth(self.next_button.fontMetrics().horizontalAdvance("Preview pass ▶") + 36)
        self._export_button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        theme.follow(self._draw_icons)

    def _menu(self, parent: QMenu | QMenuBar, title: str) -> QMenu:
        name = title.replace("&", "")
        if name not in self.menus:
            self.menus[name] = parent.addMenu(title)
            self.menus[name].setToolTipsVisible(True)
        return self.menus[name]

    def _fill(self, menu: QMenu, commands: Menu) -> None:
        for command in commands:
            if command is None:
                menu.addSeparator()
            else:
                (self._menu(menu, command.submenu) if command.submenu else menu).addAction(self._create(command))

    def _create(self, command: Command) -> QAction:
        action = self.actions[command.id] = QAction(command.title, self._window, checkable=command.checked is not None)
        action.setShortcut(QKeySequence(command.keys))
        action.setIconText(command.short_title or command.plain_title)
        action.setIconVisibleInMenu(command.checked is None)  # an icon would take the place of the tick
        action.setToolTip(f"{command.tip} ({keys_text(command.keys)})")
        action.triggered.connect(lambda: self._run(command))
        return action

    def _run(self, command: Command) -> None:
        command.run(self._window)
        if command.submenu:  # one choice may rule out another
            self._refresh_actions()

    def _draw_icons(self) -> None:
        for name, action in self.actions.items():
            action.setIcon(icons.icon_for(name))
        self._export_button.setIcon(icons.icon_for("export"))

    def toolbar(self, target_picker: QWidget, search: QWidget) -> QToolBar:
        bar = self._bar = QToolBar("Toolbar", movable=False, iconSize=icons.SIZE)
        bar.setObjectName("Toolbar")
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.toggleViewAction().setVisible(False)
        bar.addActions([self.actions["open"], self.actions["undo"]])
        bar.addWidget(self.next_button)
        bar.addActions([self.actions[name] for name in ("skip", "run_all", "compare", "compare_with")])
        self._target_picker = bar.addWidget(target_picker)
        self._export_button.setText("Export ▾")
        self._export_button.setToolTip("Write the model, the comparison or a picture of the graph")
        self._export_button.setToolButtonStyle(bar.toolButtonStyle())
        self._export_button.setMenu(self.menus["Export"])
        bar.addWidget(self._export_button)
        search.setMinimumWidth(150)  # on a small screen it gives way, and every button stays in sight
        end = row(None, search)
        end.setStretchFactor(search, 100)
        bar.addWidget(holding(end))
        return bar

    def offer_passes(self, are_offered: bool) -> None:
        """Another tool's model has none, so their buttons make way."""
        self._target_picker.setVisible(are_offered)
        for name in ("skip", "run_all"):
            self._bar.removeAction(self.actions[name])
            if are_offered:
                self._bar.insertAction(self.actions["compare"], self.actions[name])

    def refresh(self, next_command: str) -> None:
        """`next_command` goes on the prominent button."""
        self._refresh_actions()
        wanted, shown = self.actions[next_command], self.next_button.defaultAction()
        if wanted is not shown:
            self.next_button.setDefaultAction(wanted)
            if shown is not None:
                self.next_button.removeAction(shown)

    def _refresh_actions(self) -> None:
        for command in self._commands:
            if (is_enabled := bool(command.enabled(self._window))) != self._enabled.get(command.id):
                self._enabled[command.id] = is_enabled
                self.actions[command.id].setEnabled(is_enabled)
            if command.checked:
                self.actions[command.id].setChecked(bool(command.checked(self._window)))
