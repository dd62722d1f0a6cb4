"""What the passes share that know an op by what its nodes compute, and not by their order."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from typing import TypeVar

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import element_type, name_of, present_inputs, rank
from inspector.graph.origins import add_sources

T = TypeVar("T")
_MOST_VALUES = 48


def spread(root: ir.Value, start: T, step: Callable[[ir.Node, Mapping[ir.Value, T]], Sequence[T]]) -> dict[ir.Value, T]:
    """What each tensor after `root` is in terms of it, for as far as `step` can tell a node's results."""
    known, pending = {root: start}, [root]
    for value in pending:
        for node in value.consumers() if len(known) < _MOST_VALUES else ():
            if not node.domain and node.graph is root.graph and node.outputs[0] not in known:
                results = dict(zip(node.outputs, step(node, known), strict=False))
                known |= results
                pending += results
    return known


def ancestors(node: ir.Node, constants: Constants, ops: Container[str], most: int) -> list[ir.Value]:
    """The tensors that lead to a node through these ops, the nearest first."""
    found = [value for value in present_inputs(node) if not constants.is_constant(value)]
    for value in found:
        maker = value.producer()
        if len(found) < most and maker is not None and not maker.domain and maker.op_type in ops:
            found += [each for each in present_inputs(maker) if each not in found and not constants.is_constant(each)]
    return found


def nodes_from(root: ir.Value, end: ir.Value, known: Collection[ir.Value]) -> list[ir.Node]:
    """Those that `spread` went through to reach `end`, the last first."""
    needed, nodes = {end}, dict[ir.Node, None]()
    for value in reversed(list(known)):
        if value in needed and value is not root and (node := value.producer()) is not None:
            nodes[node] = None
            needed.update(present_inputs(node))
    return list(nodes)


def why_seen_inside(nodes: Sequence[ir.Node], but_by: Collection[ir.Node] = ()) -> str | None:
    """Why nodes cannot become one, whose result is that of the first."""
    return next(_outside_readers(nodes, {*nodes, *but_by}), None)


def _outside_readers(nodes: Sequence[ir.Node], inside: Collection[ir.Node]) -> Iterator[str]:
    for node in nodes[1:]:
        for value in node.outputs:
            if value.is_graph_output():
                yield f"{node.name} is also a graph output"
            yield from (
                f"{node.name} is also read by {name_of(each)}" for each in value.consumers() if each not in inside
            )


def why_not_float32(value: ir.Value) -> str | None:
    dtype = element_type(value)
    if dtype == ir.DataType.FLOAT:
        return None
    return f"it works in {dtype.numpy().name if dtype else 'an unknown type'}, where one op would round otherwise"


def number(constants: Constants, value: ir.Value | None, beside: ir.Value) -> float | None:
    """A constant of one element that adds no axis to the tensor beside it."""
    found = constants.scalar(value)
    if value is None or not isinstance(found, int | float) or (rank(value) or 0) > (rank(beside) or 0):
        return None
    return float(found)


def take_place(builder: Builder, fused: ir.Node, result: ir.Value, nodes: Sequence[ir.Node], what: str) -> None:
    """`result` stands in for that of the first of the nodes, and `fused` gets its name."""
    add_sources(fused, *reversed(nodes))
    fused.meta["recognised"] = what
    builder.editor.stand_in(nodes[0].outputs[0], result)
    builder.take_identity(fused, nodes[0])


def recognised_as(node: ir.Node) -> str | None:
    """In words, for a node that one of these passes made."""
    return node.meta.get("recognised")
