"""Interpolation."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import is_channels_last, known, optional, sizes
from inspector.errors import Refused
from inspector.lowering.context import Lowering, Size

_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")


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
    if settings["mode"] == "nearest" and (picked := _pick_if_rounding_differs(b, x, target, scales)) is not None:
        y = picked
    elif scales:
        y = b.op("Resize", x, scales=np.array([1, 1, *map(_for_onnx, scales)], np.float32), **settings)
    else:
        y = b.op("Resize", x, sizes=b.vector([b.size(x, 0), b.size(x, 1), *target]), **settings)
    return b.to_channels_last(y, rank, last)


def _scales(b: Lowering, count: int) -> list[float]:
    tensor = optional(b, "Scale")
    scales = np.ravel(b.attr("scale", []) if tensor is None else known(b, tensor, "scale")).tolist()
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


def _pick_if_rounding_differs(b: Lowering, x: ir.Value, target: list[Size], scales: list[float]) -> ir.Value | None:
    """Paddle multiplies by a rounded ratio, so a position on the border of two cells may fall into the other one."""
    picks, differs, has_corners = [], False, b.attr("align_corners", 1)
    for index, size in enumerate(b.shape(x)[2:]):
        if not isinstance(size, int):
            return None
        count = int(size * scales[index]) if scales else target[index]
        if not isinstance(count, int):
            return None
        steps, one = np.arange(count, dtype=np.float32), np.float32(1)
        ours: np.ndarray
        theirs: np.ndarray
        if has_corners:
            spans = np.float32(size - 1), np.float32(max(count - 1, 1))
            ours, theirs = steps * spans[0] / spans[1] + 0.5, (steps * (spans[0] / spans[1])).astype(float) + 0.5
        elif scales:
            ours, theirs = steps / _for_onnx(scales[index]), steps * (one / np.float32(scales[index]))
        else:
            ours, theirs = steps / (one * count / size), steps * (one * size / count)
        picks.append(np.minimum(theirs.astype(np.int64), size - 1))
        differs |= bool((ours.astype(np.int64) != picks[-1]).any())
    if not differs:
        return None
    for axis, indices in enumerate(picks, 2):
        x = b.op("Gather", x, indices, axis=axis)
    return x
