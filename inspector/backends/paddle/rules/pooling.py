"""Max and average pools: sliding, global and adaptive."""

import math

import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import integers, is_channels_last
from inspector.backends.paddle.rules.windows import padding, window_of
from inspector.errors import Refused
from inspector.lowering.context import Lowering, Size
from inspector.lowering.windows import Window, pad_same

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
    if settings is None or "auto_pad" in settings:
        if rounds_up or (settings is None and op == "AveragePool" and not counts_padding):
            raise Refused("its SAME padding depends on the input's size, which is dynamic")
        if settings is None:
            x, settings = pad_same(b, x, window, -math.inf if op == "MaxPool" else 0), {}
        return b.op(op, x, **window.attributes(), **settings, count_include_pad=1 if counts_padding else None)
    pads = settings.get("pads", [0] * 2 * count)
    overhang = _overhang(b, x, window, pads, rounds_up)
    if counts_padding and any(pads) and (any(overhang) if overhang is not None else rounds_up):
        # The padding counts towards the average, and the overhang does not.
        x, pads = b.op("Pad", x, [0, 0, *pads[:count], 0, 0, *pads[count:]]), [0] * 2 * count
    counts_padding = counts_padding and any(pads)
    if overhang is not None:
        pads = pads[:count] + [pad + more for pad, more in zip(pads[count:], overhang, strict=True)]
    elif op == "MaxPool" and not rounds_up:
        x = _fill_one_window(b, x, window, pads)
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


def _fill_one_window(b: Lowering, x: ir.Value, window: Window, pads: list[int]) -> ir.Value:
    """Paddle's division truncates, so an input that is a little smaller than the window still gives one output."""
    count = len(window.kernel)
    least = [size - pads[axis] - pads[axis + count] for axis, size in enumerate(window.kernel)]
    axes = zip(b.shape(x)[2:], least, window.strides, strict=True)
    if not any(stride > 1 and need > (size if isinstance(size, int) else 1) for size, need, stride in axes):
        return x
    missing = b.op("Max", b.op("Sub", least, b.op("Shape", x, start=2)), 0)
    amounts = b.op("Concat", [0] * (count + 4), missing, axis=0)
    return b.op("Pad", x, amounts, b.like(x, -math.inf))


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
