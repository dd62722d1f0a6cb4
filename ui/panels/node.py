"""Everything about the selected node, with its earlier values where the step changed it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from html import escape
from urllib.parse import quote

import onnx_ir as ir
from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QColor, QTextOption
from PySide6.QtWidgets import QTextBrowser

from inspector.compare.reports.report import Report
from inspector.graph.diff import NodeChange
from inspector.graph.formats import format_of
from inspector.graph.known_shapes import Evidence, KnownShapes
from inspector.graph.modules import modules_of, source_line_of
from inspector.graph.nodes import Dims, all_nodes, name_of, optional_input, shape_text, type_text
from inspector.graph.origins import origin_of, sources_of
from inspector.graph.shapes import shape_problem
from inspector.graph.texts import attribute_text, weight_behind
from inspector.lowering import DIALECTS
from inspector.passes.recognising import recognised_as
from inspector.progress import Progress
from ui.canvas.groups import op_counts
from ui.canvas.last_run import LastRun
from ui.canvas.painting import MARKS
from ui.canvas.picture import input_id, output_id
from ui.canvas.views import View
from ui.jobs.lane import Lane
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import theme
from ui.widgets.descriptions import input_role, statistics_text

_MOST_LISTED, _LONGEST_TEXT = 12, 300
_UNCHANGED = NodeChange(False, (), ())

Rows = Iterable[tuple[str, str]]
"""A plain label, and HTML."""
Describe = Callable[[ir.Value], str]
"""A tensor's type and shape, as HTML."""


class NodePanel(QTextBrowser):
    followed_beside = Signal(str)
    """A link to a box of the left graph was clicked."""

    def __init__(self, workspace: Workspace, checks: Checks) -> None:
        super().__init__()
        self._workspace, self._checks, self.lane = workspace, checks, Lane(self)
        self._report: Report | None = None
        self.setOpenLinks(False)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(12)
        self.anchorClicked.connect(self._follow_link)
        workspace.selection_changed.connect(self._refresh)
        theme.changed.connect(self._refresh)
        checks.changed.connect(self._follow_run)

    def _follow_run(self) -> None:
        if self._checks.report is not self._report:
            self._refresh()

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
        self._report = self._checks.report
        describe = partial(_tensor, view, KnownShapes(view.drawing.graph), LastRun(self._workspace.work, self._report))
        # Statistics read every weight, which can take a while.
        fault = _side_by_side(self._report, selected) if view.step.is_theirs else ""
        self.lane.replace(partial(_page, view, selected, unsupported or remarks, fault, describe), self.setHtml)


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


def _page(
    view: View,
    selected: str | None,
    remarks: list[tuple[str, QColor]],
    fault: str,
    describe: Describe,
    progress: Progress,
) -> str:
    if members := view.folded.members.get(selected or ""):
        box = view.scene.boxes[view.scene.index[selected or ""]]
        ops = [(f"{count:,}", escape(op)) for op, count in op_counts(members)]
        weights = [(each.title, escape(", ".join(text for text, _ in each.lines))) for each in members if each.lines]
        heading = _heading(box.title, f"{box.name}. Double-click to expand.", box.mark)
        return heading + _section("Ops", ops) + _section("Weights and settings", weights[:_MOST_LISTED])
    graph = view.drawing.graph
    node, earlier = view.node(selected), view.node(selected, before=True) if view.shows_changes else None
    shown = node or earlier
    if shown is None:
        for title, box_id, values in (("Input", input_id, graph.inputs), ("Output", output_id, graph.outputs)):
            for value in (value for value in values if box_id(name_of(value)) == selected):
                return _heading(title, name_of(value)) + _section("Tensor", [("type", describe(value)), *_ends(value)])
        return _overview(view, describe, progress)
    mark = view.scene.boxes[view.scene.index[selected]].mark if selected in view.scene.index else ""
    mark = "removed" if node is None else mark
    change = view.drawing.diff.changed.get(selected or "", _UNCHANGED) if view.shows_changes else _UNCHANGED
    if problem := shape_problem(shown):
        remarks = [*remarks, (f"Invalid: {problem}", theme.BAD)]
    if (what := recognised_as(shown)) and not any(what in text for text, _ in remarks):
        remarks = [*remarks, (f"Recognised: {what}.", theme.TEXT)]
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
            fault,
            _section("Attributes", _attributes(shown, old, change)),
            _section("Inputs", _inputs(shown, old, change, describe)),
            _section("Outputs", _outputs(shown, describe)),
            _section("In the program", _program(shown, [source[name] for name in sources_of(shown) if name in source])),
            _section("Came from", sources if view.step.previous and not view.step.is_theirs else ()),
            _metadata(shown.metadata_props),
        ]
    )


def _side_by_side(report: Report | None, node: str | None) -> str:
    """For a fault with no named cause, so that the user can spot the attribute that differs."""
    faults = (each for each in (report.faults if report else ()) if each.node == node and each.converted_nodes)
    if (fault := next(faults, None)) is None:
        return ""
    sides = (("source", fault.source_nodes or ""), ("converted", fault.converted_nodes or ""))
    return _section("This faulty layer on both sides", ((side, _node_lines(text)) for side, text in sides))


def _node_lines(text: str) -> str:
    parts = (line.partition(": ") for line in text.splitlines())
    return "<br>".join(f"<b>{escape(op)}</b> {escape(attributes)}" for op, _, attributes in parts)


def _overview(view: View, describe: Describe, progress: Progress) -> str:
    graph = view.drawing.graph

    def listed(values: Iterable[ir.Value], is_input: bool) -> Rows:
        for index, value in enumerate(values):
            box = (input_id if is_input else output_id)(name_of(value))
            yield f"#{index}", f"{_link(box, name_of(value))}<br>{describe(value)}"

    count = sum(tensor.size for tensor in progress.through(graph.initializers.tensors()))
    heading = _heading(
        view.path[-1].title if view.path else "Model", f"{len(graph):,} nodes, {count:,} numbers in weights"
    )
    hint = f'<p style="margin-top:14px">{_coloured("Click a node to see its attributes and weights.")}</p>'
    return (
        heading
        + _section("Inputs", listed(graph.inputs, True))
        + _section("Outputs", listed(graph.outputs, False))
        + ("" if view.path else _section("File", _about(view.step.model)) + _metadata(view.step.model.metadata_props))
        + hint
    )


def _about(model: ir.Model) -> Rows:
    """A graph in a framework's own ops is our reading of its file, and has no opset or producer of its own."""
    used = {node.domain for node in all_nodes(model.graph)}
    if used.isdisjoint(DIALECTS):
        opsets = (
            f"{domain} {number}".strip() for domain, number in model.opset_imports.items() if domain in {"", *used}
        )
        facts = {
            "opset": ", ".join(opsets),
            "IR version": model.ir_version,
            "producer": f"{model.producer_name or ''} {model.producer_version or ''}".strip(),
            "domain": model.domain,
            "version": model.model_version,
            "about": model.doc_string,
        }
        yield from ((label, escape(_cut(str(fact)))) for label, fact in facts.items() if fact)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _metadata(entries: Mapping[str, str]) -> str:
    """Keys are too long for a column of their own."""
    shown = list(entries.items())[: 4 * _MOST_LISTED]
    items = "".join(
        f'<p style="margin:3px 2px">{_coloured(_cut(key))}<br>{escape(_cut(text))}</p>' for key, text in shown
    )
    return f'<p style="margin-top:12px; margin-bottom:2px"><b>Metadata</b></p>{items}' if items else ""


def _program(node: ir.Node, sources: Iterable[ir.Node]) -> Rows:
    if modules := modules_of(node):
        yield "module", f"{escape(modules[-1].path)}<br>{_coloured(' › '.join(each.kind for each in modules))}"
    if line := next(filter(None, map(source_line_of, (node, *sources))), None):
        place, _, code = line.partition("\n")
        yield "source line", f"{_coloured(_cut(place))}<br>{escape(_cut(code))}"


def _attributes(node: ir.Node, old: ir.Node, change: NodeChange) -> Rows:
    for name in dict.fromkeys([*node.attributes, *change.attributes]):
        now, before = (attribute_text(n.attributes[name]) if name in n.attributes else "none" for n in (node, old))
        yield (
            name,
            f"{_coloured(before)} → {_coloured(now, theme.WARNING)}" if name in change.attributes else escape(now),
        )


def _tensor(view: View, shapes: KnownShapes, run: LastRun, value: ir.Value) -> str:
    """Names of sizes are in full, for which the canvas has no room."""

    def marked(shape: Dims | None, evidence: Evidence) -> str:
        sizes = "any shape" if shape is None else "×".join(map(str, shape)) or "scalar"
        return f"[{escape(sizes)}] {_coloured(evidence.replace(' ', chr(0xA0)))}"

    known, seen = shapes.best(value), run.shape_of(value, view.step)
    evidence = Evidence.FILE if shapes.is_declared(value) else known.evidence
    text = f"{escape(type_text(value))} {marked(known.dims, evidence)}"
    text += _quantisation(value)
    return text if seen is None or seen == known.dims else f"{text}<br>{marked(seen, Evidence.RUN)}"


def _quantisation(value: ir.Value) -> str:
    if (held := format_of(value)) is None or held.scale is None or (ends := held.range) is None:
        return ""
    if held.scale.ndim:
        text = f"{held.scale.size} scales along axis {held.axis}, from {held.scale.min():.3g} to {held.scale.max():.3g}"
    else:
        text = "scale {:.4g}, zero point {:g}: {:.4g} to {:.4g}".format(
            float(held.scale), float(held.zero_point), *ends
        )
    return f"<br>{_coloured(text)}"


def _weight(tensor: ir.TensorProtocol, colour: QColor, when: str = "") -> str:
    kind = when + ("string" if tensor.dtype == ir.DataType.STRING else tensor.dtype.numpy().name)
    return (
        f"{_coloured(f'{kind} [{shape_text(tensor.shape.numpy())}]', colour)}<br>{_coloured(statistics_text(tensor))}"
    )


def _inputs(node: ir.Node, old: ir.Node, change: NodeChange, describe: Describe) -> Rows:
    for index, value in enumerate(node.inputs[: 4 * _MOST_LISTED]):
        if value is None:
            continue
        weight, before = weight_behind(value), weight_behind(optional_input(old, index))
        if weight is None:
            producer = value.producer()
            box = input_id(name_of(value)) if producer is None else name_of(producer)
            body = f"{_link(box, name_of(value))}<br>{describe(value)}"
        elif index not in change.weights:
            body = _weight(weight, theme.TEXT) + _quantisation(value)
        elif before is None:
            body = _weight(weight, theme.WARNING, "new: ")
        else:
            body = f"{_weight(before, theme.TEXT, 'before: ')}<br>{_weight(weight, theme.WARNING, 'after: ')}"
        yield input_role(node, index), body


def _outputs(node: ir.Node, describe: Describe) -> Rows:
    for index, value in enumerate(node.outputs):
        if value.uses() or value.is_graph_output() or index == 0:
            yield f"#{index}", f"{escape(name_of(value))}<br>{describe(value)}"
            origin = origin_of(value)
            if origin is not None and (origin.tensor != value.name or origin.axes):
                order = f", axes {list(origin.axes)}" if origin.axes else ""
                yield "stands for", escape(f"{origin.tensor}{order}")
            yield from _ends(value, with_producer=False)


def _ends(value: ir.Value, with_producer: bool = True) -> Rows:
    if with_producer and (producer := value.producer()) is not None:
        yield "made by", _link(name_of(producer), name_of(producer))
    if readers := [name_of(reader) for reader in value.consumers()][:_MOST_LISTED]:
        yield "read by", "<br>".join(_link(name, name) for name in readers)
