"""A 3-D convolution as a 2-D one, since MNN's own rewrite goes wrong with groups, padding, batches and open sizes.

The planes that each tap of the depth reads become channels, and the results' planes become the batch.
"""

from typing import Any

import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import TO_THE_END
from inspector.backends.mnn.target.legalise.padding import unpacked
from inspector.graph.builder import Builder
from inspector.graph.nodes import attribute, dims, input_of

_DEPTH_BEFORE_CHANNELS = (0, 2, 1, 3, 4)


def as_planes(kernel: list[int], pads: list[int], b: Builder, node: ir.Node) -> ir.Value:
    ones, is_transposed = [1] * 3, node.op_type == "ConvTranspose"
    (stride, *strides), (dilation, *dilations) = (attribute(node, name, ones) for name in ("strides", "dilations"))
    settings: dict[str, Any] = {"strides": strides, "dilations": dilations, "pads": [*pads[1:3], *pads[4:]]}
    x, reach, before, after = input_of(node), (kernel[0] - 1) * dilation, pads[0], pads[3]
    taps = range(0, reach + 1, dilation)
    if is_transposed:  # along the depth, that is a convolution of the spread planes with the taps turned round
        extra, *settings["output_padding"] = attribute(node, "output_padding", [0] * 3)
        before, after = reach - before, reach - after + extra - (stride - 1)
        x, stride, taps = _spread(b, x, stride), 1, taps[::-1]
    if before or after:
        x = b.op("Pad", x, pads=[0, 0, before, 0, 0, 0, 0, after, 0, 0])
    read = [b.op("Slice", x, starts=[tap], ends=[tap - reach or TO_THE_END], axes=[2]) for tap in taps]
    read = [b.transpose(_every(b, each, stride), _DEPTH_BEFORE_CHANNELS) for each in read]
    stacked, plane = b.op("Concat", *read, axis=3), _sizes(b, x, 3, 4)
    first, second = (dims(input_of(node, 1)) or ())[:2]
    group = attribute(node, "group", 1)
    channels = (first if is_transposed else second * group) * kernel[0]
    images = b.op("Reshape", stacked, b.op("Concat", [-1, channels], plane, axis=0))
    order, shape = (_DEPTH_BEFORE_CHANNELS, [-1, second]) if is_transposed else (range(5), [first, -1])
    weights = b.op("Reshape", b.transpose(input_of(node, 1), order), [*shape, *kernel[1:]])
    array = b.constants.get(weights)
    operands = images, weights if array is None else array, *node.inputs[2:]
    result = b.op(node.op_type, *operands, group=group, kernel_shape=kernel[1:], **settings)
    volume = b.op(
        "Reshape", unpacked(b, result, 4), b.op("Concat", _sizes(b, stacked, 0, 1), _sizes(b, result, 1, 2, 3), axis=0)
    )
    return b.op("Transpose", volume, perm=_DEPTH_BEFORE_CHANNELS)


def _sizes(b: Builder, x: ir.Value, *axes: int) -> ir.Value:
    return b.op("Gather", b.op("Shape", x), axes)


def _spread(b: Builder, x: ir.Value, stride: int) -> ir.Value:
    """With stride - 1 planes of zeros behind each plane."""
    if stride == 1:
        return x
    padded = b.op("Pad", b.op("Reshape", x, [0, 0, 0, 1, -1]), pads=[0] * 8 + [stride - 1, 0])
    return b.op("Reshape", padded, b.op("Concat", [0, 0, -1], _sizes(b, x, 3, 4), axis=0))


def _every(b: Builder, x: ir.Value, stride: int) -> ir.Value:
    """Of its planes. A Slice has no steps before opset 10, so a pool picks them."""
    if stride == 1:
        return x
    picked = b.op("MaxPool", b.op("Reshape", x, [0, 0, 0, -1]), kernel_shape=[1, 1], strides=[stride, 1])
    return b.op("Reshape", picked, b.op("Concat", [0, 0, -1], _sizes(b, x, 3, 4), axis=0))
