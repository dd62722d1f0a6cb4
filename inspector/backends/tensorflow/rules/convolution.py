"""Convolutions and their transposes."""

from typing import Any

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.quantisers import reordered_kernel
from inspector.backends.tensorflow.rules.windows import explicit_pads, is_channels_last, padding, spatial
from inspector.graph.nodes import dims
from inspector.graph.shape_values import multiple
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window, pad_same


def _window(b: Lowering, kernel_shape: list[int]) -> Window:
    dilations = b.attr("dilations", ()) or [1] * len(kernel_shape)
    return Window(kernel_shape[:-2], spatial(b, b.attr("strides"), "stride"), spatial(b, dilations, "dilation"))


def _last_two_axes_first(b: Lowering, kernel: ir.Value, rank: int) -> ir.Value:
    return reordered_kernel(b, kernel, (rank - 1, rank - 2, *range(rank - 2)))


def _convolve(b: Lowering, weights: ir.Value, kernel_shape: list[int], groups: int | None = None) -> ir.Value:
    rank, window, last = len(kernel_shape), _window(b, kernel_shape), is_channels_last(b)
    x = b.to_channels_first(b.inputs[0], rank, last)
    channels = b.shape(x)[1]
    groups = groups or (channels // kernel_shape[-2] if isinstance(channels, int) else b.attr("groups", 1))
    pads = padding(b, x, window)
    if pads is None:
        x, pads = pad_same(b, x, window), {}
    result = b.op("Conv", x, weights, group=groups if groups != 1 else None, **window.attributes(), **pads)
    return b.to_channels_last(result, rank, last)


@rule("Conv Conv2D Conv3D", "Conv")
def convolution(b: Lowering) -> ir.Value:
    shape = b.static_shape(b.inputs[1], "kernel")
    return _convolve(b, _last_two_axes_first(b, b.inputs[1], len(shape)), shape)


@rule("DepthwiseConv2dNative", "Conv with one group per channel")
def depthwise(b: Lowering) -> ir.Value:
    height, width, channels, multiplier = shape = b.static_shape(b.inputs[1], "kernel")
    weights = reordered_kernel(b, b.inputs[1], (2, 3, 0, 1))
    if multiplier != 1:
        weights = b.op("Reshape", weights, [channels * multiplier, 1, height, width])
    return _convolve(b, weights, shape, channels)


@rule("Conv2DBackpropInput Conv3DBackpropInputV2", "ConvTranspose")
def transposed_convolution(b: Lowering) -> ir.Value:
    sizes, kernel, x = b.inputs
    shape = b.static_shape(kernel, "kernel")
    rank, window, last = len(shape), _window(b, shape), is_channels_last(b)
    x, weights = b.to_channels_first(x, rank, last), _last_two_axes_first(b, kernel, rank)
    wanted = b.constants.entries(sizes) or [None] * rank
    axes = list(range(rank - 2) if len(wanted) != rank else range(1, rank - 1) if last else range(2, rank))
    channels = wanted[-1 if last else 1] if len(wanted) == rank else None
    groups = channels // shape[-2] if isinstance(channels, int) else 1
    attributes = {"group": groups if groups != 1 else None, **window.attributes()}
    excess = _excess(window, (dims(x) or ())[2:], [wanted[axis] for axis in axes])
    if excess is None:
        result = _crop_at_run_time(b, x, weights, window, b.op("Gather", b.int64(sizes), axes), attributes)
    else:
        begins = [max(each, 0) // 2 for each in excess] if b.attr("padding") == "SAME" else _fixed_begins(b, window)
        ends = [each - begin for each, begin in zip(excess, begins, strict=True)]
        extra = [max(-end, 0) for end in ends]
        attributes |= {"pads": begins + [max(end, 0) for end in ends], "output_padding": extra if any(extra) else None}
        result = b.op("ConvTranspose", x, weights, **attributes)
    return b.to_channels_last(result, rank, last)


def _excess(window: Window, given: tuple[Any, ...], wanted: list[Any]) -> list[int] | None:
    """By how much the unpadded result is larger than the wanted one, if that is the same on every run."""
    excess = []
    for size, target, reach, stride in zip(given, wanted, window.reach, window.strides, strict=True):
        if isinstance(size, int) and isinstance(target, int):
            excess.append((size - 1) * stride + reach - target)
        elif target == multiple(size, stride):
            excess.append(reach - stride)
        else:
            return None
    return excess


def _fixed_begins(b: Lowering, window: Window) -> list[int]:
    count = len(window.kernel)
    return explicit_pads(b)[:count] if b.attr("padding") == "EXPLICIT" else [0] * count


def _crop_at_run_time(
    b: Lowering, x: ir.Value, weights: ir.Value, window: Window, wanted: ir.Value, attributes: dict[str, Any]
) -> ir.Value:
    axes, slack = list(range(2, 2 + len(window.kernel))), [stride - 1 for stride in window.strides]
    largest = b.op("ConvTranspose", x, weights, output_padding=slack, **attributes)
    begins: Any = _fixed_begins(b, window)
    if b.attr("padding") == "SAME":
        unpadded = b.op("Sub", b.op("Gather", b.op("Shape", largest), axes), slack)
        begins = b.op("Div", b.op("Max", b.op("Sub", unpadded, wanted), 0), 2)
    return b.op("Slice", largest, begins, b.op("Add", wanted, begins), axes)
