"""Ops that measure, reshape, join and split tensors."""

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.lowering.context import Lowering


@rule("Shape ShapeN Size", "Shape or Size, Cast")
def measure(b: Lowering) -> list[ir.Value]:
    op, dtype = b.source.op_type.removesuffix("N"), dtype_named(b.attr("out_type", "int32"))
    return [b.cast(b.op(op, value), dtype) for value in b.inputs]


@rule("Rank", "Shape, Size")
def rank(b: Lowering) -> ir.Value:
    return b.cast(b.op("Size", b.op("Shape", b.inputs[0])), ir.DataType.INT32)


@rule("Reshape", "Reshape")
def reshape(b: Lowering) -> ir.Value:
    x, shape = b.inputs
    known = b.constants.ints(shape)
    # To TensorFlow a 0 is a size; ONNX would copy the input's.
    return b.op("Reshape", x, b.as_vector(shape), allowzero=1 if known is None or 0 in known else None)


@rule("Squeeze", "Squeeze")
def squeeze(b: Lowering) -> ir.Value:
    return b.op("Squeeze", b.inputs[0], axes=list(b.attr("squeeze_dims", ())) or None)


@rule("ExpandDims", "Unsqueeze")
def expand_dims(b: Lowering) -> ir.Value:
    return b.op("Unsqueeze", b.inputs[0], b.as_vector(b.inputs[1]))


@rule("Transpose", "Transpose")
def transpose(b: Lowering) -> ir.Value:
    perm = b.ints(1, "permutation")
    return b.transpose(b.inputs[0], [axis % len(perm) for axis in perm])


@rule("Pack", "Unsqueeze, Concat")
def pack(b: Lowering) -> ir.Value:
    axis = b.attr("axis", 0)
    parts = []
    for value in b.inputs:
        known = b.constants.get(value)
        parts.append(b.op("Unsqueeze", value, axes=[axis]) if known is None else np.expand_dims(known, axis))
    return b.op("Concat", *parts, axis=axis)


@rule("Unpack", "Split, Squeeze")
def unpack(b: Lowering) -> list[ir.Value]:
    axis, count = b.attr("axis", 0), b.attr("num")
    parts = b.node("Split", b.inputs[0], [1] * count, outputs=count, axis=axis).outputs
    return [b.op("Squeeze", part, axes=[axis]) for part in parts]


@rule("Concat ConcatV2", "Concat")
def concat(b: Lowering) -> ir.Value:
    if b.source.op_type == "Concat":
        return b.op("Concat", *b.inputs[1:], axis=b.ints(0, "axis")[0])
    return b.op("Concat", *b.inputs[:-1], axis=b.ints(-1, "axis")[0])


@rule("Split", "Split")
def split(b: Lowering) -> list[ir.Value]:
    count = b.attr("num_split")
    return list(b.node("Split", b.inputs[1], outputs=count, num_outputs=count, axis=b.ints(0, "axis")[0]).outputs)


@rule("SplitV", "Split")
def split_by_sizes(b: Lowering) -> list[ir.Value]:
    x, sizes, axis = b.inputs[0], b.int64(b.inputs[1]), b.ints(2, "axis")[0]
    known = b.constants.ints(sizes)
    if known is None or -1 in known:  # -1 stands for the rest
        rest = b.op("Sub", b.size(x, axis), b.op("Add", b.op("ReduceSum", sizes), 1))
        sizes = b.op("Where", b.op("Equal", sizes, -1), rest, sizes)
    return list(b.node("Split", x, sizes, outputs=b.attr("num_split"), axis=axis).outputs)


@rule("Tile", "Tile")
def tile(b: Lowering) -> ir.Value:
    return b.op("Tile", b.inputs[0], b.int64(b.inputs[1]))


@rule("BroadcastTo", "Expand")
def broadcast_to(b: Lowering) -> ir.Value:
    return b.op("Expand", b.inputs[0], b.as_vector(b.inputs[1]))


@rule("BroadcastArgs", "Equal, Where")
def broadcast_shapes(b: Lowering) -> ir.Value:
    lengths = [b.static_shape(each, "list of sizes")[0] for each in b.inputs]
    first, second = (
        b.op("Concat", b.like(each, [1] * (max(lengths) - length)), each, axis=0) if length < max(lengths) else each
        for each, length in zip(b.inputs, lengths, strict=True)
    )
    return b.op("Where", b.op("Equal", first, b.like(first, 1)), second, first)
