"""Ops that move blocks of pixels into the channels or the batch, and back."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.padding import onnx_pads
from inspector.backends.tensorflow.rules.windows import is_channels_last
from inspector.lowering.context import Lowering, Size


@rule("SpaceToDepth DepthToSpace", "the same op")
def space_and_depth(b: Lowering) -> ir.Value:
    last = is_channels_last(b)
    x = b.to_channels_first(b.inputs[0], 4, last)
    return b.to_channels_last(b.op(b.source.op_type, x, blocksize=b.attr("block_size")), 4, last)


@rule("SpaceToBatchND", "Pad, Reshape, Transpose, Reshape")
def space_to_batch(b: Lowering) -> ir.Value:
    x, block = b.inputs[0], b.ints(1, "block shape")
    count, rank = len(block), b.rank(x)
    before, after = _per_side(b, count)
    untouched = [0] * (rank - 1 - count)
    x = b.op("Pad", x, b.vector([0, before, *untouched, 0, after, *untouched]))
    rest = [b.size(x, axis) for axis in range(count + 1, rank)]
    outer = [_apply(b, "Div", b.size(x, axis), size) for axis, size in enumerate(block, 1)]
    split = [size for pair in zip(outer, block, strict=True) for size in pair]
    x = b.op("Reshape", x, b.vector([-1, *split, *rest]))
    inner_axes, outer_axes = range(2, 2 * count + 1, 2), range(1, 2 * count, 2)
    x = b.transpose(x, (*inner_axes, 0, *outer_axes, *range(2 * count + 1, rank + count)))
    return b.op("Reshape", x, b.vector([-1, *outer, *rest]))


@rule("BatchToSpaceND", "Reshape, Transpose, Reshape, Slice")
def batch_to_space(b: Lowering) -> ir.Value:
    x, block = b.inputs[0], b.ints(1, "block shape")
    count, rank = len(block), b.rank(x)
    sizes = [b.size(x, axis) for axis in range(1, rank)]
    merged = [_apply(b, "Mul", size, factor) for size, factor in zip(sizes, block, strict=False)]
    x = b.op("Reshape", x, b.vector([*block, -1, *sizes]))
    interleaved = [axis for index in range(count) for axis in (count + 1 + index, index)]
    x = b.transpose(x, (count, *interleaved, *range(2 * count + 1, rank + count)))
    x = b.op("Reshape", x, b.vector([-1, *merged, *sizes[count:]]))
    before, after = _per_side(b, count)
    return b.op("Slice", x, before, b.op("Sub", b.vector(merged), after), list(range(1, count + 1)))


def _per_side(b: Lowering, count: int) -> list[ir.Value]:
    return list(b.node("Split", onnx_pads(b, b.inputs[2]), [count, count], outputs=2).outputs)


def _apply(b: Lowering, op: str, size: Size, factor: int) -> Size:
    if isinstance(size, int):
        return size * factor if op == "Mul" else size // factor
    return b.op(op, size, factor)
