"""Follow shape arithmetic whose inputs are only partly known.

A partial value is an object array. Each entry is a number, a dimension's symbol, or None when nothing is known.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph import kernels
from inspector.graph.nodes import Dim, attribute, dims, input_of, static_size

MAX_ENTRIES = 64
INDEX_TYPES = (ir.DataType.INT32, ir.DataType.INT64)
_ENTRYWISE = ("Add", "Sub", "Mul", "Div", "Neg", "Max", "Equal", "Where")
OPS = frozenset({*kernels.REARRANGING, *_ENTRYWISE, "Cast"})


def is_known(entry: Any) -> bool:
    return entry is not None and not isinstance(entry, str)


def multiple(dim: Dim, factor: int) -> Dim:
    """`dim` times `factor`. Equal multiples get equal symbols, so an upsampling factor can be recognised."""
    return dim * factor if isinstance(dim, int) or factor == 1 else f"?{factor}*{dim}"


def of_shape(node: ir.Node) -> np.ndarray | None:
    """The result of a Shape or Size node."""
    shape = dims(input_of(node))
    if shape is None:
        return None
    if node.op_type == "Size":
        return np.array(static_size(shape), object)
    entries = [None if dim == "?" else dim for dim in shape]
    return np.array(entries[attribute(node, "start", 0) : attribute(node, "end")], object)


def unknown(value: ir.Value) -> np.ndarray | None:
    """A stand-in for a short vector of indices that is computed at run time."""
    shape = dims(value)
    size = static_size(shape)
    if shape is None or size is None or size > MAX_ENTRIES or value.dtype not in INDEX_TYPES:
        return None
    return np.full([int(dim) for dim in shape], None, object)


def evaluate(node: ir.Node, arguments: list[Any]) -> list[np.ndarray] | None:
    if node.op_type == "Cast":
        return arguments if attribute(node, "to") in INDEX_TYPES else None
    if node.op_type in _ENTRYWISE:
        result = np.frompyfunc(lambda *entries: _entry(node, entries), len(arguments), 1)(*arguments)
    else:
        settings = [] if node.op_type == "Concat" else arguments[1:]
        if not all(is_known(entry) for array in settings if array is not None for entry in array.flat):
            return None
        result = kernels.REARRANGING[node.op_type](node, arguments)
    return [np.array(item, object) for item in (result if isinstance(result, list) else [result])]


def _entry(node: ir.Node, entries: tuple[Any, ...]) -> Any:
    if node.op_type == "Where":
        return entries[1 if entries[0] else 2] if is_known(entries[0]) else None
    if all(map(is_known, entries)):
        return kernels.ARITHMETIC[node.op_type](node, [np.asarray(entry) for entry in entries]).item()
    first, last = entries[0], entries[-1]
    if node.op_type == "Equal":
        if isinstance(first, str) and first == last:
            return True
        is_size_against_negative = isinstance(first, str) and is_known(last) and last < 0
        return False if is_size_against_negative else None
    neutral = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}.get(node.op_type, ...)
    if last == neutral:
        return first
    if node.op_type == "Mul" and isinstance(first, str) and is_known(last) and last > 0:
        return multiple(first, last)
    return None
