"""Ops that make a tensor from a shape or from indices."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import one_to_one, rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.lowering.context import Lowering

one_to_one("Range")


@rule("Fill", "Expand")
def fill(b: Lowering) -> ir.Value:
    return b.op("Expand", b.inputs[1], b.as_vector(b.inputs[0]))


@rule("ZerosLike OnesLike", "Shape, Expand")
def filled_like(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    return b.op("Expand", b.like(x, b.source.op_type == "OnesLike"), b.op("Shape", x))


@rule("OneHot", "Range, Equal, Where")
def one_hot(b: Lowering) -> ir.Value:
    # ONNX's OneHot wraps a negative index around, where TensorFlow gives a row of `off`.
    indices, depth, on, off = b.inputs
    axis = b.attr("axis", -1)
    classes = b.op("Range", 0, b.int64(depth), 1)
    if axis != -1 and (trailing := b.rank(indices) - axis):
        classes = b.op("Unsqueeze", classes, axes=list(range(1, trailing + 1)))
    is_hot = b.op("Equal", b.op("Unsqueeze", b.int64(indices), axes=[axis]), classes)
    if on.dtype == ir.DataType.BOOL:
        return b.op("Or", b.op("And", is_hot, on), b.op("And", b.op("Not", is_hot), off))
    return b.op("Where", is_hot, on, off)


@rule("RandomUniform RandomStandardNormal", "RandomUniformLike or RandomNormalLike")
def random(b: Lowering) -> ir.Value:
    op = "RandomUniformLike" if b.source.op_type == "RandomUniform" else "RandomNormalLike"
    return b.cast(b.op(op, b.op("ConstantOfShape", b.as_vector(b.inputs[0]))), dtype_named(b.attr("dtype")))
