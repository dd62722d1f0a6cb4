"""What to draw for a step: boxes and links, with the step before it overlaid."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import onnx_ir as ir

from inspector.graph.diff import Diff, NodeChange
from inspector.graph.kinds import kind_of
from inspector.graph.known_shapes import Evidence, KnownShape, KnownShapes
from inspector.graph.modules import Module, modules_of
from inspector.graph.nodes import dependencies, dims, name_of, optional_input, shape_text, subgraphs, type_text
from inspector.graph.origins import origin_of
from inspector.graph.permutations import channels_first
from inspector.graph.texts import attribute_text, weight_behind, weight_text
from inspector.passes.gpu.images import image_of
from inspector.progress import Progress
from ui.canvas.families import family_colour
from ui.widgets.descriptions import input_role

Mark = Literal["", "removed", "added", "changed"]

_MAX_LINES = 5
_TITLE_LETTER, _NAME_LETTER, _HEAD_ROOM = 7.4, 6, 215  # in pixels: the layout has no fonts to measure with
_ALWAYS_SHOWN = ("epsilon", "perm", "activation")
_IN_SUMMARY = (
    *("axis", "kernel_shape", "ksize", "kernel_size", "pool", "pooling_type", "operation", "order"),
    *("q_num_heads", "approximate", "interleaved", "num_groups", "in_place"),
)


class Box(NamedTuple):
    """A node, an input, an output, a closed group or a badge, as it is drawn."""

    id: str
    title: str
    name: str
    colour: str
    lines: tuple[tuple[str, bool], ...] = ()
    """Each with whether it is what changed."""
    mark: Mark = ""
    is_terminal: bool = False
    label: str = ""
    """Written beside the edge that leaves it."""
    is_group: bool = False
    is_badge: bool = False
    """A Q/DQ pair. Its title is the type, and its name the range."""
    modules: tuple[Module, ...] = ()
    unknown: ir.Value | None = None
    """The tensor that the label is about, if a run can tell more of its shape."""
    caption: str = ""
    """The open group that begins at this box."""

    @property
    def has_long_name(self) -> bool:
        """Such a name does not fit beside the title."""
        return self.name != self.title and _TITLE_LETTER * len(self.title) + _NAME_LETTER * len(self.name) > _HEAD_ROOM

    @property
    def rows(self) -> list[tuple[str, bool]]:
        """The lines as they are drawn: each change has a row, and all the others share one."""
        changes = [line for line in self.lines if line[1]]
        rest = " · ".join(text.replace("  ", " ") for text, is_changed in self.lines if not is_changed)
        plain = [self.name, rest] if self.has_long_name else [rest]
        plain = [" · ".join(plain)] if self.is_group else plain
        return [*((text, False) for text in plain if text), *changes]


class Link(NamedTuple):
    """An edge between two boxes."""

    source: str
    target: str
    mark: Mark = ""


@dataclass(frozen=True)
class Picture:
    """Boxes and links, with no positions yet."""

    boxes: list[Box]
    links: list[Link]

    @functools.cached_property
    def index(self) -> dict[str, int]:
        return {box.id: place for place, box in enumerate(self.boxes)}

    @property
    def edges(self) -> list[tuple[int, int]]:
        """The links, by the places of their boxes."""
        return [(self.index[link.source], self.index[link.target]) for link in self.links]

    @property
    def inputs(self) -> list[int]:
        return [place for place, box in enumerate(self.boxes) if box.is_terminal and box.title.startswith("Input")]

    @functools.cached_property
    def readers(self) -> dict[str, list[str]]:
        return _listed((link.source, link.target) for link in self.links)

    @functools.cached_property
    def feeders(self) -> dict[str, list[str]]:
        return _listed((link.target, link.source) for link in self.links)

    def without(self, hosts: Mapping[str, str]) -> "Picture":
        """These boxes are left out, and their hosts take over their edges."""
        if not hosts:
            return self
        links = (
            link._replace(source=hosts.get(link.source, link.source)) for link in self.links if link.target not in hosts
        )
        return Picture([box for box in self.boxes if box.id not in hosts], list(links))


def _listed(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for key, each in pairs:
        lists.setdefault(key, []).append(each)
    return lists


def input_id(name: str) -> str:
    return f"⟨input⟩ {name}"


def output_id(name: str) -> str:
    return f"⟨output⟩ {name}"


def picture_of(
    graph: ir.Graph,
    before: ir.Graph | None,
    diff: Diff,
    rescaled: Collection[str] = (),
    progress: Progress | None = None,
    stored: Mapping[ir.Value, str] | None = None,
) -> Picture:
    """`rescaled` names the layers that a batch norm was folded into. `stored` has more values to list as weights."""
    stored = stored or {}
    diff = diff if before is not None else Diff()
    old = {name_of(node): node for node in before or ()}
    shapes = KnownShapes(graph)
    boxes = [_terminal(input_id(name_of(value)), "Input", value, shapes) for value in graph.inputs]
    reads = _reads(graph)
    outer = dict.fromkeys(value for value, _ in reads if value.graph is not graph and weight_behind(value) is None)
    boxes += [_terminal(input_id(name_of(value)), "Input (outer)", value, shapes) for value in outer]
    progress = progress or Progress()
    for node in graph:
        progress.check()
        name = name_of(node)
        if name in diff.changed:
            boxes.append(_box(node, stored, shapes, "changed", diff.changed[name], old[name], name in rescaled))
        elif name in diff.added or is_drawn(node):
            boxes.append(_box(node, stored, shapes, "added" if name in diff.added else ""))
    boxes += [_box(node, stored, shapes, "removed") for name, node in old.items() if name in diff.removed]
    boxes += [_terminal(output_id(name_of(value)), "Output", value, None) for value in dict.fromkeys(graph.outputs)]
    drawn = {box.id for box in boxes}
    ends = _links(graph, reads)
    links = _overlaid(ends, _links(before, _reads(before)), diff) if diff and before else [Link(*each) for each in ends]
    return Picture(boxes, [link for link in links if link.source in drawn and link.target in drawn])


def split_overlay(overlay: Picture, old: Picture, after: ir.Graph) -> tuple[Picture, Picture]:
    """The two graphs of an overlay apart, each with the marks that concern it. `old` is the earlier one alone."""
    marks = {box.id: box.mark for box in overlay.boxes}
    kept = [box for box in overlay.boxes if box.mark != "removed"]
    drawn = {box.id for box in kept}
    links = [Link(*ends) for ends in _links(after, _reads(after)) if drawn.issuperset(ends)]
    return Picture([box._replace(mark=marks.get(box.id, "")) for box in old.boxes], old.links), Picture(kept, links)


def is_drawn(node: ir.Node) -> bool:
    """Frozen graphs put an Identity on every weight. It is drawn as the weight, inside its reader."""
    return node.op_type != "Identity" or not node.outputs[0].uses() or weight_behind(node.outputs[0]) is None


def _reads(graph: ir.Graph) -> list[tuple[ir.Value, str]]:
    reads = [(value, name_of(node)) for node in graph for value in dependencies(node)]
    return reads + [(value, output_id(name_of(value))) for value in graph.outputs]


def _links(graph: ir.Graph, reads: list[tuple[ir.Value, str]]) -> dict[tuple[str, str], None]:
    def box_of(value: ir.Value) -> str:
        producer = value.producer()
        return input_id(name_of(value)) if producer is None or producer.graph is not graph else name_of(producer)

    return dict.fromkeys((box_of(value), reader) for value, reader in reads if not value.is_initializer())


def _overlaid(new: dict[tuple[str, str], None], old: dict[tuple[str, str], None], diff: Diff) -> list[Link]:
    """A link that only closes the gap left by removed nodes is not drawn: the path through them says the same."""
    through: dict[str, set[str]] = {}
    for source, target in old:
        if target in diff.removed or source in diff.removed:
            through.setdefault(target, set()).update(through.get(source, ()) if source in diff.removed else [source])
    links = [
        Link(*each, "" if each in old else "added")
        for each in new
        if each in old or each[0] not in through.get(each[1], ())
    ]
    for source, target in old:
        if source in diff.removed or target in diff.removed:
            is_replaced = not through.get(source if source in diff.removed else target)
            links.append(Link(source, target, "removed" if is_replaced else ""))
    return links


def _terminal(box_id: str, title: str, value: ir.Value, shapes: KnownShapes | None) -> Box:
    label, unknown = _labelled(value, shapes) if shapes else ("", None)
    title = f"{title}  {type_text(value)}" if value.type else title
    return Box(box_id, title, name_of(value), "", (), "", True, label, unknown=unknown)


def _labelled(value: ir.Value, shapes: KnownShapes) -> tuple[str, ir.Value | None]:
    known = shapes.best(value)
    is_open = known.has_gaps or any(isinstance(dim, str) and shape_text([dim]) == "?" for dim in known.dims or ())
    return label_of(value, known), value if is_open else None


def label_of(value: ir.Value, known: KnownShape) -> str:
    """An inferred shape has no mark."""
    shape, origin = known.dims, origin_of(value)
    if shape is None:
        return ""
    is_moved = origin is not None and 2 < len(shape) <= 5 and origin.axes == channels_first(len(shape))
    layout = f"  NC{'DHW'[5 - len(shape) :]}" if is_moved else ""
    return shape_text(shape) + layout + ("" if known.evidence is Evidence.INFERENCE else f"  ({known.evidence})")


def _box(
    node: ir.Node,
    stored: Mapping[ir.Value, str],
    shapes: KnownShapes,
    mark: Mark,
    change: NodeChange | None = None,
    earlier: ir.Node | None = None,
    is_rescaled: bool = False,
) -> Box:
    lines = (
        [(f"was {earlier.domain} {earlier.op_type}".replace("  ", " "), True)]
        if change and change.op and earlier
        else []
    )
    weights = [
        (index, value) for index, value in enumerate(node.inputs) if value in stored or weight_behind(value) is not None
    ]
    if "batchnorm" in node.op_type.lower().replace("_", "") and len(weights) == 4:
        lines.append((f"γ β μ σ²  {shape_text(dims(weights[0][1] or node.outputs[0]))}", False))
        weights = []
    for index, value in weights:
        is_changed = change is not None and index in change.weights
        remark = f"   {_how_changed(earlier, index, value, is_rescaled)}" if is_changed and earlier else ""
        text = stored[value] if value is not None and value in stored else weight_text(value)
        lines.append((f"{input_role(node, index)}  {text}{remark}", is_changed))
    changed = [name for name in change.attributes if name in node.attributes] if change and not change.op else []
    summary = _IN_SUMMARY if not weights else ()
    for name in dict.fromkeys([*changed, *(name for name in (*_ALWAYS_SHOWN, *summary) if name in node.attributes)]):
        place = 0 if name == "activation" and not change else len(lines)  # or the weights push it out of sight
        lines.insert(place, (f"{name}  {attribute_text(node.attributes[name])}", name in changed))
    if image := image_of(node):
        lines += [(image.packing.name, False), (f"image  {image.size}", False)]
    if (graphs := subgraphs(node)) and not changed:
        lines.append((f"{sum(map(len, graphs))} nodes inside", False))
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [(f"and {len(lines) - _MAX_LINES + 1} more", False)]
    label, unknown = _labelled(node.outputs[0], shapes) if node.outputs else ("", None)
    name, colour = name_of(node), family_colour(kind_of(node))
    return Box(
        name, node.op_type, name, colour, tuple(lines), mark, False, label, False, False, modules_of(node), unknown
    )


def _how_changed(earlier: ir.Node, index: int, value: ir.Value | None, is_rescaled: bool) -> str:
    old, new = weight_behind(optional_input(earlier, index)), weight_behind(value)
    if old is None or new is None:
        return "new"
    if old.shape == new.shape and not earlier.domain:
        return "rescaled" if is_rescaled and index == 1 else "updated"
    return "reordered" if old.size == new.size > 8 else ""
