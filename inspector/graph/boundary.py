"""Where a graph starts and ends."""

import difflib
from collections.abc import Iterable, Sequence

import onnx_ir as ir

from inspector.errors import InspectorError
from inspector.graph.nodes import Dim, all_nodes, is_read, name_of, upstream

Declared = dict[str, Sequence[Dim | None]]


def declared_shapes(graph: ir.Graph) -> Declared:
    """The shapes that the file gives its inputs and outputs. An export repeats them; passes never rely on them."""
    return graph.meta.setdefault("declared", {})


def forget_declared_shapes(graph: ir.Graph, values: Iterable[ir.Value] | None = None) -> None:
    """By default, all of them. Clones share the old dictionary, so this makes a new one."""
    declared = declared_shapes(graph)
    names = declared if values is None else set(map(name_of, values))
    graph.meta["declared"] = {name: shape for name, shape in declared.items() if name not in names}


def tensors_by_name(graph: ir.Graph) -> dict[str, ir.Value]:
    values = [*graph.initializers.values(), *graph.inputs, *(value for node in graph for value in node.outputs)]
    return {name_of(value): value for value in values if value.name}


def find_tensor(tensors: dict[str, ir.Value], name: str) -> ir.Value:
    """A TensorFlow node's name stands for its first output."""
    found = tensors.get(name) or tensors.get(f"{name}:0")
    if found is None:
        similar = difflib.get_close_matches(name, tensors, n=3)
        hint = f" Did you mean {' or '.join(similar)}?" if similar else ""
        raise InspectorError(f"there is no tensor named {name}.{hint}")
    return found


def start_at(graph: ir.Graph, value: ir.Value) -> ir.Value:
    """Make a tensor a graph input, and return that input."""
    if value.is_graph_input():
        return value
    name = name_of(value)
    if value.is_initializer():
        del graph.initializers[name]
    else:
        value.name = f"{name} (cut off)"
    new = ir.Value(name=name, type=value.type, shape=value.shape)
    value.replace_all_uses_with(new, replace_graph_outputs=True)
    graph.inputs.append(new)
    return new


def drop_nodes(graph: ir.Graph, nodes: Sequence[ir.Node]) -> None:
    for node in all_nodes(nodes):
        node.resize_inputs(0)
    graph.remove(nodes)


def drop_unreachable(graph: ir.Graph) -> None:
    """Remove the nodes and weights that no output needs."""
    live = upstream(graph.outputs)
    drop_nodes(graph, [node for node in graph if node not in live])
    for name in [name for name, value in graph.initializers.items() if not is_read(value)]:
        del graph.initializers[name]
