"""Reorder, disable or repeat the passes that are still to come."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QMenu, QPushButton, QWidget

from inspector.conversion.passes import Passes
from inspector.passes.base import Pass
from ui.widgets import Label, column, row, theme, tooltip
from ui.widgets.copying import offer_copying

_NAME = Qt.ItemDataRole.UserRole
_HINT = "Drag to reorder, untick to disable, and add a pass again to repeat it."
_NONE_LEFT = "Every pass has run. Add one to run it again."


class PassesDialog(QDialog):
    def __init__(self, parent: QWidget, remaining: Passes) -> None:
        super().__init__(parent)
        self.setWindowTitle("Arrange the passes")
        self.resize(460, 440)
        self._recipe, self._disabled = remaining.recipe, remaining.disabled
        self.list = QListWidget()
        self.list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        offer_copying(self.list)
        self.list.setSpacing(2)
        for each in remaining.planned:
            self._insert(self.list.count(), each, each.name not in remaining.disabled)
        self.up, self.down, self.remove, add = (
            QPushButton(title, autoDefault=False) for title in ("Move up", "Move down", "Remove", "Add")
        )
        self.additions = QMenu(self)
        for each in remaining.recipe.passes:
            self.additions.addAction(each.title, partial(self._add, each))
        add.setMenu(self.additions)
        self.up.clicked.connect(partial(self._move, -1))
        self.down.clicked.connect(partial(self._move, 1))
        self.remove.clicked.connect(lambda: self.list.takeItem(self.list.currentRow()))
        self.list.itemChanged.connect(self._tick_its_repeats)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Use this order", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        hint = Label(_HINT if remaining.planned else _NONE_LEFT, theme.MUTED, wrap=True)
        middle = row(self.list, column(self.up, self.down, add, self.remove, None))
        self.setLayout(column(hint, middle, buttons, margins=(16, 14, 16, 14), spacing=10))

    @property
    def passes(self) -> list[Pass]:
        return [self._recipe.named(item.data(_NAME)) for item in self._items()]

    @property
    def disabled(self) -> set[str]:
        ticks = {item.data(_NAME): item.checkState() == Qt.CheckState.Checked for item in self._items()}
        return {name for name in (*self._disabled, *ticks) if not ticks.get(name)}

    def _items(self) -> list[QListWidgetItem]:
        return [self.list.item(index) for index in range(self.list.count())]

    def _insert(self, index: int, action: Pass, is_on: bool) -> QListWidgetItem:
        item = QListWidgetItem(action.title)
        item.setData(_NAME, action.name)
        item.setToolTip(tooltip(action.summary))
        item.setCheckState(Qt.CheckState.Checked if is_on else Qt.CheckState.Unchecked)
        self.list.insertItem(index, item)
        return item

    def _add(self, action: Pass) -> None:
        item = self._insert(self.list.currentRow() + 1, action, True)
        self.list.setCurrentItem(item)
        self._tick_its_repeats(item)

    def _move(self, by: int) -> None:
        index = self.list.currentRow()
        if index >= 0 and 0 <= index + by < self.list.count():
            self.list.insertItem(index + by, self.list.takeItem(index))
            self.list.setCurrentRow(index + by)

    def _tick_its_repeats(self, changed: QListWidgetItem) -> None:
        for item in self._items():
            if item.data(_NAME) == changed.data(_NAME):
                item.setCheckState(changed.checkState())
