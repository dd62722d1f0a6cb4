"""Shortened names in Qt's own lists and trees."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex
from PySide6.QtWidgets import QAbstractItemView, QStyledItemDelegate, QStyleOptionViewItem

from ui.widgets.names import sample_of, shared_scope, shortened

_LINE_BREAK = "\u2028"
_PADDING = 28


class NameCells(QStyledItemDelegate):
    """For items whose first line ends in a name. Copies and tooltips keep the whole of it."""

    def __init__(self, view: QAbstractItemView) -> None:
        super().__init__(view)
        self._view = view
        self._scopes: dict[tuple[int, int], str] = {}
        for signal in (view.model().modelReset, view.model().rowsInserted, view.model().rowsRemoved):
            signal.connect(self._forget)

    def _forget(self) -> None:
        self._scopes.clear()

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> None:
        super().initStyleOption(option, index)
        first, *others = option.text.split(_LINE_BREAK)
        lead, space, name = first.rpartition(" ")
        metrics, room = option.fontMetrics, (option.rect.width() or self._view.viewport().width()) - _PADDING
        name = shortened(name, self._scope(index), lambda text: metrics.horizontalAdvance(lead + text) <= room)
        option.text = _LINE_BREAK.join([lead + space + name, *others])

    def _scope(self, index: QModelIndex | QPersistentModelIndex) -> str:
        if (key := (index.parent().row(), index.column())) not in self._scopes:
            rows = sample_of(range(index.model().rowCount(index.parent())))
            texts = (str(index.sibling(row, index.column()).data()) for row in rows)
            self._scopes[key] = shared_scope([text.partition("\n")[0].rpartition(" ")[2] for text in texts])
        return self._scopes[key]
