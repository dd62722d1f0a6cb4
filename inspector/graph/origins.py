"""Where a tensor's numbers, and a node, came from in the source model."""

from dataclasses import dataclass, replace

import onnx_ir as ir

from inspector.graph.nodes import all_nodes, name_of
from inspector.graph.permutations import Perm, is_identity, permute

GRAPH_INPUT = -1


@dataclass(frozen=True)
class Origin:
    """The tensor holds output `index` of the source's `node`, transposed by `axes`."""

    node: str
    index: int
    axes: Perm | None = None
    is_unsure: bool = False
    """For a pair in another tool's conversion that rests on weak evidence."""

    def transposed(self, perm: Perm) -> "Origin":
        axes = permute(self.axes, perm) if self.axes else perm
        return replace(self, axes=None if is_identity(axes) else axes)


def origin_of(value: ir.Value) -> Origin | None:
    return value.meta.get("origin")


def set_origin(value: ir.Value, origin: Origin | None) -> None:
    value.meta["origin"] = origin


def transposed_origin(value: ir.Value, perm: Perm) -> Origin | None:
    origin = origin_of(value)
    return origin and origin.transposed(perm)


def sources_of(node: ir.Node) -> tuple[str, ...]:
    """The names of the source nodes that this node does the work of."""
    return node.meta.get("sources", ())


def add_sources(node: ir.Node, *others: ir.Node) -> None:
    names = (name for each in (node, *others) for name in sources_of(each))
    node.meta["sources"] = tuple(dict.fromkeys(names))


def mark_as_source(graph: ir.Graph) -> None:
    """Make every node and top-level tensor its own origin. An If or a Loop is one layer."""
    for value in graph.inputs:
        set_origin(value, Origin(name_of(value), GRAPH_INPUT))
    for node in all_nodes(graph):
        node.meta["sources"] = (name_of(node),)
        if node.graph is graph:
            for index, value in enumerate(node.outputs):
                set_origin(value, Origin(name_of(node), index))


def source_tensors(graph: ir.Graph) -> dict[tuple[str, int], ir.Value]:
    """The tensors of a source graph, keyed as origins refer to them."""
    values = [*graph.inputs, *(value for node in graph for value in node.outputs)]
    return {(origin.node, origin.index): value for value in values if (origin := origin_of(value))}
