"""What any model must satisfy, whichever reader it came from."""

from collections.abc import Iterable
from typing import Any

import onnx_ir as ir

from inspector import limits
from inspector.errors import InspectorError
from inspector.graph.functions import called_functions
from inspector.graph.nodes import all_graphs, dims, subgraphs
from inspector.readers.source import Source


def check_sound(source: Source) -> None:
    model = source.model
    limits.check_node_count(_size_when_inlined(model, model.graph, 0, 0, {}))
    graphs = [
        each
        for top in (model.graph, *(function.graph for function in model.functions.values()))
        for each in all_graphs(top)
    ]
    for graph in graphs:
        _check_names(graph)
        check_shapes(graph)
    declared = sum(
        tensor.nbytes for graph in graphs for tensor in graph.initializers.tensors() if not tensor.dtype.is_string()
    )
    stored = sum(file.stat().st_size for file in set(source.all_files) if file.is_file())
    if declared > 4 * stored + limits.MAX_UNSTORED_BYTES:  # a Keras file may be compressed
        raise InspectorError(f"it declares {declared:,} bytes of weights in {stored:,} bytes of files.")


def check_shapes(graph: ir.Graph) -> None:
    for value in (*graph.inputs, *graph.initializers.values(), *(value for node in graph for value in node.outputs)):
        if value.shape is not None:
            limits.check_shape(value.name, dims(value) or ())


def _size_when_inlined(
    model: ir.Model, nodes: Iterable[ir.Node], nesting: int, depth: int, sizes: dict[Any, int]
) -> int:
    """A few small functions that call each other can stand for billions of nodes."""
    if nesting > limits.MAX_NESTING:
        raise InspectorError(f"its If and Loop bodies nest more than {limits.MAX_NESTING} deep.")
    if depth > limits.MAX_CALL_DEPTH:
        raise InspectorError(f"its functions call themselves, or nest more than {limits.MAX_CALL_DEPTH} deep.")
    count = 0
    for node in nodes:
        count += 1 + sum(_size_when_inlined(model, body, nesting + 1, depth, sizes) for body in subgraphs(node))
        for key in called_functions(model, node) if model.functions else ():
            if key not in sizes:
                sizes[key] = _size_when_inlined(model, model.functions[key], nesting, depth + 1, sizes)
            count += sizes[key]
    return count


def _check_names(graph: ir.Graph) -> None:
    """Protobuf hands over text that is not UTF-8 as bytes."""
    names: list[object] = [graph.name, *graph.initializers, *(value.name for value in graph.inputs)]
    for node in graph:
        names += (node.name, node.op_type, node.domain, *node.attributes, *(value.name for value in node.outputs))
    if bad := next((name for name in names if isinstance(name, bytes)), None):
        raise InspectorError(f"the name {bad!r} in it is not UTF-8 text, so it is damaged.")
