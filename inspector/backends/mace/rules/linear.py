"""Convolutions, pooling and matrix products."""

from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.mace.format import Pooling
from inspector.backends.mace.rules.dialect import argument, image_of, is_gpu, listed, rule
from inspector.backends.mace.rules.elementwise import activated
from inspector.errors import Refused
from inspector.graph.nodes import optional_input
from inspector.lowering.context import Lowering
from inspector.lowering.windows import halved

_SAME = 1  # between VALID and FULL
_SWAPPED = (1, 0, 2, 3)


def _pair(b: Lowering, name: str, default: Sequence[int] = (), least: int = 1) -> list[int]:
    values = listed(b, name) or list(default)
    if len(values) != 2 or min(values) < least:
        raise Refused(f"its {name} must be two numbers from {least} up")
    return values


def _window(b: Lowering, kernel: Sequence[int]) -> dict[str, list[int]]:
    strides, dilations = _pair(b, "strides"), _pair(b, "dilations", (1, 1))
    if max(strides) > 1 and max(dilations) > 1:
        raise Refused("MACE cannot both dilate and stride")
    if is_gpu(b) and strides[0] != strides[1] and b.source.op_type != "Pooling":
        raise Refused("the GPU's convolutions need equal strides")
    if listed(b, "padding_values"):
        totals = _pair(b, "padding_values", least=0)
    else:
        sizes, mode, totals = b.static_shape(image_of(b), "input")[2:], argument(b, "padding", _SAME), []
        for size, taps, stride, dilation in zip(sizes, kernel, strides, dilations, strict=True):
            reach = (taps - 1) * dilation + 1
            last_start = (size - reach, size - 1, size + reach - 2)[mode] // stride * stride
            totals.append(max(0, last_start + reach - size))
    return {"strides": strides, "dilations": dilations, "pads": halved(totals)}


def _filter_shape(b: Lowering) -> list[int]:
    shape = b.static_shape(b.inputs[1], "filter")
    if len(shape) != 4 or shape[1] != b.shape(image_of(b))[1]:
        raise Refused("its filter does not have its input's channels, and MACE has no groups")
    return shape


@rule("Conv2D", "Conv")
def convolution(b: Lowering) -> ir.Value:
    kernel = _filter_shape(b)[2:]
    window = _window(b, kernel)
    if is_gpu(b) and kernel == [1, 1] and any(window["pads"]):
        raise Refused("the GPU ignores the padding of a 1×1 filter")
    return activated(b, b.op("Conv", *b.inputs, **window))


@rule("DepthwiseConv2d", "Conv with groups")
def depthwise(b: Lowering) -> ir.Value:
    multiplier, channels, *kernel = _filter_shape(b)
    if multiplier > 1 and is_gpu(b):
        raise Refused("the GPU has no depthwise multiplier")
    weights = b.op("Reshape", b.reordered(b.inputs[1], _SWAPPED), [channels * multiplier, 1, *kernel])
    bias = optional_input(b.source, 2)
    return activated(b, b.op("Conv", b.inputs[0], weights, bias, group=channels, **_window(b, kernel)))


@rule("Deconv2D DepthwiseDeconv2d", "ConvTranspose")
def deconvolution(b: Lowering) -> ir.Value:
    outward, inward, *_ = _filter_shape(b)
    group = 1 if b.source.op_type == "Deconv2D" else inward
    if b.source.op_type == "Deconv2D" and not argument(b, "framework_type", 0):
        raise Refused("TensorFlow's form, which takes an output shape, is not supported")
    if b.source.op_type != "Deconv2D" and (outward != 1 or argument(b, "group", 1) != inward):
        raise Refused("only one filter for each channel is supported")
    pads, weights = halved(_pair(b, "padding_values", least=0)), b.reordered(b.inputs[1], _SWAPPED)
    bias, strides = optional_input(b.source, 2), _pair(b, "strides")
    return activated(b, b.op("ConvTranspose", b.inputs[0], weights, bias, group=group, strides=strides, pads=pads))


@rule("FullyConnected", "Gemm")
def fully_connected(b: Lowering) -> ir.Value:
    outward, *cell = _filter_shape(b)
    if cell != b.static_shape(b.inputs[0], "input")[1:]:
        raise Refused("its weights do not have its input's shape")
    product = b.op("Gemm", *(b.op("Flatten", each) for each in b.inputs[:2]), optional_input(b.source, 2), transB=1)
    return b.op("Reshape", activated(b, product), [-1, outward, 1, 1])


@rule("Pooling", "MaxPool or AveragePool")
def pooling(b: Lowering) -> ir.Value:
    kernel, is_max = _pair(b, "kernels"), Pooling(argument(b, "pooling_type", 1)) is Pooling.MAX
    window = _window(b, kernel)
    if window.pop("dilations") != [1, 1]:
        raise Refused("dilated pooling is not supported")
    pads = window["pads"]
    if listed(b, "padding_values") and argument(b, "round_mode", 1):
        for axis, size in enumerate(b.static_shape(image_of(b), "input")[2:]):
            pads[axis + 2] += -(size + pads[axis] + pads[axis + 2] - kernel[axis]) % window["strides"][axis]
    if any(pad >= taps for pad, taps in zip(pads, kernel * 2, strict=True)):
        raise Refused("one of its windows lies wholly in the padding")
    op = "MaxPool" if is_max else "AveragePool"
    return b.op(op, image_of(b), kernel_shape=kernel, strides=window["strides"], pads=pads)


@rule("MatMul", "MatMul")
def mat_mul(b: Lowering) -> ir.Value:
    left, right = (_turned(b, value, f"transpose_{side}") for value, side in zip(b.inputs, "ab", strict=False))
    batches = b.shape(left)[:-2], b.shape(right)[:-2]
    if min(b.rank(left), b.rank(right)) < 2 or (all(batches) and batches[0] != batches[1]):
        raise Refused("MACE needs equal batch sizes, or a matrix on one side")
    product = b.op("MatMul", left, right)
    return b.op("Add", product, b.inputs[2]) if len(b.inputs) > 2 else product


def _turned(b: Lowering, value: ir.Value, flag: str) -> ir.Value:
    return b.matrices_transposed(value, b.rank(value)) if argument(b, flag, 0) else value
