"""Slices and gathers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.graph.nodes import dims, rank
from inspector.graph.permutations import inverse
from inspector.lowering.context import INT64_MAX, INT64_MIN, Lowering, Size


@rule("Slice", "Slice")
def plain_slice(b: Lowering) -> ir.Value:
    x, begin, size = b.inputs[0], b.int64(b.inputs[1]), b.int64(b.inputs[2])
    starts, sizes = b.constants.ints(begin), b.constants.ints(size)
    if starts is None or sizes is None:
        return b.op("Slice", x, begin, b.op("Where", b.op("Equal", size, -1), INT64_MAX, b.op("Add", begin, size)))
    axes = [axis for axis in range(len(starts)) if (starts[axis], sizes[axis]) != (0, -1)]
    ends = [INT64_MAX if sizes[axis] == -1 else starts[axis] + sizes[axis] for axis in axes]
    return b.op("Slice", x, [starts[axis] for axis in axes], ends, axes) if axes else x


@dataclass
class _SlicePlan:
    """Axes after an ellipsis count from the end, so the input's rank need not be known."""

    starts: list[Size] = field(default_factory=list)
    ends: list[Size] = field(default_factory=list)
    axes: list[int] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    inserted: list[int] = field(default_factory=list)


@rule("StridedSlice", "Slice, with Squeeze and Unsqueeze for its masks")
def strided_slice(b: Lowering) -> ir.Value:
    x, plan = b.inputs[0], _plan_strided_slice(b)
    if rank(x) == 1 and plan.dropped and not plan.inserted and isinstance(plan.starts[0], int):
        return b.op("Gather", x, plan.starts[0])
    if plan.axes:
        steps = plan.steps if set(plan.steps) != {1} else None
        x = b.op("Slice", x, b.vector(plan.starts), b.vector(plan.ends), plan.axes, steps)
    if plan.dropped:
        x = b.op("Squeeze", x, axes=plan.dropped)
    return b.op("Unsqueeze", x, axes=plan.inserted) if plan.inserted else x


def _plan_strided_slice(b: Lowering) -> _SlicePlan:
    steps, shape, plan = b.ints(3, "stride"), dims(b.inputs[0]), _SlicePlan()

    def marked(mask: str) -> list[int]:
        return [entry for entry in range(len(steps)) if b.attr(f"{mask}_mask", 0) >> entry & 1]

    def bound(index: int, entry: int) -> Size:
        known: Any = (b.constants.entries(b.inputs[index]) or [None] * len(steps))[entry]
        return known if isinstance(known, int) else b.op("Gather", b.int64(b.inputs[index]), [entry])

    ellipsis = next(iter(marked("ellipsis")), len(steps))
    new = [entry for entry in marked("new_axis") if entry != ellipsis]
    shrunk = [entry for entry in marked("shrink_axis") if entry not in new]

    def position(entry: int, skipped: list[int]) -> int:
        if entry < ellipsis:
            return sum(other not in skipped for other in range(entry))
        return -sum(other not in skipped for other in range(entry, len(steps)))

    for entry, step in enumerate(steps):
        if entry == ellipsis:
            continue
        if entry in new:
            plan.inserted.append(position(entry, shrunk))
            continue
        axis = position(entry, new)
        if entry in shrunk:
            start, step = bound(1, entry), 1
            end = _one_past(b, start)
            plan.dropped.append(axis)
        else:
            start = (0 if step > 0 else -1) if entry in marked("begin") else bound(1, entry)
            end = (INT64_MAX if step > 0 else INT64_MIN) if entry in marked("end") else bound(2, entry)
            if (start, end, step) == (0, INT64_MAX, 1):
                continue
            if step < 0 and entry not in marked("begin"):
                end = _empty_if_before_first(b, start, end, axis, shape)
        plan.starts.append(start)
        plan.ends.append(end)
        plan.axes.append(axis)
        plan.steps.append(step)
    return plan


def _one_past(b: Lowering, index: Size) -> Size:
    if isinstance(index, int):
        return index + 1 or INT64_MAX
    return b.op("Where", b.op("Equal", index, -1), INT64_MAX, b.op("Add", index, 1))


def _empty_if_before_first(b: Lowering, start: Size, end: Size, axis: int, shape: Any) -> Size:
    """Walking back from before the first element gives nothing in TensorFlow, and that element in ONNX."""
    if isinstance(start, int) and start >= -1:
        return end
    if isinstance(start, int) and shape is not None and isinstance(shape[axis], int):
        return 0 if start < -shape[axis] else end
    is_before_first = b.op("Less", b.op("Add", b.vector([start]), b.size(b.inputs[0], axis)), 0)
    return b.op("Where", is_before_first, 0, end)


@rule("ReverseV2", "Slice with step -1")
def reverse(b: Lowering) -> ir.Value:
    axes = b.ints(1, "axis")
    count = len(axes)
    if not axes:
        return b.inputs[0]
    result = b.op("Slice", b.inputs[0], [-1] * count, [INT64_MIN] * count, axes, [-1] * count)
    result.shape = b.inputs[0].shape  # inference would forget a dynamic size
    return result


@rule("Gather GatherV2", "Gather; with batch dimensions, GatherND")
def gather(b: Lowering) -> ir.Value:
    x, indices = b.inputs[:2]
    axis, batch = b.ints(2, "axis")[0] if len(b.inputs) > 2 else 0, b.attr("batch_dims", 0)
    if indices.dtype != ir.DataType.INT32 or batch:
        indices = b.int64(indices)
    if not batch:
        return b.op("Gather", x, indices, axis=axis)
    x_rank, index_rank = b.rank(x), b.rank(indices)
    axis, batch = axis % x_rank, batch if batch > 0 else batch + index_rank
    x = b.transpose(x, (*range(batch), axis, *range(batch, axis), *range(axis + 1, x_rank)))
    picked = b.op("GatherND", x, b.op("Unsqueeze", indices, axes=[-1]), batch_dims=batch)
    after = index_rank + axis - batch
    order = (*range(batch), *range(index_rank, after), *range(batch, index_rank), *range(after, b.rank(picked)))
    return b.transpose(picked, order)


@rule("GatherNd", "GatherND")
def gather_nd(b: Lowering) -> ir.Value:
    return b.op("GatherND", b.inputs[0], b.int64(b.inputs[1]))


@rule("Roll", "Slice, Concat")
def roll(b: Lowering) -> ir.Value:
    x, shifts = b.inputs[0], b.as_vector(b.inputs[1])
    for index, axis in enumerate(b.ints(2, "axis")):
        length = b.op("Max", b.vector([b.size(x, axis)]), 1)
        cut = b.op("Mod", b.op("Neg", b.op("Gather", shifts, [index])), length)
        x = b.op("Concat", b.op("Slice", x, cut, [INT64_MAX], [axis]), b.op("Slice", x, [0], cut, [axis]), axis=axis)
        x.shape = b.inputs[0].shape
    return x


@rule("ReverseSequence", "ReverseSequence")
def reverse_sequence(b: Lowering) -> ir.Value:
    x, count = b.inputs[0], b.rank(b.inputs[0])
    batch, time = b.attr("batch_dim", 0) % count, b.attr("seq_dim") % count
    # ONNX wants these two axes first, in either order.
    order = (*sorted((batch, time)), *(axis for axis in range(count) if axis not in (batch, time)))
    axes = {"batch_axis": order.index(batch), "time_axis": order.index(time)}
    return b.transpose(b.op("ReverseSequence", b.transpose(x, order), b.int64(b.inputs[1]), **axes), inverse(order))


@rule("Where", "NonZero, Transpose")
def where(b: Lowering) -> ir.Value:
    return b.transpose(b.op("NonZero", b.inputs[0]), (1, 0))


def column(b: Lowering, table: ir.Value, index: int) -> ir.Value:
    """`table[..., index]`"""
    return b.op("Gather", table, np.int64(index), axis=-1)
