"""Draw a quantised graph in its source's shape: Q/DQ pairs as badges, and dequantised weights inside their readers."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from inspector.graph.external import readable
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import element_type, name_of, optional_input, present_inputs, shape_text
from inspector.graph.texts import weight_behind
from ui.canvas.picture import Box, Link, Mark, Picture, is_drawn


@dataclass(frozen=True)
class Quantisers:
    """The nodes of one graph that get no box of their own."""

    holders: dict[str, str] = field(default_factory=dict)
    """For each, the box that shows it: a badge, which has the id of its dequantiser, or the reader of a weight."""
    badges: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The type and the range of each."""
    ends: set[str] = field(default_factory=set)
    """The dequantisers in the badges, whose edges go on."""
    weights: dict[ir.Value, str] = field(default_factory=dict)
    """Each dequantised weight in words."""


def quantisers_of(graph: ir.Graph, marked: Collection[str]) -> Quantisers:
    """The `marked` nodes stay nodes, since a badge has no room for what changed."""
    found = Quantisers()
    for node in graph:
        kind = kind_of(node)
        if not kind & (Kind.QUANTISE | Kind.DEQUANTISE) or name_of(node) in found.holders:
            continue
        ends = _dequantisers_of(node) if Kind.QUANTISE in kind else [node]
        nodes, stored = [node, *ends], _constant(optional_input(node, 0))
        if not ends or any(each.name in marked or not _has_fixed_range(each) for each in nodes):
            continue
        dtype = _stored_type(ends[0])
        type_name = dtype.name.lower() if dtype else "quantised"
        if stored is not None and all(_is_a_weight(end.outputs[0], graph) for end in ends):
            found.weights.update((end.outputs[0], f"{shape_text(stored.shape.numpy())}  {type_name}") for end in ends)
            readers = {name_of(end): name_of(end.outputs[0].consumers()[0]) for end in ends}
            found.holders.update({name_of(node): readers[name_of(ends[0])], **readers})
        elif stored is None and Kind.QUANTISE in kind:
            found.badges[name_of(ends[0])] = type_name, _range_text(node, dtype)
            found.ends.update(map(name_of, ends))
            found.holders.update(dict.fromkeys(map(name_of, nodes), name_of(ends[0])))
    _tuck_constants(graph, found.holders, marked)
    return found


def tucked(picture: Picture, quantisers: Quantisers) -> Picture:
    """The picture without those nodes, and with the badges."""
    holders, badges = quantisers.holders, quantisers.badges
    if not holders:
        return picture
    boxes = [
        Box(box.id, badges[box.id][0], badges[box.id][1], "", label=box.label, unknown=box.unknown, is_badge=True)
        if box.id in badges
        else box
        for box in picture.boxes
        if box.id in badges or box.id not in holders
    ]
    marks: dict[tuple[str, str], Mark] = {}
    for link in picture.links:
        source, target = holders.get(link.source, link.source), holders.get(link.target, link.target)
        is_data = link.source not in holders or link.source in quantisers.ends
        if is_data and source != target:
            marks.setdefault((source, target), link.mark)
    return Picture(boxes, [Link(*ends, mark) for ends, mark in marks.items()])


def _dequantisers_of(node: ir.Node) -> list[ir.Node]:
    """None unless they alone read it, and undo it with the same numbers. Any other pair is worth seeing."""
    readers = list(node.outputs[0].consumers())
    is_pair = _is_read_within(node.outputs[0], node.graph) and all(
        Kind.DEQUANTISE in kind_of(each) and each.inputs[0] is node.outputs[0] and _share_a_range(node, each)
        for each in readers
    )
    return readers if is_pair else []


def _is_a_weight(value: ir.Value, graph: ir.Graph) -> bool:
    """Its readers must have boxes to hold it."""
    return _is_read_within(value, graph) and not any(Kind.QUANTISE in kind_of(each) for each in value.consumers())


def _is_read_within(value: ir.Value, graph: ir.Graph | None) -> bool:
    readers = value.consumers()
    return bool(readers) and not value.is_graph_output() and all(each.graph is graph for each in readers)


def _constant(value: ir.Value | None) -> ir.TensorProtocol | None:
    tensor = weight_behind(value)
    return ir.convenience.get_const_tensor(value) if tensor is None and value is not None else tensor


def _has_fixed_range(node: ir.Node) -> bool:
    return all(_constant(value) is not None for value in present_inputs(node)[1:])


def _numbers(node: ir.Node, index: int) -> np.ndarray:
    """The scale or the zero point. One that is left out is 0."""
    tensor = _constant(optional_input(node, index))
    return np.zeros(()) if tensor is None else readable(tensor).numpy().astype(float)


def _share_a_range(one: ir.Node, other: ir.Node) -> bool:
    pairs = ((_numbers(one, index), _numbers(other, index)) for index in (1, 2))
    is_same = all(np.array_equal(a.squeeze(), b.squeeze()) or not (a.any() or b.any()) for a, b in pairs)
    axes = [each.attributes.get("axis") for each in (one, other)]
    return is_same and (_numbers(one, 1).size == 1 or len({axis and axis.value for axis in axes}) == 1)


def _stored_type(dequantiser: ir.Node) -> ir.DataType | None:
    values = (optional_input(dequantiser, index) for index in (0, 2))
    return next(filter(None, (element_type(value) for value in values if value is not None)), None)


def _range_text(node: ir.Node, dtype: ir.DataType | None) -> str:
    scale, zero = _numbers(node, 1), _numbers(node, 2)
    is_known = dtype is not None and (dtype.is_integer() or dtype.is_floating_point())
    if (
        dtype is None
        or not is_known
        or not scale.any()
        or not zero.size
        or (zero.size > 1 and zero.shape != scale.shape)
    ):
        return ""
    ends = [(float(end) - zero) * scale for end in (dtype.min, dtype.max)]
    text = f"{np.min(ends):.3g} to {np.max(ends):.3g}".replace("-", "−").replace("e−", "e-")
    return text if scale.size == 1 else f"{scale.size:,} ranges within {text}"


def _tuck_constants(graph: ir.Graph, holders: dict[str, str], marked: Collection[str]) -> None:
    """A scale or a weight may have a node of its own."""
    for node in reversed(graph) if holders else ():
        if len(node.outputs) == 1 and node.name not in marked and _constant(node.outputs[0]) is not None:
            readers = [name_of(each) for each in node.outputs[0].consumers()]
            if _is_read_within(node.outputs[0], graph) and all(each in holders for each in readers) and is_drawn(node):
                holders[name_of(node)] = holders[readers[0]]
