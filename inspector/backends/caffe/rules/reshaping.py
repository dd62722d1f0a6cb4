"""Layers that move values about."""

import operator

import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import axis_of, image_of, is_set, listed, rule
from inspector.errors import Refused
from inspector.lowering.context import Lowering, Size

_ON_INTEGERS = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.floordiv}


def _computed(b: Lowering, size: Size, *steps: tuple[str, int]) -> Size:
    for op, number in steps:
        size = _ON_INTEGERS[op](size, number) if isinstance(size, int) else b.op(op, size, number)
    return size


def _sizes(b: Lowering, value: ir.Value, start: int) -> list[Size]:
    return [b.size(value, axis) for axis in range(start, b.rank(value))]


@rule("Concat", "Concat")
def concat(b: Lowering) -> ir.Value:
    return b.op("Concat", *b.inputs, axis=b.attr("concat_dim", b.attr("axis", 1)))


@rule("Slice", "Split")
def slice_(b: Lowering) -> list[ir.Value]:
    x, count, points = b.inputs[0], len(b.source.outputs), listed(b, "slice_point")
    axis = axis_of(b, "slice_dim" if is_set(b, "slice_dim") else "axis")
    length = b.size(x, axis)
    if not points:
        if isinstance(length, int) and length % count:
            raise Refused(f"{length} values cannot be cut evenly into {count} parts")
        return list(b.node("Split", x, outputs=count, axis=axis, num_outputs=count).outputs)
    sizes = [*map(operator.sub, points, [0, *points]), _computed(b, length, ("Sub", points[-1]))]
    if len(sizes) != count or any(isinstance(size, int) and size < 1 for size in sizes):
        raise Refused(f"its slice points do not cut the input into {count} parts")
    return list(b.node("Split", x, b.vector(sizes), outputs=count, axis=axis).outputs)


@rule("Crop", "Slice")
def crop(b: Lowering) -> ir.Value:
    (x, model), start = b.inputs, axis_of(b, default=2)
    axes, offsets = range(start, b.rank(x)), listed(b, "offset") or [0]
    offsets = offsets * len(axes) if len(offsets) == 1 else offsets
    ends = [_computed(b, b.size(model, axis), ("Add", offset)) for axis, offset in zip(axes, offsets, strict=True)]
    for end, size in zip(ends, b.shape(x)[start:], strict=True):
        if isinstance(end, int) and isinstance(size, int) and end > size:
            raise Refused("its crop reaches past the end of its input")
    return b.op("Slice", x, offsets, b.vector(ends), axes)


@rule("Flatten", "Flatten or Reshape")
def flatten(b: Lowering) -> ir.Value:
    x, first = b.inputs[0], axis_of(b)
    after = [] if b.attr("end_axis", -1) == -1 else _sizes(b, x, axis_of(b, "end_axis") + 1)
    if first == 1 and not after:
        return b.op("Flatten", x, axis=1)
    return b.op("Reshape", x, b.vector([*[0] * first, -1, *after]))


@rule("Reshape", "Reshape")
def reshape(b: Lowering) -> ir.Value:
    x, axis, count = b.inputs[0], b.attr("axis", 0), b.attr("num_axes", -1)
    first = axis if axis >= 0 else b.rank(x) + axis + 1
    after = [] if count == -1 else _sizes(b, x, first + count)
    return b.op("Reshape", x, b.vector([*[0] * first, *listed(b, "shape.dim"), *after]))


@rule("Permute", "Transpose")
def permute(b: Lowering) -> ir.Value:
    x, order = b.inputs[0], listed(b, "order")
    count = len(order) if x.shape is None and sorted(order) == [0, 1, 2, 3] else b.rank(x)
    return b.op("Transpose", x, perm=order + [axis for axis in range(count) if axis not in order])


@rule("ShuffleChannel", "Reshape, Transpose and Reshape")
def shuffle_channel(b: Lowering) -> ir.Value:
    x = image_of(b)
    sides = _sizes(b, x, 2)
    grouped = b.op("Reshape", x, b.vector([0, b.attr("group", 1), -1, *sides]))
    return b.op("Reshape", b.op("Transpose", grouped, perm=[0, 2, 1, 3, 4]), b.vector([0, -1, *sides]))


@rule("Interp", "Resize, bilinear with aligned corners")
def interp(b: Lowering) -> ir.Value:
    x, start, end = image_of(b), -b.attr("pad_beg", 0), b.attr("pad_end", 0)
    if start < 0 or end > 0:
        raise Refused("its padding is positive, and the layer can only crop")
    if start or end:
        x = b.op("Slice", x, [start] * 2, b.vector([_computed(b, n, ("Add", end)) for n in _sizes(b, x, 2)]), [2, 3])
    factors = [(op, b.attr(name)) for op, name in (("Div", "shrink_factor"), ("Mul", "zoom_factor")) if is_set(b, name)]
    if any(factor < 1 for _, factor in factors):
        raise Refused("its factor is less than 1")
    if len(b.inputs) > 1:
        sides = _sizes(b, image_of(b, 1), 2)
    elif factors:
        sides = [_computed(b, side, ("Sub", 1), *factors, ("Add", 1)) for side in _sizes(b, x, 2)]
    else:
        sides = [b.attr("height"), b.attr("width")]
    sizes = b.vector([b.size(x, 0), b.size(x, 1), *sides])
    return b.op("Resize", x, sizes=sizes, mode="linear", coordinate_transformation_mode="align_corners")
