"""Everything about the selected node, with its earlier values where the step changed it."""

from collections.abc import Iterable, Iterator
from html import escape
from urllib.parse import quote

import onnx_ir as ir
from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QColor, QTextOption
from PySide6.QtWidgets import QTextBrowser

from inspector.graph.boundary import declared_shapes
from inspector.graph.diff import NodeChange
from inspector.graph.nodes import dims, name_of, optional_input, shape_text, type_text
from inspector.graph.origins import origin_of, sources_of
from inspector.graph.shapes import shape_problem
from inspector.progress import Progress
from ui.canvas.groups import op_counts
from ui.canvas.painting import MARKS
from ui.canvas.picture import input_id, output_id
from ui.canvas.views import View
from ui.jobs.lane import Lane
from ui.state.workspace import Workspace
from ui.widgets import theme
from ui.widgets.descriptions import attribute_text, input_role, statistics_text, weight_behind

_MOST_LISTED = 12
_UNCHANGED = NodeChange(False, (), ())

Rows = Iterable[tuple[str, str]]
"""A plain label, and HTML."""


class NodePanel(QTextBrowser):
    followed_beside = Signal(str)
    """A link to a box of the left graph was clicked."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.lane = workspace, Lane(self)
        self.setOpenLinks(False)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(12)
        self.anchorClicked.connect(self._follow_link)
        workspace.selection_changed.connect(self._refresh)
        theme.changed.connect(self._refresh)

    def _follow_link(self, link: QUrl) -> None:
        if self._workspace.selected_beside:
            self.followed_beside.emit(link.path())
        else:
            self._workspace.select(link.path())

    def _refresh(self) -> None:
        (view, selected), site = self._workspace.focus, self._workspace.site
        if view is None:
            return
        remarks = [(site.explanation, theme.TEXT)] if site and view.shows_changes else []
        remarks += [(f"Refused: {r.reason}.", theme.WARNING) for r in view.step.refusals if selected in r.nodes]
        unsupported = [(f"Unsupported: {p.reason}.", theme.BAD) for p in self._workspace.problems if p.node == selected]
        # Statistics read every weight, which can take a while.
        self.lane.replace(lambda progress: _page(view, selected, unsupported or remarks, progress), self.setHtml)


def _coloured(text: str, colour: QColor = theme.MUTED) -> str:
    return f'<span style="color:{colour.name()}">{escape(text)}</span>'


def _link(box: str, text: str) -> str:
    target = f"box:{quote(box, safe='')}"
    return f'<a style="color:{theme.ACCENT.name()}; text-decoration:none" href="{target}">{escape(text)}</a>'


def _section(title: str, rows: Rows) -> str:
    line = '<tr><td style="white-space:pre; padding-right:10px">{}</td><td width="100%">{}</td></tr>'
    cells = "".join(line.format(_coloured(label[:24].ljust(11)), body) for label, body in rows)
    table = f'<table width="100%" cellspacing="0" cellpadding="2">{cells}</table>'
    return f'<p style="margin-top:12px; margin-bottom:2px"><b>{title}</b></p>{table}' if cells else ""


def _heading(title: str, name: str, mark: str = "") -> str:
    sign = f"{_coloured(f'{MARKS[mark][0]} {mark}', MARKS[mark][1])}&nbsp;&nbsp;" if mark else ""
    return f'<p style="margin-bottom:0"><big><b>{escape(title)}</b></big><br>{sign}{_coloured(name)}</p>'


def _page(view: View, selected: str | None, remarks: list[tuple[str, QColor]], progress: Progress) -> str:
    if members := view.folded.members.get(selected or ""):
        box = view.scene.boxes[view.scene.index[selected or ""]]
        ops = [(f"{count:,}", escape(op)) for op, count in op_counts(members)]
        return _heading(box.title, f"{box.name}. Double-click to expand.", box.mark) + _section("Ops", ops)
    graph = view.drawing.graph
    node, earlier = view.node(selected), view.node(selected, before=True) if view.shows_changes else None
    shown = node or earlier
    if shown is None:
        for title, box_id, values in (("Input", input_id, graph.inputs), ("Output", output_id, graph.outputs)):
            for value in (value for value in values if box_id(name_of(value)) == selected):
                return _heading(title, name_of(value)) + _section("Tensor", [("type", _tensor(value)), *_ends(value)])
        return _overview(view, progress)
    mark = view.scene.boxes[view.scene.index[selected]].mark if selected in view.scene.index else ""
    mark = "removed" if node is None else mark
    change = view.drawing.diff.changed.get(selected or "", _UNCHANGED) if view.shows_changes else _UNCHANGED
    if problem := shape_problem(shown):
        remarks = [*remarks, (f"Invalid: {problem}", theme.BAD)]
    old = earlier if node is not None and earlier is not None else shown
    source = view.step.history[0].nodes
    sources = [
        ("", f"{escape(name)} {_coloured(source[name].op_type if name in source else '')}")
        for name in sources_of(shown)[:_MOST_LISTED]
    ]
    return "".join(
        [
            _heading(f"{old.op_type} → {shown.op_type}" if change.op else shown.op_type, name_of(shown), mark),
            *(f'<p style="margin-top:8px; margin-bottom:0">{_coloured(*remark)}</p>' for remark in remarks),
            _section("Attributes", _attributes(shown, old, change)),
            _section("Inputs", _inputs(shown, old, change)),
            _section("Outputs", _outputs(shown)),
            _section("Came from", sources if view.step.previous and not view.step.is_theirs else ()),
        ]
    )


def _overview(view: View, progress: Progress) -> str:
    graph = view.drawing.graph

    def listed(values: Iterable[ir.Value], is_input: bool) -> Rows:
        for value in values:
            box = (input_id if is_input else output_id)(name_of(value))
            yield type_text(value), f"{_link(box, name_of(value))}<br>{escape(_named_shape(graph, value))}"

    count = sum(tensor.size for tensor in progress.through(graph.initializers.tensors()))
    heading = _heading(
        view.path[-1].title if view.path else "Model", f"{len(graph):,} nodes, {count:,} numbers in weights"
    )
    hint = f'<p style="margin-top:14px">{_coloured("Click a node to see its attributes and weights.")}</p>'
    return (
        heading
        + _section("Inputs", listed(graph.inputs, True))
        + _section("Outputs", listed(graph.outputs, False))
        + hint
    )


def _named_shape(graph: ir.Graph, value: ir.Value) -> str:
    """With the file's names for the dynamic sizes, for which the canvas has no room."""
    declared = declared_shapes(graph).get(name_of(value), ())
    has_names = any(isinstance(dim, str) for dim in declared)
    return " × ".join("?" if dim is None else str(dim) for dim in declared) if has_names else shape_text(dims(value))


def _attributes(node: ir.Node, old: ir.Node, change: NodeChange) -> Rows:
    for name in dict.fromkeys([*node.attributes, *change.attributes]):
        now, before = (attribute_text(n.attributes[name]) if name in n.attributes else "none" for n in (node, old))
        yield (
            name,
            f"{_coloured(before)} → {_coloured(now, theme.WARNING)}" if name in change.attributes else escape(now),
        )


def _tensor(value: ir.Value) -> str:
    return escape(f"{type_text(value)} [{shape_text(dims(value))}]")


def _weight(tensor: ir.TensorProtocol, colour: QColor, when: str = "") -> str:
    kind = when + ("string" if tensor.dtype == ir.DataType.STRING else tensor.dtype.numpy().name)
    return (
        f"{_coloured(f'{kind} [{shape_text(tensor.shape.numpy())}]', colour)}<br>{_coloured(statistics_text(tensor))}"
    )


def _inputs(node: ir.Node, old: ir.Node, change: NodeChange) -> Rows:
    for index, value in enumerate(node.inputs[: 4 * _MOST_LISTED]):
        if value is None:
            continue
        weight, before = weight_behind(value), weight_behind(optional_input(old, index))
        if weight is None:
            producer = value.producer()
            box = input_id(name_of(value)) if producer is None else name_of(producer)
            body = f"{_link(box, name_of(value))}<br>{_tensor(value)}"
        elif index not in change.weights:
            body = _weight(weight, theme.TEXT)
        elif before is None:
            body = _weight(weight, theme.WARNING, "new: ")
        else:
            body = f"{_weight(before, theme.TEXT, 'before: ')}<br>{_weight(weight, theme.WARNING, 'after: ')}"
        yield input_role(node, index), body


def _outputs(node: ir.Node) -> Iterator[tuple[str, str]]:
    for index, value in enumerate(node.outputs):
        if value.uses() or value.is_graph_output() or index == 0:
            yield f"#{index}", f"{escape(name_of(value))}<br>{_tensor(value)}"
            origin = origin_of(value)
            if origin is not None and (origin.tensor != value.name or origin.axes):
                order = f", axes {list(origin.axes)}" if origin.axes else ""
                yield "stands for", escape(f"{origin.tensor}{order}")
            yield from _ends(value, with_producer=False)


def _ends(value: ir.Value, with_producer: bool = True) -> Iterator[tuple[str, str]]:
    if with_producer and (producer := value.producer()) is not None:
        yield "made by", _link(name_of(producer), name_of(producer))
    if readers := [name_of(reader) for reader in value.consumers()][:_MOST_LISTED]:
        yield "read by", "<br>".join(_link(name, name) for name in readers)
