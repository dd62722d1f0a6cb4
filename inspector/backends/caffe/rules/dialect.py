"""The decorators that register a Caffe rule, and how a rule reads a layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.caffe.kinds import KINDS
from inspector.errors import Refused
from inspector.graph.nodes import Dim, attribute, dims, input_roles, name_of, present_inputs, rank, shape_text
from inspector.graph.shapes import set_shape
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Dialect

DOMAIN = "caffe"
BOTTOM = "bottom"


class Misfit(Refused):
    """A layer's weights are not those of this network."""


def _bottoms(node: ir.Node) -> list[ir.Value]:
    if problem := node.meta.get("problem"):
        raise Refused(problem)
    return present_inputs(node)[: input_roles(node).count(BOTTOM)]


def _is_identity(node: ir.Node) -> bool:
    return node.op_type == "Split" or (node.op_type == "Dropout" and bool(attribute(node, "scale_train", True)))


DIALECT = Dialect(
    DOMAIN, "Caffe", KINDS, _bottoms, _is_identity, {"Python": "it calls Python code, which is not in the file"}
)
rule = DIALECT.rule
one_to_one = DIALECT.one_to_one


def is_set(b: Lowering, name: str) -> bool:
    return name in b.source.attributes


def listed(b: Lowering, name: str) -> list[Any]:
    """A repeated field."""
    value = attribute(b.source, name, ())
    return list(value) if isinstance(value, list | tuple) else [value]


def choice(b: Lowering, name: str, default: str, *others: str) -> str:
    value = b.attr(name, default)
    if value not in (default, *others):
        raise Refused(f"its {name} {value} is not supported")
    return value


def axis_of(b: Lowering, name: str = "axis", default: int = 1) -> int:
    """Counted from the front."""
    axis = b.attr(name, default)
    known = b.rank(b.inputs[0]) if axis < 0 else rank(b.inputs[0])
    if known is not None and not -known <= axis < known:
        raise Refused(f"its {name} is {axis}, and its input has {known} axes")
    return axis % known if known else axis


def image_of(b: Lowering, index: int = 0, axes: int = 4) -> ir.Value:
    """A bottom whose rank the layer dictates, which is news after a layer that we do not know."""
    value = b.inputs[index]
    if rank(value) is None:
        set_shape(value, [None] * axes)
    if rank(value) != axes:
        raise Refused(f"it needs {axes} axes, and {value.name} has {rank(value)}")
    return value


def channels_of(value: ir.Value) -> int | None:
    shape = dims(value)
    return shape[1] if shape and len(shape) > 1 and isinstance(shape[1], int) else None


def blobs(b: Lowering, *shapes: Sequence[Dim | None]) -> list[ir.Value]:
    """The layer's weights, which must have these shapes as far as they are known."""
    stored = present_inputs(b.source)[len(b.inputs) :]
    if b.source.meta.get("is_outline"):
        return [_stand_in(b, shape) for shape in shapes]
    if len(stored) < len(shapes):
        raise Misfit(
            f"it needs {len(shapes)} blob{'s' * (len(shapes) > 1)} of weights, and has {len(stored) or 'none'}"
        )
    if len(stored) > len(shapes):
        raise Refused(f"it has {len(stored)} blobs of weights, and its settings account for {len(shapes)}")
    return [_fitted(b, value, shape) for value, shape in zip(stored, shapes, strict=True)]


def _fitted(b: Lowering, value: ir.Value, wanted: Sequence[Dim | None]) -> ir.Value:
    stored = b.static_shape(value, "weights")
    padded = [1] * len(wanted) + stored  # old files add leading ones
    extra, shape = padded[: len(stored)], padded[len(stored) :]
    if set(extra) - {1} or any(isinstance(size, int) and size != got for size, got in zip(wanted, shape, strict=True)):
        needed = shape_text(size if isinstance(size, int) else "?" for size in wanted)
        raise Misfit(f"{value.name} is {shape_text(stored)}, and the network needs {needed}")
    return reshaped(b, value, shape)


def _stand_in(b: Lowering, shape: Sequence[Dim | None]) -> ir.Value:
    """Enough to work out the shapes of a net that has no weights. It takes no memory."""
    sizes = [size if isinstance(size, int) else 1 for size in shape]
    return b.weight(np.broadcast_to(np.float32(1), sizes), f"{b.source.name}/missing")


def reshaped(b: Lowering, value: ir.Value, shape: Sequence[int]) -> ir.Value:
    array = b.constants.get(value)
    assert array is not None
    return value if array.shape == tuple(shape) else b.weight(array.reshape(shape), name_of(value))


def lined_up(b: Lowering, operand: ir.Value, axis: int) -> ir.Value:
    """Caffe lines an operand up with the first bottom from `axis` on, and ONNX from the last axis back."""
    x, end = b.inputs[0], axis + b.rank(operand)
    if not b.rank(operand):
        return operand
    if rank(x) is None:
        ones = b.op("Min", b.op("Shape", x, start=end), [1])
        return b.op("Reshape", operand, b.op("Concat", b.op("Shape", operand), ones, axis=0))
    trailing = b.rank(x) - end
    if trailing < 0:
        raise Refused(f"{operand.name} has too many axes to line up from axis {axis}")
    if operand.const_value is not None:
        return reshaped(b, operand, b.static_shape(operand, "weights") + [1] * trailing)
    return b.op("Unsqueeze", operand, axes=range(b.rank(operand), b.rank(operand) + trailing)) if trailing else operand
