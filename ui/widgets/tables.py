"""A table of Python objects, described by its columns."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QPalette, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from ui.widgets import theme, tooltip
from ui.widgets.copying import offer_copying
from ui.widgets.names import sample_of, shared_scope, shortened

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsUserCheckable
_LEFT, _RIGHT = (
    side | Qt.AlignmentFlag.AlignVCenter for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)
_PADDING, _ROOM_FOR_TICK = 6, 24
_MOST_COMPARED = 1000  # rows that are equal to the old ones keep the scroll position, but it takes time to tell


@dataclass(frozen=True)
class Column:
    title: str
    text: Callable[[Any], str]
    width: int | None = None
    """In digits. None shares the space that is left."""
    right: bool = False
    sort_key: Callable[[Any], Any] | None = None
    colour: Callable[[Any], QColor | None] | None = None
    bold: Callable[[Any], bool] | None = None
    checked: Callable[[Any], bool | None] | None = None
    hint: Callable[[Any], str] | None = None


class _Rows(QAbstractTableModel):
    toggled = Signal(object)

    def __init__(self, columns: Sequence[Column], tint: Callable[[Any], QColor | None] | None) -> None:
        super().__init__()
        self.columns, self.tint = columns, tint
        self.rows: list[Any] = []

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        return (
            column.title if role == Role.DisplayRole else _alignment(column) if role == Role.TextAlignmentRole else None
        )

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        item, column = self.rows[index.row()], self.columns[index.column()]
        match role:
            case Role.DisplayRole:
                return column.text(item)
            case Role.ToolTipRole:
                return tooltip((column.hint or column.text)(item))
            case Role.TextAlignmentRole:
                return _alignment(column)
            case Role.ForegroundRole if column.colour and (colour := column.colour(item)):
                return colour
            case Role.BackgroundRole if self.tint and (colour := self.tint(item)):
                return colour
            case Role.FontRole if column.bold and column.bold(item):
                bold = QFont()
                bold.setBold(True)
                return bold
            case Role.CheckStateRole if column.checked and (state := column.checked(item)) is not None:
                return Qt.CheckState.Checked if state else Qt.CheckState.Unchecked
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        return _FLAGS

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        if role == Role.CheckStateRole:
            self.toggled.emit(self.rows[index.row()])
        return role == Role.CheckStateRole


def _alignment(column: Column) -> Qt.AlignmentFlag:
    return _RIGHT if column.right else _LEFT


class _Cells(QStyledItemDelegate):
    """A selected row keeps the colours that carry its status."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        table = self.parent()
        assert isinstance(table, Table)
        room = option.rect.width() - _ROOM_FOR_TICK * bool(table.columns[index.column()].checked) - 2 * _PADDING
        option.text = table.fitted(table.rows[index.row()], table.columns[index.column()], room)
        option.palette.setBrush(QPalette.ColorRole.HighlightedText, option.palette.text())


class Table(QTableView):
    chosen = Signal(object)
    """The user picked a row. Selecting one from code does not emit it."""
    toggled = Signal(object)

    def __init__(
        self,
        columns: Sequence[Column],
        header: bool = True,
        sortable: bool = False,
        tint: Callable[[Any], QColor | None] | None = None,
        empty: str = "",
    ) -> None:
        """`empty` shows in place of no rows."""
        super().__init__()
        self.empty = empty
        self._model, self._given = _Rows(columns, tint), list[Any]()
        self._is_quiet = False
        self._scopes: dict[Callable[[Any], str], str] = {}
        self.setModel(self._model)
        self.setItemDelegate(_Cells(self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        self._set_up_header(columns, header, sortable)
        offer_copying(self)
        self._model.toggled.connect(self.toggled)
        self.selectionModel().selectionChanged.connect(self._announce)

    def _set_up_header(self, columns: Sequence[Column], is_shown: bool, sortable: bool) -> None:
        header = self.horizontalHeader()
        header.setVisible(is_shown)
        header.setHighlightSections(False)
        header.setMinimumSectionSize(16)
        header.setSectionsClickable(sortable)
        header.setSortIndicatorShown(sortable)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(lambda: self.show_rows(self._given, self.selected))
        for position, column in enumerate(columns):
            if column.width is None:
                header.setSectionResizeMode(position, QHeaderView.ResizeMode.Stretch)
            else:
                header.resizeSection(position, column.width * self.fontMetrics().horizontalAdvance("0") + 16)

    @property
    def rows(self) -> list[Any]:
        """In the order shown."""
        return self._model.rows

    @property
    def columns(self) -> Sequence[Column]:
        return self._model.columns

    @property
    def selected(self) -> Any:
        chosen = self.selectionModel().selectedRows()
        return self.rows[chosen[0].row()] if chosen else None

    def set_titles(self, titles: Sequence[str]) -> None:
        self._model.columns = [
            replace(each, title=title) for each, title in zip(self._model.columns, titles, strict=True)
        ]
        self._model.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(titles) - 1)

    def show_rows(self, rows: Sequence[Any], selected: Any = None) -> None:
        self._given, header = list(rows), self.horizontalHeader()
        ordered = self._given
        if 0 <= header.sortIndicatorSection() < len(self._model.columns):
            column = self._model.columns[header.sortIndicatorSection()]
            is_descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            ordered = sorted(ordered, key=column.sort_key or column.text, reverse=is_descending)
        is_same = operator.eq if len(ordered) <= _MOST_COMPARED else operator.is_
        if len(ordered) != len(self.rows) or not all(map(is_same, ordered, self.rows)):
            self._model.beginResetModel()
            self._model.rows, self._scopes = ordered, {}
            self._model.endResetModel()
        self.viewport().update()
        self.select(selected)

    def select(self, item: Any) -> None:
        self._is_quiet = True
        if item is None or (item is not self.selected and item not in self.rows):
            self.clearSelection()
        elif item is not self.selected:
            self.setCurrentIndex(self._model.index(self.rows.index(item), 0))
        self._is_quiet = False
        QTimer.singleShot(0, self, self._scroll_to_selection)  # by then a table that was hidden has its size

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().height() != event.oldSize().height():
            self._scroll_to_selection()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Qt's own painting calls Python eight times a cell, and each call must win the interpreter from the jobs."""
        with QPainter(self.viewport()) as painter:
            if not self.rows:
                painter.setPen(theme.MUTED)
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, self.empty)
                return
            first, last = self.rowAt(event.rect().top()), self.rowAt(event.rect().bottom())
            spans = [(self.columnViewportPosition(at), self.columnWidth(at)) for at in range(len(self._model.columns))]
            selected = {index.row() for index in self.selectionModel().selectedRows()}
            for row in range(first, last + 1 if last >= 0 else len(self.rows)) if first >= 0 else ():
                top, height = self.rowViewportPosition(row), self.rowHeight(row)
                for position, (left, width) in enumerate(spans):
                    if width:
                        self._paint_cell(painter, QRect(left, top, width, height), row, position, row in selected)

    def _paint_cell(self, painter: QPainter, area: QRect, row: int, position: int, is_selected: bool) -> None:
        item, column, tint = self.rows[row], self._model.columns[position], self._model.tint
        if (column.checked and column.checked(item) is not None) or (column.bold and column.bold(item)):
            self.initViewItemOption(option := QStyleOptionViewItem())
            option.rect = area
            if is_selected:
                option.state |= QStyle.StateFlag.State_Selected
            self.itemDelegate().paint(painter, option, self._model.index(row, position))
            return
        if ground := theme.SELECTED if is_selected else tint and tint(item):
            painter.fillRect(area, ground)
        area.adjust(0 if column.right else _PADDING, 0, -_PADDING, 0)
        text = self.fitted(item, column, area.width())
        painter.setPen((column.colour and column.colour(item)) or theme.TEXT)
        painter.drawText(area, _alignment(column), text)

    def fitted(self, item: Any, column: Column, width: int) -> str:
        """A column that stretches holds names, which lose the scope that most rows share, and more if they must."""
        text, metrics = column.text(item), self.fontMetrics()
        if column.width is None:
            if column.text not in self._scopes:
                self._scopes[column.text] = shared_scope([column.text(row) for row in sample_of(self.rows)])
            text = shortened(text, self._scopes[column.text], lambda each: metrics.horizontalAdvance(each) <= width)
        return metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, width)

    def _scroll_to_selection(self) -> None:
        if self.selected is not None:
            self.scrollTo(self.currentIndex())

    def _announce(self) -> None:
        if not self._is_quiet and self.selected is not None:
            self.chosen.emit(self.selected)
