"""Resizes that weigh many pixels for each new one. Along each axis that is a product with a matrix.

ONNX's antialiased Resize has two of these filters, and neither a shift nor a scale apart from the size.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.errors import Refused
from inspector.lowering.context import Lowering

FLOAT = ir.DataType.FLOAT
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


def _resized(b: Lowering, weights: Callable[[int, ir.Value, ir.Value], ir.Value]) -> ir.Value:
    """`weights` gives the matrix of old by new pixels, from the axis (0 or 1) and its old and new length."""
    image, wanted = b.cast(b.inputs[0], FLOAT), b.int64(b.inputs[1])
    down, across = (weights(i, b.vector([b.size(image, i + 1)]), b.op("Gather", wanted, [i])) for i in (0, 1))
    rows = b.op("MatMul", b.to_channels_first(image, 4), across)
    return b.to_channels_last(b.op("MatMul", b.transpose(down, (1, 0)), rows), 4)


def _places(b: Lowering, old: ir.Value, new: ir.Value) -> tuple[ir.Value, ir.Value]:
    """The old pixels as a column, and the new ones as a row."""
    return b.op("Unsqueeze", b.cast(b.count_to(old), FLOAT), axes=[1]), b.cast(b.count_to(new), FLOAT)


@rule("ResizeArea", "MatMul along each axis, with each pixel's share of the area")
def area(b: Lowering) -> ir.Value:
    def weights(axis: int, old: ir.Value, new: ir.Value) -> ir.Value:
        pixel, place = _places(b, old, new)
        given, wanted = b.cast(old, FLOAT), b.cast(new, FLOAT)
        inset = b.cast(b.op("Greater", new, 1), FLOAT) if b.attr("align_corners", 0) else _ZERO
        scale = b.op("Div", b.op("Sub", given, inset), b.op("Sub", wanted, inset))
        start, end = b.op("Mul", place, scale), b.op("Mul", b.op("Add", place, _ONE), scale)
        edge = b.op("Add", pixel, _ONE)
        edge = b.op("Where", b.op("Less", edge, given), edge, np.float32(np.inf))  # the last pixel goes on for ever
        return b.op("Div", b.op("Relu", b.op("Sub", b.op("Min", end, edge), b.op("Max", start, pixel))), scale)

    return _resized(b, weights)


@rule("ScaleAndTranslate", "MatMul along each axis, with the filter's weights")
def scale_and_translate(b: Lowering) -> ir.Value:
    name = b.attr("kernel_type", "lanczos3").lower()
    if name not in _FILTERS:
        raise Refused(f"its filter {name} is unknown")

    def weights(axis: int, old: ir.Value, new: ir.Value) -> ir.Value:
        pixel, place = _places(b, old, new)
        step, shift = b.op("Reciprocal", b.op("Gather", b.inputs[2], axis)), b.op("Gather", b.inputs[3], axis)
        centre = b.op("Sub", b.op("Mul", b.op("Add", place, _HALF), step), b.op("Mul", step, shift))
        distance = b.op("Abs", b.op("Sub", b.op("Add", pixel, _HALF), centre))
        if b.attr("antialias", 1):
            distance = b.op("Mul", distance, b.op("Reciprocal", b.op("Max", step, _ONE)))
        raw = _FILTERS[name](b, distance)
        total = b.op("ReduceSum", raw, axes=[0])
        is_inside = b.op("And", b.op("GreaterOrEqual", centre, _ZERO), b.op("LessOrEqual", centre, b.cast(old, FLOAT)))
        has_weight = b.op("GreaterOrEqual", b.op("Abs", total), np.float32(1000 * np.finfo(np.float32).tiny))
        return b.op("Where", b.op("And", is_inside, has_weight), b.op("Div", raw, total), _ZERO)

    return _resized(b, weights)


def _within(b: Lowering, x: ir.Value, radius: float, weight: ir.Value) -> ir.Value:
    return b.op("Where", b.op("Less", x, np.float32(radius)), weight, _ZERO)


def _lanczos(radius: int, b: Lowering, x: ir.Value) -> ir.Value:
    turn = b.op("Mul", x, np.float32(math.pi))
    near, far = (b.op("Div", b.op("Sin", each), each) for each in (turn, b.op("Div", turn, np.float32(radius))))
    return _within(b, x, radius, b.op("Where", b.op("Greater", x, np.float32(1e-3)), b.op("Mul", near, far), _ONE))


def _cubic(inner: tuple[float, ...], outer: tuple[float, ...], b: Lowering, x: ir.Value) -> ir.Value:
    """One polynomial up to 1 and another up to 2, each with its highest power first."""

    def value(coefficients: tuple[float, ...]) -> ir.Value:
        result = b.op("Add", b.op("Mul", x, np.float32(coefficients[0])), np.float32(coefficients[1]))
        for each in coefficients[2:]:
            result = b.op("Add", b.op("Mul", result, x), np.float32(each))
        return result

    return _within(b, x, 2, b.op("Where", b.op("Less", x, _ONE), value(inner), value(outer)))


_FILTERS: dict[str, Callable[[Lowering, ir.Value], ir.Value]] = {
    "box": lambda b, x: b.op("Mul", b.op("Add", b.op("Sign", b.op("Sub", _HALF, x)), _ONE), _HALF),
    "triangle": lambda b, x: b.op("Relu", b.op("Sub", _ONE, x)),
    "gaussian": lambda b, x: _within(b, x, 1.5, b.op("Exp", b.op("Mul", b.op("Mul", x, x), np.float32(-2)))),
    "keyscubic": partial(_cubic, (1.5, -2.5, 0, 1), (-0.5, 2.5, -4, 2)),
    "mitchellcubic": partial(_cubic, (7 / 6, -2, 0, 8 / 9), (-7 / 18, 2, -10 / 3, 16 / 9)),
    **{f"lanczos{radius}": partial(_lanczos, radius) for radius in (1, 3, 5)},
}
