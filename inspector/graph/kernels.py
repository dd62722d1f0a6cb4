"""Evaluate one ONNX node on constants.

The ops of shape arithmetic are written out, because they must also run on object arrays that hold symbols.
Everything else goes to ONNX's reference evaluator.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.nodes import attribute, name_of

Arguments = Sequence[Any]
Kernel = Callable[[ir.Node, Arguments], Any]


def _ints(node: ir.Node, arguments: Arguments, name: str, index: int) -> list[int] | None:
    given = arguments[index] if index < len(arguments) else None
    found = attribute(node, name) if given is None else np.ravel(given)
    return None if found is None else [int(item) for item in found]


def _reshape(node: ir.Node, arguments: Arguments) -> np.ndarray:
    data, target = arguments
    copies_zeros = not attribute(node, "allowzero", 0)
    return data.reshape([data.shape[i] if size == 0 and copies_zeros else size for i, size in enumerate(target)])


def _squeeze(node: ir.Node, arguments: Arguments) -> np.ndarray:
    axes = _ints(node, arguments, "axes", 1)
    return np.squeeze(arguments[0], tuple(axes) if axes else None)


def _slice(node: ir.Node, arguments: Arguments) -> np.ndarray:
    data = arguments[0]
    starts, ends = _ints(node, arguments, "starts", 1) or [], _ints(node, arguments, "ends", 2) or []
    axes = _ints(node, arguments, "axes", 3) or range(len(starts))
    steps = _ints(node, arguments, "steps", 4) or [1] * len(starts)
    index = [slice(None)] * data.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards, ONNX clamps a start before the first element to it, where Python gives nothing.
        index[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(index)]


def _split(node: ir.Node, arguments: Arguments) -> list[np.ndarray]:
    data, axis, count = arguments[0], attribute(node, "axis", 0), len(node.outputs)
    sizes = _ints(node, arguments, "split", 1) or [-(-data.shape[axis] // count)] * count
    return np.split(data, np.cumsum(sizes[:-1], dtype=int), axis)


def _divide(node: ir.Node, arguments: Arguments) -> np.ndarray:
    a, b = arguments
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _plain(function: Callable[..., Any]) -> Kernel:
    return lambda node, arguments: function(*arguments)


REARRANGING: dict[str, Kernel] = {
    "Identity": lambda node, arguments: arguments[0],
    "Reshape": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node, arguments: np.expand_dims(arguments[0], _ints(node, arguments, "axes", 1) or ()),
    "Transpose": lambda node, arguments: np.transpose(arguments[0], attribute(node, "perm")),
    "Concat": lambda node, arguments: np.concatenate(arguments, attribute(node, "axis")),
    "Gather": lambda node, arguments: np.take(arguments[0], arguments[1].astype(int), attribute(node, "axis", 0)),
    "Slice": _slice,
    "Split": _split,
}

ARITHMETIC: dict[str, Kernel] = {
    "Add": _plain(np.add),
    "Sub": _plain(np.subtract),
    "Mul": _plain(np.multiply),
    "Div": _divide,
    "Neg": _plain(np.negative),
    "Max": lambda node, arguments: np.maximum.reduce(np.broadcast_arrays(*arguments)),
    "Sqrt": _plain(np.sqrt),
    "Reciprocal": _plain(np.reciprocal),
    "Equal": _plain(np.equal),
    "Where": _plain(np.where),
}

_PLAIN_TYPES = "biuf"


def evaluate(node: ir.Node, arguments: Arguments, opset: int) -> list[np.ndarray]:
    kernel = REARRANGING.get(node.op_type) or ARITHMETIC.get(node.op_type)
    with np.errstate(all="ignore"):
        if kernel:
            result = kernel(node, arguments)
        elif node.op_type == "Cast" and (target := _plain_cast_target(node, arguments[0])):
            result = arguments[0].astype(target)
        else:
            result = _by_reference(node, arguments, opset)
    return [np.asarray(item) for item in (result if isinstance(result, list) else [result])]


def _plain_cast_target(node: ir.Node, data: np.ndarray) -> np.dtype | None:
    target = ir.DataType(attribute(node, "to")).numpy()
    return target if target.kind in _PLAIN_TYPES and data.dtype.kind in _PLAIN_TYPES else None


def _by_reference(node: ir.Node, arguments: Arguments, opset: int) -> list[np.ndarray]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and most models never need it

    if opset < 13 and node.op_type in ("Softmax", "LogSoftmax", "Hardmax"):
        raise NotImplementedError("the reference evaluator knows only the later meaning of `axis`")
    feeds = {name_of(value): array for value, array in zip(node.inputs, arguments, strict=True) if value is not None}
    results = ReferenceEvaluator(ir.serde.serialize_node(node), opsets={"": opset}).run(None, feeds)
    if not all(isinstance(result, np.ndarray | np.generic) for result in results):
        raise NotImplementedError("not a tensor")
    return list(results)  # type: ignore[arg-type]
