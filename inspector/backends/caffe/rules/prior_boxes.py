"""SSD's prior boxes, which depend on sizes alone."""

import math
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import image_of, is_set, listed, rule
from inspector.errors import Refused
from inspector.graph.nodes import static_size
from inspector.lowering.context import Lowering

_MOST_PRIORS = 2**24


class Priors(NamedTuple):
    """`cells`, `image` and `step` each hold a width and a height."""

    cells: np.ndarray
    image: np.ndarray
    step: np.ndarray | None
    offset: float
    smallest: list[float]
    largest: list[float]
    ratios: list[float]
    flip: bool
    clip: bool
    variances: list[float]


@rule("PriorBox", "a constant")
def prior_box(b: Lowering) -> ir.Value:
    return b.weight(prior_table(priors_of(b)), f"{b.source.name}/priors")


def priors_of(b: Lowering) -> Priors:
    image = _width_and_height(b, "img_w", "img_h", "img_size")
    return Priors(
        cells=_sides(b, 0),
        image=_sides(b, 1) if image is None else image,
        step=_width_and_height(b, "step_w", "step_h", "step"),
        offset=b.attr("offset", 0.5),
        smallest=listed(b, "min_size"),
        largest=listed(b, "max_size"),
        ratios=listed(b, "aspect_ratio"),
        flip=bool(b.attr("flip", True)),
        clip=bool(b.attr("clip", False)),
        variances=listed(b, "variance") or [0.1],
    )


def prior_table(priors: Priors) -> np.ndarray:
    """A row of corners and a row of variances."""
    image, step = priors.image, priors.image / priors.cells if priors.step is None else priors.step
    if math.prod(priors.cells.tolist()) * len(_box_sizes(priors)) > _MOST_PRIORS:
        raise Refused(f"it makes more than {_MOST_PRIORS:,} boxes")
    grid = np.stack(np.meshgrid(*map(np.arange, priors.cells)), axis=-1)[:, :, None]
    centres, halves = (grid + priors.offset) * step, _box_sizes(priors) / 2
    corners = np.concatenate([(centres - halves) / image, (centres + halves) / image], axis=-1).reshape(-1, 4)
    if len(priors.variances) not in (1, 4):
        raise Refused(f"it has {len(priors.variances)} variances, and takes one or four")
    rows = [corners.clip(0, 1) if priors.clip else corners, np.broadcast_to(priors.variances, corners.shape)]
    return np.array(rows, np.float32).reshape(1, 2, -1)


def distinct_ratios(priors: Priors) -> list[float]:
    """Those that add boxes, without their flips."""
    ratios, known = [], [1.0]
    for ratio in priors.ratios:
        if all(abs(ratio - each) >= 1e-6 for each in known):
            ratios.append(ratio)
            known += [ratio, 1 / ratio] if priors.flip else [ratio]
    return ratios


def _sides(b: Lowering, index: int) -> np.ndarray:
    sides = b.shape(image_of(b, index))[:1:-1]
    if static_size(sides) is None:
        raise Refused("its boxes depend on the input's size, which is unknown; fix that with --input")
    return np.array(sides)


def _width_and_height(b: Lowering, width: str, height: str, both: str) -> np.ndarray | None:
    names = (width, height) if is_set(b, width) or is_set(b, height) else (both, both)
    values = np.array([b.attr(name, 0) for name in names])
    return values if values.all() else None


def _box_sizes(priors: Priors) -> np.ndarray:
    """The width and height of each box of a cell, in pixels."""
    smallest, largest = priors.smallest, priors.largest
    if not smallest or len(largest) not in (0, len(smallest)):
        raise Refused("it needs a min_size, and as many max_size values or none")
    if min(*smallest, *largest, *priors.ratios, 1) <= 0:
        raise Refused("its sizes and ratios must be positive")
    ratios = [each for ratio in distinct_ratios(priors) for each in ([ratio, 1 / ratio] if priors.flip else [ratio])]
    sizes = []
    for index, side in enumerate(smallest):
        sizes.append((side, side))
        if largest:
            sizes.append((math.sqrt(side * largest[index]),) * 2)
        sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios]
    return np.array(sizes)
