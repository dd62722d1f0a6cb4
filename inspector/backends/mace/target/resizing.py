"""Resize and Upsample."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.target.builder import CHANNEL, NetBuilder, framed, order_in, shape_of
from inspector.backends.mace.target.net import View
from inspector.backends.mace.target.registry import rule
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of, optional_input

_COORDINATES: dict[str, dict[str, Any]] = {
    "asymmetric": {},
    "half_pixel": {"coordinate_transformation_mode": 1},
    "pytorch_half_pixel": {"coordinate_transformation_mode": 2},
    "align_corners": {"align_corners": 1},
}
_NEAREST = (("asymmetric", "floor"), ("half_pixel", "round_prefer_ceil"), ("align_corners", "round_prefer_ceil"))
"""What MACE computes. Only the first is established on the GPU."""


@rule("Resize Upsample")
def resize(b: NetBuilder, node: ir.Node) -> View:
    x, is_old = input_of(node), b.constants.opset < 11
    before, after, mode = shape_of(x), shape_of(node.outputs[0]), attribute(node, "mode", "nearest")
    coordinates = attribute(node, "coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    lengths = {axis: pair for axis, pair in enumerate(zip(before, after, strict=True)) if pair[0] != pair[1]}
    if mode == "cubic" or attribute(node, "antialias") or len(lengths) > 2:
        raise Refused("only nearest and linear resizing of two axes, without antialiasing, is written for MACE")
    if not _scales_are_whole(b, node):
        raise Refused("its scales do not give whole sizes, and MACE works them out from the sizes")
    if mode == "nearest":
        if is_old and any(new < old for old, new in lengths.values()):
            raise Refused("runtimes do not agree on which cells it picks before opset 11")
        ours = coordinates, attribute(node, "nearest_mode", "floor" if is_old else "round_prefer_floor")
        offered = _NEAREST[: 1 if b.net.is_gpu else None]
        same = (each for each in offered if all(_picks(*each, *p) == _picks(*ours, *p) for p in lengths.values()))
        coordinates = next(same, (None,))[0]
    if coordinates not in _COORDINATES:
        raise Refused("MACE has no resizing that samples at the same places")
    frame = b.frame(x)
    if {frame[0], frame[CHANNEL]} & set(lengths) or not set(lengths) <= set(frame):
        frame = b.frame(x, dict(enumerate(lengths, 1)))
    op, shape = "ResizeNearestNeighbor" if mode == "nearest" else "ResizeBilinear", framed(after, frame)
    return View(b.op(op, [b.image(x, frame)], shape, size=shape[1:3], **_COORDINATES[coordinates]), order_in(frame))


def _scales_are_whole(b: NetBuilder, node: ir.Node) -> bool:
    if attribute(node, "keep_aspect_ratio_policy", "stretch") != "stretch":
        return False
    given = optional_input(node, 1 if b.constants.opset < 11 else 2)
    scales = attribute(node, "scales", ()) if given is None else b.constant(given, "scales").tolist()
    before, after = shape_of(input_of(node)), shape_of(node.outputs[0])
    pairs = zip(attribute(node, "axes") or range(len(before)), scales, strict=False)
    return all(np.float32(after[axis] / before[axis]) == np.float32(scale) for axis, scale in pairs)


def _picks(coordinates: str, rounding: str, old: int, new: int) -> list[int] | None:
    """The input cell of each output cell, in whole numbers so that ties are exact."""
    cells = np.arange(new)
    half_pixel = (2 * cells + 1) * old - new, 2 * new
    fractions = {
        "asymmetric": (cells * old, new),
        "half_pixel": half_pixel,
        "pytorch_half_pixel": half_pixel if new > 1 else (cells, 1),
        "align_corners": (cells * (old - 1), max(new - 1, 1)),
        "tf_half_pixel_for_nn": ((2 * cells + 1) * old, 2 * new),
    }
    if coordinates not in fractions:
        return None
    top, bottom = fractions[coordinates]
    raised = {"floor": 0, "ceil": 2 * bottom - 1, "round_prefer_ceil": bottom, "round_prefer_floor": bottom - 1}
    return np.clip((2 * top + raised[rounding]) // (2 * bottom), 0, old - 1).tolist()
