"""Read-only questions about nodes and values.

A node's name is unique in its model and is its id across steps. So is a value's name.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

Dim = int | str
"""A size, or a symbol. Two dimensions with the same symbol are equal on every run."""

Dims = tuple[Dim, ...]

_GRAPH, _GRAPHS = ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS


def name_of(item: ir.Node | ir.Value) -> str:
    return item.name or ""


def graph_of(node: ir.Node) -> ir.Graph:
    assert node.graph is not None, f"{node.name} is in no graph"
    return node.graph


def is_op(node: ir.Node, *op_types: str, domain: str = "") -> bool:
    return node.op_type in op_types and node.domain == domain


def produced_by(value: ir.Value | None, *op_types: str, domain: str = "") -> ir.Node | None:
    """The value's producer, if it is one of these ops."""
    node = value.producer() if value is not None else None
    return node if node is not None and is_op(node, *op_types, domain=domain) else None


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    found = node.attributes.get(name)
    return default if found is None else found.value


def optional_input(node: ir.Node, index: int) -> ir.Value | None:
    inputs = node.inputs
    return inputs[index] if index < len(inputs) else None


def input_of(node: ir.Node, index: int = 0) -> ir.Value:
    value = optional_input(node, index)
    if value is None:
        raise ValueError(f"{node.name} ({node.op_type}) lacks input {index}")
    return value


def present_inputs(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.inputs if value is not None]


def data_operands(node: ir.Node) -> Sequence[ir.Value | None]:
    """Without the last inputs that the reader has counted as "controls", which only order the nodes."""
    return node.inputs[: len(node.inputs) - node.meta.get("controls", 0)]


def input_roles(node: ir.Node) -> tuple[str, ...]:
    """What a source op's inputs are for, where its reader has said so."""
    return node.meta.get("input_roles", ())


def set_input_roles(node: ir.Node, roles: Iterable[str]) -> None:
    node.meta["input_roles"] = tuple(roles)


def is_read(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def only_reader(value: ir.Value) -> ir.Node | None:
    """The node that alone reads a value, once and from the same graph. None if anything else can see it."""
    uses = list(value.uses())
    if len(uses) != 1 or value.is_graph_output() or uses[0].node.graph is not value.graph:
        return None
    return uses[0].node


def why_shared(value: ir.Value, reader: ir.Node) -> str | None:
    """Why `reader` cannot be merged into the producer of `value`, in words for the user."""
    if only_reader(value) is reader:
        return None
    label = name_of(value.producer() or value)
    if value.is_graph_output():
        return f"{label} is also a graph output"
    others = [node for node in value.consumers() if node is not reader]
    return f"{label} has a second reader, {others[0].name}" if others else f"{label} is read twice or from a subgraph"


def subgraphs(node: ir.Node) -> list[ir.Graph]:
    graphs = []
    for attr in node.attributes.data.values():  # every walk of a graph comes by here, and the dict is quicker
        if attr.type is _GRAPH and attr.value is not None:
            graphs.append(attr.value)
        elif attr.type is _GRAPHS and attr.value is not None:
            graphs.extend(attr.value)
    return graphs


def all_nodes(nodes: Iterable[ir.Node]) -> Iterator[ir.Node]:
    """These nodes in order, each followed by the nodes of its subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph)


def all_graphs(graph: ir.Graph) -> list[ir.Graph]:
    return [graph, *(inner for node in all_nodes(graph) for inner in subgraphs(node))]


def graphs_of(model: ir.Model) -> list[ir.Graph]:
    """Those of its functions too."""
    return [
        each for top in (model.graph, *(each.graph for each in model.functions.values())) for each in all_graphs(top)
    ]


def dependencies(node: ir.Node) -> list[ir.Value]:
    """What a node reads: its inputs, and the outer values that its subgraphs capture."""
    values = present_inputs(node)
    for graph in subgraphs(node):
        values += [value for inner in graph for value in dependencies(inner) if value.graph is not graph]
    return values


def upstream(values: Iterable[ir.Value]) -> set[ir.Node]:
    """Every node that these values are computed from."""
    found: set[ir.Node] = set()
    pending = list(values)
    while pending:
        node = pending.pop().producer()
        if node is not None and node not in found:
            found.add(node)
            pending += dependencies(node)
    return found


def onward_from(start: ir.Value) -> Iterator[ir.Value]:
    """A tensor and those that are computed from it, the nearest first."""
    seen = {start}
    for value in (pending := [start]):
        yield value
        later = [each for node in value.consumers() for each in node.outputs if each not in seen]
        seen.update(later)
        pending += later


def dims(value: ir.Value) -> Dims | None:
    shape = value.shape
    if shape is None:
        return None
    return tuple(dim if isinstance(dim, int) else dim.value or "?" for dim in shape.dims)


def static_shape(value: ir.Value) -> tuple[int, ...] | None:
    shape = dims(value)
    sizes = tuple(size for size in shape or () if isinstance(size, int))
    return sizes if sizes == shape else None


def rank(value: ir.Value) -> int | None:
    return None if value.shape is None else len(value.shape)


def static_size(shape: Iterable[Dim] | None) -> int | None:
    """The number of elements, if every dimension is known."""
    if shape is None:
        return None
    sizes = list(shape)
    known = [size for size in sizes if isinstance(size, int)]
    return math.prod(known) if len(known) == len(sizes) else None


def element_type(value: ir.Value) -> ir.DataType | None:
    """The dtype of a tensor. None when unknown, and for sequences and optionals."""
    return value.type.dtype if isinstance(value.type, ir.TensorType) and value.type.dtype else None


def numpy_type(value: ir.Value) -> np.dtype | None:
    dtype = element_type(value)
    return None if dtype is None else dtype.numpy()


def is_float(value: ir.Value) -> bool:
    dtype = element_type(value)
    return dtype is not None and dtype.is_floating_point()


def shape_text(shape: Iterable[Dim] | None) -> str:
    if shape is None:
        return "any shape"
    return "×".join("?" if isinstance(d, str) and (d[0] == "?" or len(d) > 8) else str(d) for d in shape) or "scalar"


def type_text(value: ir.Value) -> str:
    dtype = numpy_type(value)
    if dtype is None:
        return "unknown type" if value.type is None else str(value.type)
    return "string" if dtype.kind == "O" else dtype.name
