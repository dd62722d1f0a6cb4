"""SSD's prior boxes, which depend on sizes alone."""

import math

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.nodes import static_size
from inspector.lowering.caffe.rules import image_of, is_set, listed, rule
from inspector.lowering.context import Lowering


@rule("PriorBox", "a constant")
def prior_box(b: Lowering) -> ir.Value:
    cells = _sides(b, 0)
    image = _width_and_height(b, "img_w", "img_h", "img_size")
    image = _sides(b, 1) if image is None else image
    step = _width_and_height(b, "step_w", "step_h", "step")
    grid = np.stack(np.meshgrid(*map(np.arange, cells)), axis=-1)[:, :, None]
    centres, halves = (grid + b.attr("offset", 0.5)) * (image / cells if step is None else step), _box_sizes(b) / 2
    corners = np.concatenate([(centres - halves) / image, (centres + halves) / image], axis=-1).reshape(-1, 4)
    variances = listed(b, "variance") or [0.1]
    if len(variances) not in (1, 4):
        raise Refused(f"it has {len(variances)} variances, and takes one or four")
    rows = [corners.clip(0, 1) if b.attr("clip", False) else corners, np.broadcast_to(variances, corners.shape)]
    return b.weight(np.array(rows, np.float32).reshape(1, 2, -1), f"{b.source.name}/priors")


def _sides(b: Lowering, index: int) -> np.ndarray:
    sides = b.shape(image_of(b, index))[:1:-1]
    if static_size(sides) is None:
        raise Refused("its boxes depend on the input's size, which is unknown; fix that with --input")
    return np.array(sides)


def _width_and_height(b: Lowering, width: str, height: str, both: str) -> np.ndarray | None:
    names = (width, height) if is_set(b, width) or is_set(b, height) else (both, both)
    values = np.array([b.attr(name, 0) for name in names])
    return values if values.all() else None


def _box_sizes(b: Lowering) -> np.ndarray:
    """The width and height of each box of a cell, in pixels."""
    smallest, largest, ratios = listed(b, "min_size"), listed(b, "max_size"), [1.0]
    if not smallest or len(largest) not in (0, len(smallest)):
        raise Refused("it needs a min_size, and as many max_size values or none")
    if min(*smallest, *largest, *listed(b, "aspect_ratio"), 1) <= 0:
        raise Refused("its sizes and ratios must be positive")
    for ratio in listed(b, "aspect_ratio"):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if b.attr("flip", True) else [ratio]
    sizes = []
    for index, side in enumerate(smallest):
        sizes.append((side, side))
        if largest:
            sizes.append((math.sqrt(side * largest[index]),) * 2)
        sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
    return np.array(sizes)
