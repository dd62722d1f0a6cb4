"""Where a tensor's numbers, and a node, came from in the source model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.modules import inherit_modules
from inspector.graph.nodes import all_nodes, name_of
from inspector.graph.permutations import Perm, is_identity, permute


@dataclass(frozen=True)
class Origin:
    """A claim that a tensor holds the numbers of the source's `tensor`, transposed by `axes`."""

    tensor: str
    axes: Perm | None = None
    shape: tuple[int, ...] | None = None
    """What they are then reshaped to, in a conversion that keeps them in another rank."""
    is_unsure: bool = False
    """For a claim about another tool's conversion that rests on weak evidence."""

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
    inherit_modules(node, others)


def mark_as_source(graph: ir.Graph) -> None:
    """Make every node and top-level tensor its own origin. An If or a Loop is one layer."""
    for value in graph.inputs:
        set_origin(value, Origin(name_of(value)))
    for node in all_nodes(graph):
        node.meta["sources"] = (name_of(node),)
        if node.graph is graph:
            for value in node.outputs:
                set_origin(value, Origin(name_of(value)))


class Ends(NamedTuple):
    """The origins of a graph's inputs and outputs, by their names."""

    inputs: dict[str, Origin]
    outputs: dict[str, Origin]


def set_edited_ends(graph: ir.Graph, ends: Ends) -> None:
    """The user chose these, so the source's other outputs are no longer wanted."""
    graph.meta["edited_ends"] = ends


def edited_ends(graph: ir.Graph) -> Ends | None:
    return graph.meta.get("edited_ends")


def ends_of(graph: ir.Graph) -> Ends:
    """Of one of our own steps. The passes keep the source's names and layouts."""
    if edited := edited_ends(graph):
        return Ends(*map(dict, edited))
    return Ends(*({name: Origin(name) for name in map(name_of, side)} for side in (graph.inputs, graph.outputs)))
