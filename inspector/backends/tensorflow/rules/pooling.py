"""Max and average pools."""

import math

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.backends.tensorflow.rules.windows import is_channels_last, padding, spatial
from inspector.errors import Refused
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window, pad_same


def _window(b: Lowering) -> Window:
    if b.source.op_type == "MaxPoolV2":
        kernel, strides = b.ints(1, "window"), b.ints(2, "stride")
    else:
        kernel, strides = b.attr("ksize"), b.attr("strides")
    return Window(spatial(b, kernel, "window"), spatial(b, strides, "stride"), [1] * (len(kernel) - 2))


@rule("MaxPool MaxPoolV2 MaxPool3D", "MaxPool")
def max_pool(b: Lowering) -> ir.Value:
    window, last = _window(b), is_channels_last(b)
    rank = len(window.kernel) + 2
    x = b.to_channels_first(b.inputs[0], rank, last)
    pads = padding(b, x, window)
    if pads is None:
        x, pads = pad_same(b, x, window, -math.inf), {}
    return b.to_channels_last(b.op("MaxPool", x, **window.attributes(), **pads), rank, last)


@rule("AvgPool AvgPool3D", "AveragePool, which leaves padding out of the average")
def average_pool(b: Lowering) -> ir.Value:
    window, last = _window(b), is_channels_last(b)
    rank = len(window.kernel) + 2
    x = b.to_channels_first(b.inputs[0], rank, last)
    pads = padding(b, x, window)
    if pads is not None:
        return b.to_channels_last(b.op("AveragePool", x, **window.attributes(), **pads), rank, last)
    ones = b.op("Expand", b.like(x, 1), b.op("Shape", x))
    with_zeros, share = (b.op("AveragePool", pad_same(b, each, window), **window.attributes()) for each in (x, ones))
    return b.to_channels_last(b.op("Div", with_zeros, share), rank, last)


@rule("MaxPoolWithArgmax", "MaxPool, with its indices renumbered for channels-last")
def max_pool_with_argmax(b: Lowering) -> list[ir.Value]:
    window, x = _window(b), b.to_channels_first(b.inputs[0], 4)
    pads = padding(b, x, window)
    if pads is None:
        raise Refused("its stride is larger than its window, and the input's size is dynamic")
    values, flat = b.node("MaxPool", x, outputs=2, **window.attributes(), **pads).outputs
    channels, area = b.size(x, 1), b.op("Mul", b.size(x, 2), b.size(x, 3))
    plane = b.op("Div", flat, area)
    pixel = b.op("Mod", flat, area)
    if b.attr("include_batch_in_index", 0):
        pixel = b.op("Add", pixel, b.op("Mul", b.op("Div", plane, channels), area))
    index = b.op("Add", b.op("Mul", pixel, channels), b.op("Mod", plane, channels))
    index = b.cast(index, dtype_named(b.attr("Targmax", "int64")))
    return [b.to_channels_last(values, 4), b.to_channels_last(index, 4)]
