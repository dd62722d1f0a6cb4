"""What any model must satisfy, whichever reader it came from."""

from collections.abc import Iterable
from typing import Any

import onnx_ir as ir

from inspector import limits
from inspector.backends.base import ModelFile
from inspector.errors import InspectorError
from inspector.graph.functions import called_functions
from inspector.graph.nodes import dims, graphs_of, subgraphs


def check_sound(source: ModelFile) -> None:
    model = source.model
    limits.check_node_count(_size_when_inlined(model, model.graph, 0, 0, {}))
    graphs = graphs_of(model)
    for graph in graphs:
        check_shapes(graph)
    declared = sum(
        tensor.nbytes for graph in graphs for tensor in graph.initializers.tensors() if not tensor.dtype.is_string()
    )
    stored = sum(file.stat().st_size for file in set(source.all_files) if file.is_file())
    if declared > 8 * stored + limits.MAX_UNSTORED_BYTES:  # weights of 4 bits may have become float32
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
