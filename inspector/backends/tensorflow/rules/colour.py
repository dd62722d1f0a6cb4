"""Colour adjustments of channels-last RGB images."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.graph.nodes import element_type
from inspector.lowering.context import Lowering


@rule("AdjustContrastv2", "a scaling about each channel's mean")
def adjust_contrast(b: Lowering) -> ir.Value:
    image, factor = b.inputs
    mean = b.op("ReduceMean", image, axes=[-3, -2])
    return b.op("Add", b.op("Mul", b.op("Sub", image, mean), b.cast(factor, element_type(image))), mean)


@rule("AdjustSaturation", "a scaling of each channel's distance from the brightest")
def adjust_saturation(b: Lowering) -> ir.Value:
    image, factor = b.inputs
    value, chroma = _value_and_chroma(b, image)
    saturation = b.op("Mul", _ratio(b, chroma, value), b.cast(factor, element_type(image)))
    new_chroma = b.op("Mul", b.op("Clip", saturation, b.like(image, 0), b.like(image, 1)), value)
    return b.op("Sub", value, b.op("Mul", new_chroma, _ratio(b, b.op("Sub", value, image), chroma)))


@rule("AdjustHue", "the conversion to HSV and back")
def adjust_hue(b: Lowering) -> ir.Value:
    image, turns = b.inputs
    value, chroma = _value_and_chroma(b, image)
    red, green, blue = b.node("Split", image, [1, 1, 1], outputs=3, axis=-1).outputs
    six = b.like(image, 6)

    def sector(start: int, rising: ir.Value, falling: ir.Value) -> ir.Value:
        return b.op("Add", _ratio(b, b.op("Sub", rising, falling), chroma), b.like(image, start))

    hue = b.op("Where", b.op("GreaterOrEqual", green, value), sector(2, blue, red), sector(4, red, green))
    hue = b.op("Where", b.op("GreaterOrEqual", red, value), sector(0, green, blue), hue)
    hue = b.op("Add", hue, b.op("Mul", b.cast(turns, element_type(image)), six))
    # Each channel is value - chroma * clip(min(k, 4 - k), 0, 1), where k = (hue + 5, 3 or 1) mod 6.
    k = b.op("Add", hue, b.like(image, [5, 3, 1]))
    k = b.op("Sub", k, b.op("Mul", b.op("Floor", b.op("Div", k, six)), six))
    drop = b.op("Clip", b.op("Min", k, b.op("Sub", b.like(image, 4), k)), b.like(image, 0), b.like(image, 1))
    return b.op("Sub", value, b.op("Mul", chroma, drop))


def _value_and_chroma(b: Lowering, image: ir.Value) -> tuple[ir.Value, ir.Value]:
    value = b.op("ReduceMax", image, axes=[-1])
    return value, b.op("Sub", value, b.op("ReduceMin", image, axes=[-1]))


def _ratio(b: Lowering, part: ir.Value, whole: ir.Value) -> ir.Value:
    """Zero where `whole` is not positive."""
    zero = b.like(whole, 0)
    return b.op("Where", b.op("Greater", whole, zero), b.op("Div", part, whole), zero)
