"""Arithmetic of several operands, within what MACE's Eltwise can broadcast."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.format import Eltwise
from inspector.backends.mace.target.builder import CHANNEL, Frame, NetBuilder, framed, order_in, shape_of
from inspector.backends.mace.target.net import Shape, Tensor, View
from inspector.backends.mace.target.registry import rule
from inspector.backends.mace.target.unary import any_image
from inspector.errors import Refused
from inspector.graph.nodes import present_inputs, shape_text
from inspector.graph.permutations import inverse, permute

_BINARY = {"Add": "SUM", "Sum": "SUM", "Mean": "SUM", "Mul": "PROD"}

Operand = Tensor | np.ndarray


@rule("Add Sub Mul Div Pow Min Max Sum Mean")
def arithmetic(b: NetBuilder, node: ir.Node) -> View:
    shape, values = shape_of(node.outputs[0]), present_inputs(node)
    kind = Eltwise[_BINARY.get(node.op_type, node.op_type.upper())]
    computed = [value for value in values if not b.constants.is_constant(value)]
    lead = max(computed, key=lambda value: math.prod(shape_of(value)))
    if math.prod(shape_of(lead)) != math.prod(shape):
        raise Refused(f"MACE cannot broadcast {lead.name} up to {shape_text(shape)}")
    if len(values) == 2 and len(computed) == 1:
        index = values.index(lead)
        if (number := b.constants.scalar(values[1 - index])) is not None and node.op_type != "Mean":
            x, perm = any_image(b, lead)
            return View(_with_scalar(b, kind, x, number, is_left=bool(index)), perm)
    extra = len(shape) - len(shape_of(lead))
    frame = tuple(axis if axis is None else axis + extra for axis in b.frame(lead))
    result, *others = (_operand(b, value, frame, len(shape)) for value in values)
    for other in others:
        result = _combined(b, kind, result, other, framed(shape, frame))
    assert isinstance(result, Tensor)
    if node.op_type == "Mean":
        result = _with_scalar(b, Eltwise.DIV, result, len(values))
    return View(result, order_in(frame))


def _operand(b: NetBuilder, value: ir.Value, frame: Frame, rank: int) -> Operand:
    if not b.constants.is_constant(value):
        return b.image(value, frame, (1,) * (rank - len(shape_of(value))) + shape_of(value))
    array, order = b.constant(value, "operand").astype(np.float32, copy=False), order_in(frame)
    sizes = framed((1,) * (rank - array.ndim) + array.shape, frame)
    return array.reshape(permute(sizes, order)).transpose(inverse(order))


def _with_scalar(b: NetBuilder, kind: Eltwise, x: Tensor, number: float, is_left: bool = False) -> Tensor:
    return b.op("Eltwise", [x], x.shape, type=kind, scalar_input=float(number), scalar_input_index=int(not is_left))


def _combined(b: NetBuilder, kind: Eltwise, left: Operand, right: Operand, shape: Shape) -> Tensor:
    """The first operand must be a computed tensor of the result's shape, so the two may have to swap."""
    if not isinstance(left, Tensor) or left.shape != shape:
        left, right = right, left
        if not isinstance(left, Tensor) or left.shape != shape or kind == Eltwise.POW:
            raise Refused("MACE needs its first operand to be computed, and to have the result's shape")
        if kind == Eltwise.SUB:
            kind, left = Eltwise.SUM, _with_scalar(b, Eltwise.PROD, left, -1)
        elif kind == Eltwise.DIV:
            kind, left = Eltwise.PROD, _with_scalar(b, Eltwise.DIV, left, 1, is_left=True)
    if isinstance(right, Tensor):
        right = right if _broadcasts(b, right.shape, shape) else _stretched(b, right, shape)
        return b.op("Eltwise", [left, right], shape, type=kind)
    array = right if _broadcasts(b, right.shape, shape) else np.broadcast_to(right, shape)
    is_vector = array.shape == (1, 1, 1, shape[CHANNEL])
    return b.op("Eltwise", [left, b.weight(array.ravel() if is_vector else array, "operand")], shape, type=kind)


def _broadcasts(b: NetBuilder, operand: Shape, shape: Shape) -> bool:
    batch, height, width, channels = shape
    by_pixel = [(batch, height, width, 1)] if batch * height * width > 1 else []  # else it is taken for a vector
    return not b.net.is_gpu or operand in (shape, (1, 1, 1, channels), (batch, 1, 1, channels), *by_pixel)


def _stretched(b: NetBuilder, operand: Tensor, shape: Shape) -> Tensor:
    """Resizing repeats it along the height and the width, and Concat along the batch."""
    if math.prod(shape[:CHANNEL]) == 1:  # one number for one pixel's channels: a row of it is reshaped into them
        row = b.op("ResizeNearestNeighbor", [operand], (1, 1, shape[CHANNEL], 1), size=(1, shape[CHANNEL]))
        return b.reshaped(row, shape)
    if operand.shape[1:3] != shape[1:3]:
        wider = (operand.shape[0], *shape[1:3], operand.shape[CHANNEL])
        operand = b.op("ResizeNearestNeighbor", [operand], wider, size=shape[1:3])
    if operand.shape[0] != shape[0]:
        operand = b.op("Concat", [operand] * shape[0], (shape[0], *operand.shape[1:]), axis=0)
    return operand
