"""The nodes of one layer with their feeders and readers, placed in rows."""

from collections.abc import Container, Iterable
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.excerpts import nodes_between
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import dependencies, name_of, shape_text

_MOST_IN_LAYER, _MOST_AROUND = 6, 2
_SIMPLE = (ir.AttributeType.INT, ir.AttributeType.INTS, ir.AttributeType.FLOAT, ir.AttributeType.STRING)


class Neighbour(NamedTuple):
    op: str
    name: str
    details: str
    is_in_layer: bool
    row: int


class Neighbourhood(NamedTuple):
    """The nodes around a fault, as the report draws them."""

    nodes: tuple[Neighbour, ...]
    edges: tuple[tuple[int, int], ...]
    left_out: int
    """How many of the layer's nodes, feeders and readers are not drawn."""


def neighbourhood_of(value: ir.Value, paired: Iterable[ir.Value], varying: Container[ir.Value]) -> Neighbourhood:
    """The layer reaches up from `value` to the tensors that are `paired`. What is not `varying` is a weight."""
    value, cuts = _once_rounded(value), set(map(_once_rounded, paired))
    whole = [node for node in nodes_between([value], cuts) if any(each in varying for each in node.outputs)]
    layer: list[ir.Node | ir.Value] = [*whole[-_MOST_IN_LAYER:]] or [_maker(value)]
    read = (each for node in whole[-_MOST_IN_LAYER:] for each in dependencies(node) if each in varying)
    feeders = [each for each in dict.fromkeys(map(_maker, read)) if each not in layer]
    readers = list(dict.fromkeys(value.consumers()))
    drawn = [*feeders[:_MOST_AROUND], *layer, *readers[:_MOST_AROUND]]
    nodes, edges = list[Neighbour](), list[tuple[int, int]]()
    for place, each in enumerate(drawn):
        makers = dict.fromkeys(map(_maker, dependencies(each))) if isinstance(each, ir.Node) else {}
        above = [drawn.index(maker) for maker in makers if maker in drawn[:place]]
        edges += [(start, place) for start in above]
        row = max((nodes[start].row + 1 for start in above), default=0)
        while sum(node.row == row for node in nodes) >= _MOST_AROUND:
            row += 1
        op, details = (each.op_type, _details(each)) if isinstance(each, ir.Node) else ("Input", "")
        nodes.append(Neighbour(op, name_of(each), details, each in layer, row))
    return Neighbourhood(tuple(nodes), tuple(edges), len({*whole, *layer, *feeders, *readers}) - len(drawn))


def _once_rounded(value: ir.Value) -> ir.Value:
    """A quantiser and its dequantiser belong to the layer whose result they round."""
    while len(readers := value.consumers()) == 1 and kind_of(readers[0]) & (Kind.QUANTISE | Kind.DEQUANTISE):
        value = readers[0].outputs[0]
    return value


def _maker(value: ir.Value) -> ir.Node | ir.Value:
    return value.producer() or value


def _details(node: ir.Node) -> str:
    weights = [each.const_value for each in node.inputs if each is not None and each.const_value is not None]
    settings = (
        f"{name} {attr.value:.4g}" if isinstance(attr.value, float) else f"{name} {_compact(attr.value)}"
        for name, attr in node.attributes.items()
        if attr.type in _SIMPLE
    )
    return " · ".join([*map(_weight_text, weights[:1]), *settings])


def _weight_text(tensor: ir.TensorProtocol) -> str:
    if tensor.size == 1 and tensor.dtype.is_floating_point() and not isinstance(tensor, ir.ExternalTensor):
        return f"{float(tensor.numpy().item()):.4g}"
    return f"[{shape_text(tensor.shape.numpy())}]"


def _compact(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
