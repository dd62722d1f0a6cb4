"""Views of a part of a tensor, and writes into them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.pytorch.kinds import RESHAPES
from inspector.backends.pytorch.rules.dialect import (
    FUNCTIONS,
    Integer,
    axis_of,
    called,
    per_axis,
    rule,
    size_of,
    typed,
    vector,
)
from inspector.backends.pytorch.rules.shapes import reshaped, sizes_of
from inspector.backends.pytorch.writes import WRITE_BACK
from inspector.errors import Refused
from inspector.lowering.context import INT64_MAX, Lowering

_WHOLE = ("contiguous", "detach", "dropout", "feature_dropout", "lift_fresh", "requires_grad", "to", "type_as")


@rule("slice", "Slice")
def part(
    b: Lowering, x: ir.Value, dim: int = 0, start: Integer = 0, end: Integer = INT64_MAX, step: Integer = 1
) -> ir.Value:
    if (start, end, step) == (0, INT64_MAX, 1):
        return x
    return b.op(
        "Slice", x, vector(b, [start]), vector(b, [end]), [axis_of(b, x, dim)], None if step == 1 else vector(b, [step])
    )


@rule("narrow", "Slice")
def narrow(b: Lowering, x: ir.Value, dim: int, start: Integer, length: Integer) -> ir.Value:
    if isinstance(start, int) and isinstance(length, int):
        return part(b, x, dim, start, INT64_MAX if start < 0 == start + length else start + length)
    return part(b, part(b, x, dim, start), dim, 0, length)


@rule("select", "Gather")
def select(b: Lowering, x: ir.Value, dim: int, index: Integer) -> ir.Value:
    return b.op("Gather", x, index, axis=axis_of(b, x, dim))


@rule("unbind", "Gather")
def unbind(b: Lowering, x: ir.Value, dim: int = 0) -> list[ir.Value]:
    if not isinstance(count := b.shape(x)[dim], int):
        count = len(b.source.outputs)
    return [select(b, x, dim, index) for index in range(count)]


@rule("split split_with_sizes unsafe_split", "Split")
def split(
    b: Lowering, x: ir.Value, split_size: Integer | list[Integer] = 0, dim: int = 0, split_sizes: Sequence[Integer] = ()
) -> Sequence[ir.Value]:
    whole = b.size(x, dim)
    if listed := split_size if isinstance(split_size, list) else split_sizes:
        sizes = [size_of(b, each) for each in listed]
    elif isinstance(step := size_of(b, split_size), int) and isinstance(whole, int):  # type: ignore[arg-type]
        sizes = [min(step, whole - start) for start in range(0, whole, step)] or [0]
    else:
        sizes = [step] * (len(b.source.outputs) - 1)
        sizes.append(b.op("Sub", b.vector([whole]), b.op("Mul", b.vector([step]), len(sizes))))
    return (
        b.node("Split", x, b.vector(sizes), outputs=len(sizes), axis=axis_of(b, x, dim)).outputs if sizes[1:] else [x]
    )


@rule("chunk unsafe_chunk", "Split")
def chunk(b: Lowering, x: ir.Value, chunks: int, dim: int = 0) -> Sequence[ir.Value]:
    return split(b, x, b.op("Div", b.op("Add", b.vector([b.size(x, dim)]), chunks - 1), chunks), dim)


@rule("tensor_split", "Slice")
def split_at(
    b: Lowering, x: ir.Value, indices: Sequence[Integer] = (), sections: int = 0, dim: int = 0
) -> list[ir.Value]:
    if sections:
        least, extra = divmod(b.static_shape(x, "input")[dim], sections)
        indices = [n * least + min(n, extra) for n in range(1, sections)]
    return [part(b, x, dim, start, end) for start, end in zip([0, *indices], [*indices, INT64_MAX], strict=True)]


def _windows(b: Lowering, x: ir.Value, axis: int, size: int, step: int, dilation: int = 1) -> ir.Value:
    """The axis becomes two: the windows, and the places in one."""
    starts = b.op("Range", 0, b.op("Sub", b.scalar(b.size(x, axis)), (size - 1) * dilation), step)
    return b.op("Gather", x, b.op("Add", b.op("Unsqueeze", starts, axes=[1]), np.arange(size) * dilation), axis=axis)


@rule("unfold", "Gather, Transpose")
def unfold(b: Lowering, x: ir.Value, dimension: int, size: int, step: int) -> ir.Value:
    axis = axis_of(b, x, dimension)
    order = [each for each in range(b.rank(x) + 1) if each != axis + 1]
    return b.transpose(_windows(b, x, axis, size, step), [*order, axis + 1])


@rule("im2col", "Pad, Gather, Transpose, Reshape")
def patches(
    b: Lowering, x: ir.Value, kernel_size: list[int], dilation: list[int], padding: list[int], stride: list[int]
) -> ir.Value:
    if b.rank(x) != 4 or not isinstance(channels := b.shape(x)[1], int):
        raise Refused("it has no batch, or the number of its channels is unknown")
    rows, columns = zip(*(per_axis(each, 2) for each in (kernel_size, stride, dilation)), strict=True)
    padded = b.op("Pad", x, [0, 0, *per_axis(padding, 2)] * 2)
    windows = b.transpose(_windows(b, _windows(b, padded, 3, *columns), 2, *rows), (0, 1, 3, 5, 2, 4))
    return b.op("Reshape", windows, [0, channels * rows[0] * columns[0], -1])


@rule("as_strided", "Reshape, Gather")
def strided(
    b: Lowering, x: ir.Value, size: Sequence[Integer], stride: Sequence[Integer], memory_order: list[int] | None = None
) -> ir.Value:
    if memory_order is None:
        raise Refused("it reads memory that lies between its input's elements")
    places = b.op("Identity", 0)
    for count, step in zip(size, stride, strict=True):
        places = b.op("Add", b.op("Unsqueeze", places, axes=[-1]), b.op("Mul", b.op("Range", 0, count, 1), step))
    return b.op("Gather", b.op("Reshape", b.transpose(x, memory_order), [-1]), places)


@rule("diagonal", "Transpose, Reshape, Gather")
def diagonal(b: Lowering, x: ir.Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> ir.Value:
    axes, shape = [axis_of(b, x, dim1), axis_of(b, x, dim2)], b.shape(x)
    rows, columns = shape[dim1], shape[dim2]
    if not isinstance(rows, int) or not isinstance(columns, int):
        raise Refused("the size of its matrices is unknown")
    rest = [axis for axis in range(len(shape)) if axis not in axes]
    flat = b.op("Reshape", b.transpose(x, [*rest, *axes]), [*[0] * len(rest), rows * columns])
    return b.op(
        "Gather", flat, np.arange(rows * columns).reshape(rows, columns).diagonal(offset).copy(), axis=len(rest)
    )


@rule(f"{WRITE_BACK} slice_scatter select_scatter diagonal_scatter", "ScatterElements")
def write_back(b: Lowering, x: ir.Value, src: ir.Value, view: str = "", result: int = 0, **arguments: Any) -> ir.Value:
    """The view is taken of each element's position, which says where the new numbers go."""
    view, src = view or b.source.op_type.removesuffix("_scatter"), typed(b, src)
    if view in _WHOLE or view in RESHAPES.split():
        return src if b.shape(src) == b.shape(x) else reshaped(b, src, sizes_of(b, x))
    if view not in FUNCTIONS:
        raise Refused(f"there is no rule for its view {view}")
    positions = reshaped(b, b.op("Range", 0, b.op("Size", x), 1), sizes_of(b, x))
    taken = called(FUNCTIONS[view], b, {"x": positions, **arguments})
    if taken is positions:
        return src
    flat = (b.op("Reshape", each, [-1]) for each in (x, taken if isinstance(taken, ir.Value) else taken[result], src))
    return reshaped(b, b.op("ScatterElements", *flat), sizes_of(b, x))
