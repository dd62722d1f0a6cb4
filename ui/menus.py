"""Menus and the toolbar, built from the commands."""

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ui.actions import MENUS, Command


class Menus:
    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self.actions: dict[str, QAction] = {}
        self.menus: dict[str, QMenu] = {}
        self._commands = [command for commands in MENUS.values() for command in commands if command]
        for title, commands in MENUS.items():
            menu = self.menus[title.replace("&", "")] = window.menuBar().addMenu(title)
            for command in commands:
                if command is None:
                    menu.addSeparator()
                else:
                    menu.addAction(self._create(command))
        self.next_button = QToolButton()
        self.next_button.setProperty("primary", True)
        self.next_button.setMinimumWidth(self.next_button.fontMetrics().horizontalAdvance("Preview pass ▶") + 44)

    def _create(self, command: Command) -> QAction:
        action = self.actions[command.id] = QAction(command.title, self._window, checkable=command.checked is not None)
        plain = command.title.replace("&", "")
        action.setShortcut(QKeySequence(command.keys))
        action.setIconText(command.short_title or plain)
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{command.tip or plain}{f' ({keys})' if keys else ''}")
        action.triggered.connect(lambda: command.run(self._window))
        return action

    def toolbar(self, target_picker: QWidget, search: QWidget) -> QToolBar:
        bar = self._bar = QToolBar("Toolbar", movable=False)
        bar.toggleViewAction().setVisible(False)
        bar.addActions([self.actions["open"], self.actions["undo"]])
        bar.addWidget(self.next_button)
        bar.addActions([self.actions[name] for name in ("skip", "run_all", "compare", "compare_with")])
        self._target_picker = bar.addWidget(target_picker)
        export = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        export.setText("Export ▾")
        export.setMenu(self.menus["Export"])
        bar.addWidget(export)
        space = QWidget()
        space.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(space)
        bar.addWidget(search)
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
        for command in self._commands:
            self.actions[command.id].setEnabled(bool(command.enabled(self._window)))
            if command.checked:
                self.actions[command.id].setChecked(bool(command.checked(self._window)))
        wanted, shown = self.actions[next_command], self.next_button.defaultAction()
        if wanted is not shown:
            self.next_button.setDefaultAction(wanted)
            if shown is not None:
                self.next_button.removeAction(shown)
