"""The search box: it marks and counts the nodes that match as you type, and Enter goes to the next."""

from collections.abc import Iterator
from typing import NamedTuple

import onnx_ir as ir
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QLineEdit

from inspector.graph.nodes import dims, name_of, shape_text
from inspector.progress import Progress
from ui.canvas.bodies import graphs_in
from ui.canvas.picture import input_id, is_drawn, output_id
from ui.canvas.views import View
from ui.jobs.lane import Lane
from ui.state.workspace import Workspace
from ui.widgets import Label, theme
from ui.widgets.descriptions import attribute_text, weight_behind

_TIP = "Every word must match. Narrow a word with name:, op:, attr: or shape:, as in  op:conv attr:group=32"
_CLEAR_BUTTON = 26


class _Entry(NamedTuple):
    """What a search can match in one node."""

    name: str
    op: str
    attr: str
    shape: str


class SearchBox(QLineEdit):
    found = Signal(list)
    """The nodes that match, in any group or body."""
    dismissed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(placeholderText="Find a name, op, attribute or shape", clearButtonEnabled=True)
        self._workspace, self._lane = workspace, Lane(self)
        self.hits: list[str] = []
        self.count = Label(colour=theme.MUTED)
        self.count.setParent(self)
        self._index: tuple[object, dict[str, _Entry]] = (None, {})
        self._pending_move = 0
        self.setFixedWidth(300)
        self.setToolTip(_TIP)
        self.textChanged.connect(self._search)
        workspace.view_changed.connect(self._search)
        workspace.selection_changed.connect(self._show_count)

    def take_focus(self) -> None:
        self.activateWindow()  # a floating panel may have the keyboard
        self.setFocus()
        self.selectAll()

    def move_to_hit(self, by: int) -> None:
        hits, selected = self.hits, self._workspace.selected
        if self._lane.is_busy:
            self._pending_move = by
        elif hits:
            position = hits.index(selected) + by if selected in hits else min(by, 0)
            self._workspace.select(hits[position % len(hits)])
        elif self.text().strip():
            self._workspace.said.emit(f"Nothing matches “{self.text()}”.")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.move_to_hit(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        elif event.key() == Qt.Key.Key_Escape:
            self.clear()
            self.dismissed.emit()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._show_count()

    def _search(self) -> None:
        view, words = self._workspace.view, _comparable(self.text()).replace(", ", ",").split()
        self._pending_move = 0
        if view is not None and words:
            self._lane.replace(lambda progress: self._matches(view, words, progress), self._show_hits)
        else:
            self._lane.cancel()
            self._index = (None, {})
            self._show_hits([])

    def _matches(self, view: View, words: list[str], progress: Progress) -> list[str]:
        drawing, entries = self._index
        if drawing is not view.drawing:
            entries = dict(progress.through(_entries(view)))
            self._index = view.drawing, entries
        for word in words:
            progress.check()
            field, _, wanted = word.partition(":")
            if field in _Entry._fields:
                entries = {box: entry for box, entry in entries.items() if wanted in getattr(entry, field)}
            else:
                entries = {box: entry for box, entry in entries.items() if word in " ".join(entry)}
        return list(entries)

    def _show_hits(self, hits: list[str]) -> None:
        if hits != self.hits:
            self.hits = hits
            self.found.emit(hits)
        self._show_count()
        if move := self._pending_move:
            self._pending_move = 0
            self.move_to_hit(move)

    def _show_count(self) -> None:
        hits, selected = self.hits, self._workspace.selected
        text = f"{hits.index(selected) + 1:,} of {len(hits):,}" if selected in hits else f"{len(hits):,} found"
        self.count.setText(text if self.text().strip() else "")
        width = self.count.sizeHint().width()
        self.count.setGeometry(self.width() - width - _CLEAR_BUTTON, 0, width, self.height())
        self.setTextMargins(0, 0, width, 0)


def _entries(view: View) -> Iterator[tuple[str, _Entry]]:
    def entry(op: str, name: str, values: list[ir.Value], attributes: str = "") -> _Entry:
        names = " ".join([name, *map(name_of, values)])
        shapes = " ".join(shape_text(shape) for value in values if (shape := dims(value)) is not None)
        return _Entry(*map(_comparable, (names, op, attributes, shapes)))

    def of_node(node: ir.Node) -> tuple[str, _Entry]:
        settings = " ".join(f"{name}={attribute_text(attr).replace(' ', '')}" for name, attr in node.attributes.items())
        weights = [value for value in node.inputs if value is not None and weight_behind(value) is not None]
        return name_of(node), entry(node.op_type, name_of(node), [*node.outputs, *weights], settings)

    drawing = view.drawing
    yield from ((input_id(name_of(value)), entry("Input", "", [value])) for value in drawing.graph.inputs)
    for _, graph in graphs_in(view.step.model):
        yield from (of_node(node) for node in graph if is_drawn(node))
    yield from (of_node(node) for node in drawing.before or () if node.name in drawing.diff.removed)
    yield from ((output_id(name_of(value)), entry("Output", "", [value])) for value in drawing.graph.outputs)


def _comparable(text: str) -> str:
    return text.casefold().replace("×", "x")
