"""Copying from a table, a tree or a list, as tab-separated text that a spreadsheet takes for data."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QListView, QTableView, QTreeView

_SIGNED_NUMBER = re.compile(r"[+-]\d[\d,]*(\.\d*)?(e[+-]?\d+)?")

View = QTableView | QTreeView | QListView


def offer_copying(view: View) -> None:
    view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
    for title, keys, copy in (("Copy the row", "Ctrl+C", _copy_row), ("Copy all rows", "Ctrl+Shift+C", _copy_all)):
        action = QAction(title, view)
        action.setShortcut(QKeySequence(keys))
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setShortcutVisibleInContextMenu(True)
        action.triggered.connect(partial(copy, view))
        view.addAction(action)


def cell_text(text: str) -> str:
    """One cell on one line. An apostrophe keeps a name from being read as a formula, or as an opening quote."""
    text = "".join(character if character.isprintable() else " " for character in text).strip()
    if _SIGNED_NUMBER.fullmatch(number := text.replace("−", "-")):
        return number
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def _copy_row(view: View) -> None:
    if selected := view.selectionModel().selectedIndexes():
        _copy([_cells(view, selected[0])])


def _copy_all(view: View) -> None:
    columns = [] if isinstance(view, QListView) else _columns(view)
    titles = [str(view.model().headerData(column, Qt.Orientation.Horizontal)) for column in columns]
    rows = [_cells(view, index) for index in _rows(view, QModelIndex())]
    _copy([titles, *rows] if any(titles) else rows)


def _rows(view: View, parent: QModelIndex) -> Iterator[QModelIndex]:
    for row in range(view.model().rowCount(parent)):
        yield (index := view.model().index(row, 0, parent))
        if isinstance(view, QTreeView):
            yield from _rows(view, index)


def _columns(view: QTableView | QTreeView) -> list[int]:
    return [column for column in range(view.model().columnCount()) if not view.isColumnHidden(column)]


def _cells(view: View, index: QModelIndex) -> list[str]:
    """A list's item has a title, and its explanation on a second line."""
    if isinstance(view, QListView):
        return str(index.data()).split("\n", 1)
    return [index.siblingAtColumn(column).data() or "" for column in _columns(view)]


def _copy(rows: Iterable[list[str]]) -> None:
    QGuiApplication.clipboard().setText("\n".join("\t".join(map(cell_text, row)) for row in rows))
