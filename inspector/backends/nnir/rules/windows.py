"""Convolutions and pools. Width comes first, and the stride and the far padding follow from the output's shape."""

from typing import Any

import onnx_ir as ir

from inspector.backends.nnir.format import derived_stride
from inspector.backends.nnir.rules.dialect import declared, image, printed, reshaped, rule, setting, sizes
from inspector.errors import Refused
from inspector.lowering.context import Lowering


def _height_first(b: Lowering, name: str) -> list[int]:
    x, y = setting(b, name)[:2]
    if not isinstance(x, int) or min(x, y) < (name != "pads"):
        raise Refused(f"its {name} is {x},{y}")
    return [y, x]


def _window(b: Lowering, kernel: list[int], dilations: list[int], wide: list[int], narrow: list[int]) -> dict[str, Any]:
    starts, strides, ends = _height_first(b, "pads"), [], []
    for size, dilation, start, length, count in zip(kernel, dilations, starts, wide[2:], narrow[2:], strict=True):
        extent = (size - 1) * dilation + 1
        strides.append(derived_stride(length, start, extent, count))
        ends.append((count - 1) * strides[-1] + extent - start - length)
    if min(strides) < 1:
        raise Refused("the stride that follows from its shapes is less than 1")
    return {"kernel_shape": kernel, "strides": strides, "pads": starts + ends}


def _slide(b: Lowering, op: str, window: dict[str, Any], *weights: ir.Value, **attributes: Any) -> ir.Value:
    pads = [max(pad, 0) for pad in window["pads"]]
    y, wanted = b.op(op, b.inputs[0], *weights, **window | {"pads": pads}, **attributes), declared(b)[2:]
    return y if list(b.shape(y)[2:]) == wanted else b.op("Slice", y, [0, 0], wanted, [2, 3])


def _bias(b: Lowering) -> list[ir.Value]:
    return [reshaped(b, each, sizes(b, 1)[:1]) for each in b.inputs[2:]]


@rule("conv", "Conv, with the stride that the kernel derives", (2, 3))
def conv(b: Lowering) -> ir.Value:
    dilations, groups = _height_first(b, "dilations"), setting(b, "group")
    if image(b, 1)[1] * groups != image(b)[1]:
        raise Refused("its weights and groups do not fit its input's channels")
    window = _window(b, image(b, 1)[2:], dilations, image(b), declared(b))
    y = _slide(b, "Conv", window, b.inputs[1], *_bias(b), dilations=dilations, group=groups)
    return b.op("LeakyRelu", y, alpha=printed(b, "alpha")) if setting(b, "mode") else y


@rule("conv_transpose", "ConvTranspose", (2, 3))
def conv_transpose(b: Lowering) -> ir.Value:
    (outward, inward, *kernel), dilations = image(b, 1), _height_first(b, "dilations")
    if setting(b, "group") != 1 or inward != image(b)[1]:
        raise Refused("it has no groups, and its weights must be declared outputs first")
    window = _window(b, kernel, dilations, declared(b), image(b))
    if window["pads"][:2] != window["pads"][2:]:
        raise Refused("its output's shape needs output padding, which the kernel lacks")
    weights = reshaped(b, b.inputs[1], [inward, outward, *kernel])  # the bytes are not in the declared order
    return b.op("ConvTranspose", b.inputs[0], weights, *_bias(b), dilations=dilations, **window)


@rule("max_pool", "MaxPool, with the stride that the kernel derives")
@rule("avg_pool", "AveragePool, if no window reaches into padding")
def pool(b: Lowering) -> ir.Value:
    kernel, is_average = _height_first(b, "kernel_shape"), b.source.op_type == "avg_pool"
    window = _window(b, kernel, [1, 1], image(b), declared(b))
    if is_average and max(window["pads"]) > 0:
        raise Refused("how MIVisionX counts padding in an average is not known")
    if any(pad >= size for pad, size in zip(window["pads"], kernel * 2, strict=True)):
        raise Refused("one of its windows lies in the padding alone")
    y = _slide(b, "AveragePool" if is_average else "MaxPool", window)
    return b.op("Relu", y) if setting(b, "mode") else y


@rule("global_avg_pool", "GlobalAveragePool, on a square map")
def global_avg_pool(b: Lowering) -> ir.Value:
    if image(b)[2] != image(b)[3]:
        raise Refused("its map is not square, and the generator takes the height for the window's width")
    return b.op("GlobalAveragePool", b.inputs[0])
