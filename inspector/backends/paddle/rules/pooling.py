"""Max and average pools: sliding, global and adaptive."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import integers, is_channels_last
from inspector.backends.paddle.rules.windows import padding, window_of
from inspector.errors import Refused
from inspector.graph.builder import Operand
from inspector.lowering.context import Lowering, Size
from inspector.lowering.windows import Window, pad_spatially, same_pads_at_run_time

_MAX_BINS = 1024


@rule("max_pool2d_with_index max_pool3d_with_index", "as pool2d, if its indices are not read")
@rule("pool2d pool3d", "MaxPool, AveragePool or a global pool; uneven adaptive bins are reduced one by one")
def pool(b: Lowering) -> ir.Value:
    kernel, last = integers(b, "ksize kernel_size"), is_channels_last(b)
    rank = 5 if "pool3d" in b.source.op_type else 4
    op = {"max": "MaxPool", "avg": "AveragePool"}.get(b.attr("pooling_type", "max"))
    if set(b.attr("dilations", [1])) != {1}:
        raise Refused("its window is dilated")
    if op is None:
        raise Refused(f"its pooling type {b.attr('pooling_type')} is not supported")
    x = b.to_channels_first(b.inputs[0], rank, last)
    if b.attr("global_pooling", 0) or (b.attr("adaptive", 0) and set(kernel) == {1}):
        y = b.op(f"Global{op}", x)
    elif b.attr("adaptive", 0):
        y = _adaptive(b, op, x, kernel)
    else:
        y = _sliding(b, op, x, window_of(b, kernel))
    return b.to_channels_last(y, rank, last)


def _sliding(b: Lowering, op: str, x: ir.Value, window: Window) -> ir.Value:
    count, rounds_up = len(window.kernel), bool(b.attr("ceil_mode", 0))
    counts_padding = op == "AveragePool" and not b.attr("exclusive", 1)
    settings = padding(b, x, window)
    if settings is None or ("auto_pad" in settings and counts_padding):
        return _padded_at_run_time(b, op, x, window, *same_pads_at_run_time(b, x, window))
    if "auto_pad" in settings:  # the windows then fit exactly, and there is nothing to round
        return b.op(op, x, **window.attributes(), **settings)
    pads = settings.get("pads", [0] * 2 * count)
    overhang = _overhang(b, x, window, pads, rounds_up)
    is_lopsided = counts_padding and pads[:count] != pads[count:]
    if is_lopsided or (overhang is None and _depends_on_the_size(b, x, window, pads)):
        return _padded_at_run_time(b, op, x, window, pads[:count], pads[count:])
    if counts_padding and any(pads) and (any(overhang) if overhang is not None else rounds_up):
        # The padding counts towards the average, and the overhang does not.
        x, pads = b.op("Pad", x, [0, 0, *pads[:count], 0, 0, *pads[count:]]), [0] * 2 * count
    counts_padding = counts_padding and any(pads)
    if overhang is not None:
        pads = pads[:count] + [pad + more for pad, more in zip(pads[count:], overhang, strict=True)]
    if any(pad >= size for pad, size in zip(pads, window.kernel * 2, strict=True)):
        raise Refused("one of its windows lies wholly in the padding, which ONNX cannot express")
    return b.op(
        op,
        x,
        **window.attributes(),
        pads=pads if any(pads) else None,
        ceil_mode=1 if rounds_up and overhang is None else None,
        count_include_pad=1 if counts_padding else None,
    )


def _overhang(b: Lowering, x: ir.Value, window: Window, pads: list[int], rounds_up: bool) -> list[int] | None:
    """How far the last window reaches beyond the padding. None for a dynamic size."""
    result = []
    for axis, (size, kernel, stride) in enumerate(zip(b.shape(x)[2:], window.kernel, window.strides, strict=True)):
        if not isinstance(size, int):
            return None
        room = size + pads[axis] + pads[axis + len(window.kernel)] - kernel
        steps = math.trunc((room + (stride - 1) * rounds_up) / stride)
        result.append(max(steps * stride - room, 0))
    return result


def _depends_on_the_size(b: Lowering, x: ir.Value, window: Window, pads: list[int]) -> bool:
    """Whether at some size Paddle has a window that ONNX lacks."""
    count, rounds_up = len(window.kernel), bool(b.attr("ceil_mode", 0))
    for axis, (size, kernel, stride) in enumerate(zip(b.shape(x)[2:], window.kernel, window.strides, strict=True)):
        least_room = (size if isinstance(size, int) else 1) + pads[axis] + pads[axis + count] - kernel
        # Its division truncates, so an input that is a little smaller than the window still gives one output.
        may_be_short = least_room + (stride - 1) * rounds_up < 0
        may_start_beyond = rounds_up and pads[axis + count] + stride > kernel
        if stride > 1 and (may_be_short or may_start_beyond):
            return True
    return False


def _padded_at_run_time(b: Lowering, op: str, x: ir.Value, window: Window, before: Operand, after: Operand) -> ir.Value:
    """Pad to where Paddle's last window ends, so that the pool has neither padding nor rounding."""
    rounds_up, strides = bool(b.attr("ceil_mode", 0)), window.strides
    if op == "AveragePool" and rounds_up and any(s > k + 1 for s, k in zip(strides, window.kernel, strict=True)):
        raise Refused("one of its windows may lie wholly beyond the input, where Paddle's average is arbitrary")
    sizes = b.op("Shape", x, start=2)
    room = b.op("Sub", b.op("Add", sizes, b.op("Add", before, after)), window.kernel)
    steps = b.op("Div", b.op("Add", room, [(each - 1) * rounds_up for each in strides]), strides)
    beyond = b.op("Add", after, b.op("Max", b.op("Sub", b.op("Mul", steps, strides), room), 0))
    if op == "MaxPool":
        return b.op(op, pad_spatially(b, x, before, beyond, np.finfo(b.like(x, 0).dtype).min), **window.attributes())
    ones = b.op("Expand", b.like(x, 1), b.op("Concat", [1, 1], sizes, axis=0))
    if b.attr("exclusive", 1):
        counted = pad_spatially(b, ones, before, beyond)
    else:  # at both ends, it counts as much padding as the start has
        end = b.op("Min", before, beyond)
        counted = pad_spatially(b, pad_spatially(b, ones, before, end, 1), [0] * len(strides), b.op("Sub", beyond, end))
    return b.op(
        "Div", *(b.op(op, each, **window.attributes()) for each in (pad_spatially(b, x, before, beyond), counted))
    )


def _adaptive(b: Lowering, op: str, x: ir.Value, counts: list[int]) -> ir.Value:
    if min(counts) < 1:
        raise Refused("its output size is not positive")
    shape = b.shape(x)[2:]
    even = [size // n if isinstance(size, int) and size % n == 0 else 0 for size, n in zip(shape, counts, strict=True)]
    if any(even):
        kernel = [size or 1 for size in even]
        x = b.op(op, x, kernel_shape=kernel, strides=kernel)
    reduction = "ReduceMax" if op == "MaxPool" else "ReduceMean"
    for axis, count in enumerate(counts, 2):
        if even[axis - 2]:
            continue
        if count > _MAX_BINS:
            raise Refused(f"it has more than {_MAX_BINS} uneven bins")
        size = b.size(x, axis)
        edges = [
            (_edge(b, size, index, count, 0), _edge(b, size, index + 1, count, count - 1)) for index in range(count)
        ]
        bins = [b.op(reduction, b.op("Slice", x, start, end, [axis]), axes=[axis]) for start, end in edges]
        x = b.op("Concat", *bins, axis=axis)
    return x


def _edge(b: Lowering, size: Size, index: int, count: int, rounding: int) -> list[int] | ir.Value:
    if isinstance(size, int):
        return [(size * index + rounding) // count]
    return b.op("Div", b.op("Add", b.op("Mul", size, index), rounding), count)
