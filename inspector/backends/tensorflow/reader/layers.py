"""Put the nodes of a traced Keras model into its layers."""

import functools
from collections.abc import Mapping, Sequence

import onnx_ir as ir

from inspector.graph.boundary import drop_nodes
from inspector.graph.modules import Module, inherit_modules, set_modules
from inspector.graph.nodes import is_read, name_of


def mark_layers(graph: ir.Graph, scopes: Mapping[str, Sequence[Sequence[str]]]) -> None:
    """`scopes` has the path and the class of each layer around a name scope. The innermost scope counts."""

    @functools.cache
    def around(scope: str) -> tuple[Module, ...]:
        if scope in scopes:
            return tuple(Module(path, kind, is_traced=True) for path, kind in scopes[scope])
        return around(scope.rpartition("/")[0]) if scope else ()

    # Tracing ties the reads of all variables to a NoOp, which has no use once they are frozen.
    drop_nodes(graph, [node for node in graph if node.op_type == "NoOp" and not any(map(is_read, node.outputs))])
    for node in graph:
        set_modules(node, around(name_of(node).removeprefix("Func/")))
        if node.op_type == "Identity":  # tracing puts one on each output
            inherit_modules(node, node.predecessors())
