"""The search box: it marks and counts the nodes that match as you type, and Enter goes to the next."""

import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

import onnx_ir as ir
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QLineEdit

from inspector.graph.known_shapes import KnownShapes
from inspector.graph.modules import modules_of
from inspector.graph.nodes import name_of, shape_text
from inspector.graph.texts import attribute_text, weight_behind
from inspector.progress import Progress
from ui.canvas.bodies import graphs_in
from ui.canvas.picture import input_id, is_drawn, output_id
from ui.canvas.views import Drawing, View
from ui.jobs.lane import Lane
from ui.state.workspace import Workspace
from ui.widgets import Label, theme

_TIP = "Every word must match. Narrow a word with name:, op:, attr: or shape:, as in  op:conv attr:group=32"
_CLEAR_BUTTON = 26
_ENDS_IN_AN_INDEX = re.compile(r"[a-z_]\.\d+$")


class _Entry(NamedTuple):
    """What a search can match in one node."""

    name: str
    op: str
    attr: str
    shape: str


class SearchBox(QLineEdit):
    found = Signal(list, list)
    """The nodes that match, in any group or body: those of the step, and those of another graph beside it."""
    followed_beside = Signal(str)
    dismissed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(placeholderText="Find a name, op, attribute or shape", clearButtonEnabled=True)
        self._workspace, self._lane = workspace, Lane(self)
        self.hits: list[str] = []
        self.hits_beside: list[str] = []
        self.count = Label(colour=theme.MUTED)
        self.count.setParent(self)
        self._indexes: dict[Drawing, dict[str, _Entry]] = {}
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
        """Through the step's graph, and then through the one beside it."""
        stops, position = self._stops()
        if self._lane.is_busy:
            self._pending_move = by
        elif stops:
            is_beside, name = stops[(min(by, 0) if position is None else position + by) % len(stops)]
            (self.followed_beside.emit if is_beside else self._workspace.select)(name)
        elif self.text().strip():
            self._workspace.said.emit(f"Nothing matches “{self.text()}”.")

    def _stops(self) -> tuple[list[tuple[bool, str]], int | None]:
        """The hits, each with whether it is on the left, and which of them is selected."""
        workspace = self._workspace
        beside = workspace.view.beside if workspace.view else None
        left = {beside.drawing.box_of(beside.owner_of(name)): name for name in self.hits_beside} if beside else {}
        stops = [*((False, name) for name in self.hits), *((True, name) for name in left.values())]
        is_beside = workspace.selected_beside is not None
        here = is_beside, left.get(workspace.selected_beside or "", "") if is_beside else workspace.selected or ""
        return stops, stops.index(here) if here in stops else None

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
            self._indexes = {}
            self._show_hits(([], []))

    def _matches(self, view: View, words: list[str], progress: Progress) -> tuple[list[str], list[str]]:
        sides = [view, view.beside] if view.beside and not view.shares_nodes_with_beside else [view]
        self._indexes = indexes = {
            side.drawing: self._indexes.get(side.drawing) or dict(progress.through(_entries(side))) for side in sides
        }
        hits = [_matching(indexes[side.drawing], words, progress) for side in sides]
        return hits[0], hits[1] if len(hits) > 1 else []

    def _show_hits(self, hits: tuple[list[str], list[str]]) -> None:
        if hits != (self.hits, self.hits_beside):
            self.hits, self.hits_beside = hits
            self.found.emit(*hits)
        self._show_count()
        if move := self._pending_move:
            self._pending_move = 0
            self.move_to_hit(move)

    def _show_count(self) -> None:
        stops, position = self._stops()
        text = f"{len(stops):,} found" if position is None else f"{position + 1:,} of {len(stops):,}"
        self.count.setText(text if self.text().strip() else "")
        width = self.count.sizeHint().width()
        self.count.setGeometry(self.width() - width - _CLEAR_BUTTON, 0, width, self.height())
        self.setTextMargins(0, 0, width, 0)


def _matching(entries: dict[str, _Entry], words: list[str], progress: Progress) -> list[str]:
    for word in words:
        progress.check()
        field, _, wanted = word.partition(":")
        text_of, wanted = (operator.attrgetter(field), wanted) if field in _Entry._fields else (" ".join, word)
        pattern = re.compile(re.escape(wanted) + r"(?!\d)" * bool(_ENDS_IN_AN_INDEX.search(wanted)))  # not layer.10
        entries = {box: entry for box, entry in entries.items() if pattern.search(text_of(entry))}
    return list(entries)


def _entries(view: View) -> Iterator[tuple[str, _Entry]]:
    known = KnownShapes(view.step.model.graph)

    def entry(op: str, name: str, values: list[ir.Value], attributes: str = "") -> _Entry:
        names = " ".join([name, *map(name_of, values)])
        shapes = " ".join(shape_text(shape) for value in values if (shape := known.best(value).dims) is not None)
        return _Entry(*map(_comparable, (names, op, attributes, shapes)))

    def of_node(node: ir.Node) -> tuple[str, _Entry]:
        settings = " ".join(f"{name}={attribute_text(attr).replace(' ', '')}" for name, attr in node.attributes.items())
        weights = [value for value in node.inputs if value is not None and weight_behind(value) is not None]
        names = " ".join([name_of(node), *(f"{each.path} {each.kind}" for each in modules_of(node))])
        return name_of(node), entry(node.op_type, names, [*node.outputs, *weights], settings)

    drawing = view.drawing
    yield from ((input_id(name_of(value)), entry("Input", "", [value])) for value in drawing.graph.inputs)
    for _, graph in graphs_in(view.step.model):
        yield from (of_node(node) for node in graph if is_drawn(node))
    yield from (of_node(node) for node in drawing.before or () if node.name in drawing.diff.removed)
    yield from ((output_id(name_of(value)), entry("Output", "", [value])) for value in drawing.graph.outputs)


def _comparable(text: str) -> str:
    return text.casefold().replace("×", "x")
