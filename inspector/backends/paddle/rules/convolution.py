"""Convolutions. Their filters are channels-first whatever the data is."""

import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import integers, is_channels_last, operand, slot
from inspector.backends.paddle.rules.windows import padding, window_of
from inspector.errors import Refused
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window, pad_same


def _operands(b: Lowering) -> tuple[ir.Value, ir.Value, Window]:
    if slot(b, "Bias ResidualData"):
        raise Refused("it has been fused with other ops for oneDNN")
    kernel = operand(b, "Filter")
    shape = b.static_shape(kernel, "filter")
    return b.to_channels_first(b.inputs[0], len(shape), is_channels_last(b)), kernel, window_of(b, shape[2:])


@rule("conv2d depthwise_conv2d conv3d", "Conv")
def convolution(b: Lowering) -> ir.Value:
    x, kernel, window = _operands(b)
    pads = padding(b, x, window)
    if pads is None:
        x, pads = pad_same(b, x, window), {}
    y = b.op("Conv", x, kernel, group=b.attr("groups", 1), **window.attributes(), **pads)
    return b.to_channels_last(y, b.rank(kernel), is_channels_last(b))


@rule("conv2d_transpose depthwise_conv2d_transpose conv3d_transpose", "ConvTranspose")
def transposed_convolution(b: Lowering) -> ir.Value:
    x, kernel, window = _operands(b)
    pads, count = padding(b, x, window), len(window.kernel)
    if pads is None or "auto_pad" in pads:
        raise Refused("its SAME padding depends on the input's size, which is dynamic")
    extra = integers(b, "output_padding")
    if wanted := integers(b, "output_size"):
        amounts, extra = pads.get("pads", [0] * 2 * count), []
        for axis, size in enumerate(b.shape(x)[2:]):
            if not isinstance(size, int):
                raise Refused("it has an output_size, and the input's size is dynamic")
            full = (size - 1) * window.strides[axis] + window.reach[axis]
            extra.append(wanted[axis] - full + amounts[axis] + amounts[axis + count])
    settings = window.attributes() | pads | {"output_padding": extra if any(extra) else None}
    y = b.op("ConvTranspose", x, kernel, group=b.attr("groups", 1), **settings)
    return b.to_channels_last(y, count + 2, is_channels_last(b))
