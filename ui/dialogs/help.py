"""The pages of the Help menu."""

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QMessageBox, QWidget

from ui.actions import MENUS
from ui.dialogs.messages import show_dialog, show_message
from ui.widgets import column, keys_text, theme
from ui.widgets.tables import Column, Table

_GUIDE = """The File menu starts with the three common jobs. To go step by step:

1. Click a pass to see what it would change. Untick the sites that you want left alone, then apply it.

2. Compare layers runs the source in its own framework. A layer is a fault if it is wrong even when given right \
inputs, and inherited if it only carries an earlier error.

3. Export writes the step on screen, and checks the written file.

For a model that another tool converted, drop it on the window together with its source. Repair fixes the \
faults whose cause is proven.

Drag or scroll to move the graph, and hold Ctrl while scrolling to zoom."""


class KeysDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self.resize(1060, 580)
        self._rows = [
            (
                " > ".join(filter(None, (title, each.submenu))).replace("&", ""),
                each.plain_title,
                keys_text(each.keys),
                each.tip,
            )
            for title, commands in MENUS.items()
            for each in commands
            if each
        ]
        self.table = Table(
            [
                Column("menu", lambda row: row[0], 13, colour=lambda row: theme.MUTED),
                Column("command", lambda row: row[1], 31),
                Column("keys", lambda row: row[2], 15, bold=lambda row: True),
                Column("what it does", lambda row: row[3], colour=lambda row: theme.MUTED),
            ],
            empty="No command matches.",
        )
        self.filter = QLineEdit(placeholderText="Find a command or a key", clearButtonEnabled=True)
        self.filter.textChanged.connect(self._show_matches)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(self.filter, self.table, buttons, margins=(16, 14, 16, 14), spacing=10))
        self._show_matches("")

    def _show_matches(self, wanted: str) -> None:
        self.table.show_rows([row for row in self._rows if wanted.casefold() in " ".join(row).casefold()])


class Help:
    def __init__(self, window: QWidget) -> None:
        self._window = window

    def show_guide(self) -> None:
        show_message(self._window, _GUIDE, icon=QMessageBox.Icon.NoIcon)

    def show_keys(self) -> None:
        show_dialog(KeysDialog(self._window), lambda: None)
