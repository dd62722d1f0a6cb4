"""Resizing and cropping images."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.indexing import column
from inspector.graph.shape_values import multiple
from inspector.lowering.context import Lowering, Size

FLOAT, INT64 = ir.DataType.FLOAT, ir.DataType.INT64
_LARGEST_FACTOR = 32  # float32 puts every multiple of 1/factor on the right side of an integer up to here


def _grid(b: Lowering) -> str:
    if b.attr("align_corners", 0):
        return "align_corners"
    return "half_pixel" if b.attr("half_pixel_centers", 0) else "asymmetric"


def _sizes(b: Lowering, x: ir.Value) -> list[tuple[Any, Any]]:
    """Height and width before and after, as far as they are known."""
    return list(zip(b.shape(x)[2:], b.constants.entries(b.inputs[1]) or (None, None), strict=True))


def _whole_factors(b: Lowering, x: ir.Value) -> list[int] | None:
    candidates = range(1, _LARGEST_FACTOR + 1)
    factors = [next((k for k in candidates if multiple(old, k) == new), 0) for old, new in _sizes(b, x)]
    return factors if all(factors) else None


def _resize(b: Lowering, x: ir.Value, **attributes: Any) -> ir.Value:
    if factors := _whole_factors(b, x):
        attributes["scales"] = np.array([1, 1, *factors], np.float32)
    else:
        attributes["sizes"] = b.vector([b.size(x, 0), b.size(x, 1), b.int64(b.inputs[1])])
    attributes.setdefault("coordinate_transformation_mode", _grid(b))
    return b.to_channels_last(b.op("Resize", x, **attributes), 4)


@rule("ResizeBilinear", "Resize")
def bilinear(b: Lowering) -> ir.Value:
    return _resize(b, b.to_channels_first(b.cast(b.inputs[0], FLOAT), 4), mode="linear")


@rule("ResizeBicubic", "Resize. TensorFlow reads its weights from a table of 1,024 steps", tolerance=2e-3)
def bicubic(b: Lowering) -> ir.Value:
    x, is_keys = b.to_channels_first(b.cast(b.inputs[0], FLOAT), 4), _grid(b) == "half_pixel"
    return _resize(b, x, mode="cubic", cubic_coeff_a=-0.5 if is_keys else -0.75, exclude_outside=int(is_keys))


@rule("ResizeNearestNeighbor", "Resize for a whole factor, else Gather")
def nearest(b: Lowering) -> ir.Value:
    x = b.to_channels_first(b.inputs[0], 4)
    if _grid(b) != "align_corners" and _whole_factors(b, x):
        return _resize(b, x, mode="nearest", nearest_mode="floor", coordinate_transformation_mode="asymmetric")
    # Other factors put samples exactly between pixels, where each runtime's rounding picks its own neighbour.
    for index, axis in enumerate((2, 3)):
        wanted = b.op("Gather", b.int64(b.inputs[1]), [index])
        x = b.op("Gather", x, _nearest_indices(b, b.size(x, axis), wanted), axis=axis)
    return b.to_channels_last(x, 4)


def _nearest_indices(b: Lowering, size: Size, wanted: ir.Value) -> ir.Value:
    """TensorFlow's own arithmetic, in float32."""
    one, half, grid = np.float32(1), np.float32(0.5), _grid(b)
    old, new = b.cast(b.vector([size]), FLOAT), b.cast(wanted, FLOAT)
    last, position = b.op("Sub", old, one), b.cast(b.count_to(wanted), FLOAT)
    if grid == "align_corners":
        position = b.op("Mul", position, b.op("Div", last, b.op("Max", b.op("Sub", new, one), one)))
        index = _round_half_up(b, position)
    else:
        position = b.op("Add", position, half) if grid == "half_pixel" else position
        index = b.op("Floor", b.op("Mul", position, b.op("Div", old, new)))
    return b.cast(b.op("Min", index, last), INT64)


def _round_half_up(b: Lowering, x: ir.Value) -> ir.Value:
    # Adding a half first would round 0.49999997 up.
    floor = b.op("Floor", x)
    return b.op("Add", floor, b.cast(b.op("GreaterOrEqual", b.op("Sub", x, floor), np.float32(0.5)), FLOAT))


@rule("CropAndResize", "Gather of the neighbouring pixels, and their blend")
def crop_and_resize(b: Lowering) -> ir.Value:
    image, boxes, owners = b.cast(b.inputs[0], FLOAT), b.inputs[1], b.int64(b.inputs[2])
    height, width, crop = b.size(image, 1), b.size(image, 2), b.int64(b.inputs[3])
    y, y_inside = _sample_positions(b, boxes, 0, height, b.op("Gather", crop, [0]))
    x, x_inside = _sample_positions(b, boxes, 1, width, b.op("Gather", crop, [1]))
    pixels = b.op("Reshape", image, b.vector([-1, b.size(image, 3)]))
    first_row = b.op("Mul", b.op("Unsqueeze", owners, axes=[1, 2]), height)

    def at(row: ir.Value, col: ir.Value) -> ir.Value:
        row_start = b.op("Mul", b.op("Add", first_row, b.cast(row, INT64)), width)
        return b.op("Gather", pixels, b.op("Add", row_start, b.cast(col, INT64)))

    def blend(low: ir.Value, high: ir.Value, share: ir.Value) -> ir.Value:
        return b.op("Add", low, b.op("Mul", b.op("Sub", high, low), b.op("Unsqueeze", share, axes=[3])))

    if b.attr("method", "bilinear") == "nearest":
        result = at(_round_half_up(b, y), _round_half_up(b, x))
    else:
        top, bottom, left, right = b.op("Floor", y), b.op("Ceil", y), b.op("Floor", x), b.op("Ceil", x)
        across = b.op("Sub", x, left)
        upper, lower = (blend(at(row, left), at(row, right), across) for row in (top, bottom))
        result = blend(upper, lower, b.op("Sub", y, top))
    inside = b.op("Unsqueeze", b.op("And", y_inside, x_inside), axes=[3])
    return b.op("Where", inside, result, np.float32(b.attr("extrapolation_value", 0.0)))


def _sample_positions(b: Lowering, boxes: ir.Value, axis: int, size: Size, count: ir.Value) -> list[ir.Value]:
    """Positions in pixels, clamped to the image, and whether each was inside it. Shaped box, row, column."""
    one = np.float32(1)
    last, steps = b.op("Sub", b.cast(b.vector([size]), FLOAT), one), b.op("Sub", b.cast(count, FLOAT), one)
    low, high = (b.op("Unsqueeze", column(b, boxes, index), axes=[1]) for index in (axis, axis + 2))
    step = b.op("Div", b.op("Mul", b.op("Sub", high, low), last), b.op("Max", steps, one))
    spread = b.op("Add", b.op("Mul", low, last), b.op("Mul", b.cast(b.count_to(count), FLOAT), step))
    centre = b.op("Mul", b.op("Mul", b.op("Add", low, high), np.float32(0.5)), last)
    position = b.op("Unsqueeze", b.op("Where", b.op("Greater", count, 1), spread, centre), axes=[2 - axis])
    clamped = b.op("Min", b.op("Max", position, np.float32(0)), last)
    return [clamped, b.op("Equal", clamped, position)]
