"""How one tensor's reference lies in the range that the real model gives it."""

from dataclasses import dataclass

import numpy as np

from inspector.compare.pairing.finding import pairing_of
from inspector.compare.precision.fit import fit_of
from inspector.compare.reports.report import Layer
from inspector.compare.tensors import pair_of
from inspector.compare.trial import Trial
from inspector.errors import InspectorError
from inspector.graph.formats import Format
from inspector.workers.measure import unmasked

_BINS, _UNEVEN, _FEWEST_IN_CHANNEL = 96, 8, 4


@dataclass(frozen=True, eq=False)
class Spread:
    """The figures are of one sample."""

    edges: np.ndarray
    counts: np.ndarray
    range: tuple[float, float] | None
    """None for a tensor in float32."""
    clipped: float
    levels: tuple[int, int] | None
    """The codes that are used, and those that there are."""
    by_channel: tuple[int, np.ndarray] | None
    """An axis and the levels that each of its channels spans, if that differs much between them."""


def spread_of(trial: Trial, layer: Layer) -> Spread:
    pair = pair_of(layer, pairing_of(trial), trial)
    array, held = trial.reference.stored(pair.origin).load(), pair.held
    values = (
        array[np.isfinite(array) if (rest := unmasked(array)) is None else rest]
        if array.dtype.kind == "f"
        else np.zeros(0)
    )
    if not values.size:
        raise InspectorError(f"{layer.source} has no finite floats on this sample.")
    counts, edges = np.histogram(values.astype(np.float64), _BINS)
    if held is None or held.is_float:
        clipped = float(np.mean(np.abs(values) > held.limits[1])) if held else 0.0
        return Spread(edges, counts, held.limits if held else None, clipped, None, None)
    held = held if held.range else held.fitted(float(edges[0]), float(edges[-1]))
    fit, (first, last) = fit_of(array, held), held.limits
    codes = np.nan_to_num(np.rint(held.rounded(array) / held.steps_for(array)[0]))
    levels = np.unique(codes).size, int(last - first + 1)
    return Spread(edges, counts, held.range, fit.clipped / fit.size, levels, _by_channel(codes, held))


def _by_channel(codes: np.ndarray, held: Format) -> tuple[int, np.ndarray] | None:
    """Channels come first in an image, and first or last in a sequence."""
    has_own_scales = held.scale is not None and held.scale.ndim > 0
    axes = [held.axis % codes.ndim] if has_own_scales else {3: [1, 2], 4: [1], 5: [1]}.get(codes.ndim, [])
    spans = {
        axis: np.ptp(codes, tuple(each for each in range(codes.ndim) if each != axis)) + 1
        for axis in axes
        if codes.size >= _FEWEST_IN_CHANNEL * codes.shape[axis]
    }

    def unevenness(axis: int) -> float:
        return spans[axis].max() / np.quantile(spans[axis], 0.25)

    axis = max(spans, key=unevenness, default=None)
    return (axis, spans[axis]) if axis is not None and (has_own_scales or unevenness(axis) >= _UNEVEN) else None
