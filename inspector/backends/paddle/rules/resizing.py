"""Interpolation."""

from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import is_channels_last, known, optional, sizes
from inspector.errors import Refused
from inspector.graph.nodes import Dim
from inspector.lowering.context import Lowering, Size

_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")
_LONGEST_AXIS = 2**16
_OVERSHOOT = 3 / 32  # less the cubic kernel's weight at a distance of 1.5


class _Axis(NamedTuple):
    """One axis that is resized, to a size or by a scale."""

    number: int
    size: Dim
    goal: Size | float

    @property
    def length(self) -> int | None:
        """Of the result, if that is known now."""
        if isinstance(self.goal, float):
            return int(self.size * self.goal) if isinstance(self.size, int) else None
        return self.goal if isinstance(self.goal, int) else None


@rule(" ".join(f"{method}_interp {method}_interp_v2" for method in _METHODS), "Resize")
def interpolate(b: Lowering) -> ir.Value:
    rank, last = b.rank(b.inputs[0]), is_channels_last(b)
    x = b.to_channels_first(b.inputs[0], rank, last)
    target = sizes(b, "SizeTensor OutSize")
    scales = [] if target else _scales(b, rank - 2)
    if not target and not scales:
        target = [b.attr(name) for name in ("out_d", "out_h", "out_w")[5 - rank :]]
    if any(isinstance(size, int) and size < 1 for size in target):
        raise Refused("it has neither a size nor a scale")
    settings = _sampling(b)
    axes = [
        _Axis(index, size, each)
        for index, (size, each) in enumerate(zip(b.shape(x)[2:], scales or target, strict=True), 2)
    ]
    if settings["mode"] == "cubic" and not b.attr("align_corners", 1):
        for axis in axes:
            x = _overshoot_if_single(b, x, axis)
    if settings["mode"] == "nearest" and any(_may_pick_others(b, axis) for axis in axes):
        y = _picked(b, x, axes)
    elif scales and not (b.attr("align_corners", 1) and any(map(_may_be_longer, axes))):
        y = b.op("Resize", x, scales=np.array([1, 1, *map(_for_onnx, scales)], np.float32), **settings)
        for axis in filter(_may_be_longer, axes):
            y = b.op("Slice", y, [0], b.vector([_length(b, x, axis)]), [axis.number])
    else:
        lengths = [_length(b, x, axis) for axis in axes]
        y = b.op("Resize", x, sizes=b.vector([b.size(x, 0), b.size(x, 1), *lengths]), **settings)
    return b.to_channels_last(y, rank, last)


def _scales(b: Lowering, count: int) -> list[float]:
    tensor = optional(b, "Scale")
    scales = np.ravel(b.attr("scale", []) if tensor is None else known(b, tensor, "scale")).astype(float).tolist()
    return [] if not scales or min(scales) <= 0 else scales * count if len(scales) == 1 else scales[:count]


def _for_onnx(scale: float) -> np.float32:
    """Of 10 cells, Paddle makes 6 with a float32 0.7 and 7 with a float64 one. Every ONNX runtime must agree."""
    stored = np.float32(scale)
    if float(stored) < scale:
        return np.nextafter(stored, np.float32(np.inf))
    return np.nextafter(stored, np.float32(0)) if scale == float(stored) < float(str(stored)) else stored


def _sampling(b: Lowering) -> dict[str, Any]:
    method, has_corners = b.source.op_type.partition("_")[0], b.attr("align_corners", 1)
    settings: dict[str, Any] = {"mode": {"nearest": "nearest", "bicubic": "cubic"}.get(method, "linear")}
    if method == "nearest":
        settings["nearest_mode"] = "round_prefer_ceil" if has_corners else "floor"
    if has_corners:
        positions = "align_corners"
    elif method == "bicubic" or (method != "nearest" and b.attr("align_mode", 1) == 0):
        positions = "pytorch_half_pixel"
    else:
        positions = "asymmetric"
    return settings | {"coordinate_transformation_mode": positions}


def _length(b: Lowering, x: ir.Value, axis: _Axis) -> Size:
    if axis.length is not None:
        return axis.length
    if not isinstance(axis.goal, float):
        return axis.goal
    return b.int64(b.op("Mul", b.cast(b.vector([b.size(x, axis.number)]), ir.DataType.DOUBLE), np.float64(axis.goal)))


def _may_be_longer(axis: _Axis) -> bool:
    """Of 90 cells, Paddle makes 62 with a float64 0.7, and ONNX, which multiplies in float32, 63."""
    if not isinstance(scale := axis.goal, float):
        return False
    cells = np.array([axis.size]) if isinstance(axis.size, int) else np.arange(_LONGEST_AXIS)
    return bool((np.floor(cells.astype(np.float32) * _for_onnx(scale)) != np.floor(cells * scale)).any())


def _as_float(b: Lowering, size: Size) -> ir.Value:
    return b.cast(b.vector([size]) if isinstance(size, int) else size, ir.DataType.FLOAT)


def _overshoot_if_single(b: Lowering, x: ir.Value, axis: _Axis) -> ir.Value:
    """For a result of one cell, ONNX reads position 0 and Paddle position -0.5, where the cubic overshoots."""
    if axis.length not in (None, 1) or (isinstance(axis.goal, float) and axis.goal >= 2):
        return x
    share: Any = b.like(x, _OVERSHOOT)
    if axis.length is None:
        share = b.op("Mul", b.cast(b.op("Equal", _length(b, x, axis), 1), x.dtype), share)
    pair = b.op("Slice", x, [0], [2], [axis.number])  # of an axis of one cell, both ends are that cell
    first, second = (b.op("Gather", pair, [end], axis=axis.number) for end in (0, -1))
    return b.op("Add", x, b.op("Mul", b.op("Sub", first, second), share))


def _may_pick_others(b: Lowering, axis: _Axis) -> bool:
    """Paddle multiplies by a rounded ratio, so a position on the border of two cells may fall into the other one."""
    size, count, one = axis.size, axis.length, np.float32(1)
    steps = np.arange(_LONGEST_AXIS if count is None else count, dtype=np.float32)
    ours: np.ndarray
    theirs: np.ndarray
    if isinstance(axis.goal, float) and not b.attr("align_corners", 1):
        ours, theirs = steps / _for_onnx(axis.goal), steps * np.float32(1 / axis.goal)
    elif count is None or not isinstance(size, int):
        return count != 1
    elif b.attr("align_corners", 1):
        spans = np.float32(size - 1), np.float32(max(count - 1, 1))
        ours, theirs = steps * spans[0] / spans[1] + 0.5, (steps * (spans[0] / spans[1])).astype(float) + 0.5
    else:
        ours, theirs = steps / (one * count / size), steps * (one * size / count)
    return bool((ours.astype(np.int64) != theirs.astype(np.int64)).any())


def _picked(b: Lowering, x: ir.Value, axes: list[_Axis]) -> ir.Value:
    """Nearest cells by Paddle's own arithmetic, which folds to constants where the sizes are known."""
    before, after, one = (
        [b.size(x, axis.number) for axis in axes],
        [_length(b, x, axis) for axis in axes],
        np.float32(1),
    )
    for axis, size, count in zip(axes, before, after, strict=True):
        steps = b.cast(b.count_to(count), ir.DataType.FLOAT)
        if b.attr("align_corners", 1):
            spans = [b.op("Sub", _as_float(b, each), one) for each in (size, count)]
            positions = b.op("Mul", steps, b.op("Div", spans[0], b.op("Max", spans[1], one)))
            # Halves round up. Adding 0.5 would itself be rounded.
            cells = b.op("Div", b.op("Add", b.int64(b.op("Add", positions, positions)), 1), 2)
        elif isinstance(axis.goal, float):
            ratio: Any = np.float32(1 / axis.goal)
            if 1 < axis.goal < 2:  # if no size changes, Paddle copies the input
                change = b.op("ReduceSum", b.op("Abs", b.op("Sub", b.vector(after), b.vector(before))))
                ratio = b.op("Where", b.op("Equal", change, 0), one, ratio)
            cells = b.int64(b.op("Mul", steps, ratio))
        else:
            cells = b.int64(b.op("Mul", steps, b.op("Div", _as_float(b, size), _as_float(b, count))))
        x = b.op("Gather", x, b.op("Min", cells, b.op("Sub", size, 1)), axis=axis.number)
    return x
