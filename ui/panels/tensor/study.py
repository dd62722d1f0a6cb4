"""The figures that the Tensor panel shows. They read every element, so they are worked out on a lane."""

import math
from dataclasses import dataclass

import numpy as np

from inspector.errors import InspectorError
from inspector.graph.nodes import shape_text

_BINS, _MOST_LISTED = 48, 50

Index = tuple[int, ...]


@dataclass(frozen=True)
class Planes:
    """A tensor as flat pictures, by batch and channel. With fewer than four axes, a picture holds all channels."""

    shape: tuple[int, ...]
    order: tuple[int, ...]
    """The tensor's axes, as batch, channel and the rest."""

    @property
    def sizes(self) -> tuple[int, ...]:
        """Batches, channels, rows and columns."""
        shape = [self.shape[axis] for axis in self.order]
        if len(shape) == 3:
            return shape[0], 1, shape[1], shape[2]
        if len(shape) < 3:
            return (1, 1, 1, 1, *shape)[-4:]
        return shape[0], shape[1], math.prod(shape[2:-1]), shape[-1]

    def plane(self, array: np.ndarray, batch: int, channel: int) -> np.ndarray:
        moved = array.transpose(self.order)
        for position in (batch, channel)[: max(array.ndim - 2, 0)]:
            moved = moved[position]
        return moved.reshape(self.sizes[2:])

    def index_of(self, place: Index) -> Index:
        moved = np.unravel_index(np.ravel_multi_index(place, self.sizes), [self.shape[axis] for axis in self.order])
        return tuple(int(moved[self.order.index(axis)]) for axis in range(len(self.order)))

    def place_of(self, index: Index) -> Index:
        flat = 0
        for axis in self.order:
            flat = flat * self.shape[axis] + index[axis]
        return tuple(map(int, np.unravel_index(flat, self.sizes)))


@dataclass(frozen=True, eq=False)
class Study:
    """A tensor beside its reference, with the figures that are drawn of them."""

    arrays: dict[str, np.ndarray]
    """`converted`, and `reference` and `difference` if it has a twin of the same shape."""
    planes: Planes
    limits: dict[str, float]
    """The largest finite magnitude of each array."""
    bins: np.ndarray
    counts: dict[str, np.ndarray]
    by_channel: np.ndarray
    """The largest magnitude in each channel: of the difference, or without one of the tensor."""
    worst: list[Index]
    remark: str


def study(reference: np.ndarray | None, converted: np.ndarray, order: tuple[int, ...]) -> Study:
    arrays, remark = {"converted": _as_numbers(converted)}, ""
    if reference is not None and reference.shape != converted.shape:
        remark = f"The reference is {shape_text(reference.shape)}, so the two cannot be laid over each other."
    elif reference is not None:
        arrays = {"reference": _as_numbers(reference), **arrays}
        arrays["difference"] = _difference(arrays["reference"], arrays["converted"])
    finite = {name: array[np.isfinite(array)].astype(np.float64) for name, array in arrays.items()}
    limits = {name: float(np.abs(values).max(initial=0)) for name, values in finite.items()}
    if odd := converted.size - finite["converted"].size:
        remark = f"{remark} {odd:,} elements are NaN or Inf, drawn in black.".strip()
    sides = {name: values for name, values in finite.items() if name != "difference" and values.size}
    low = min((values.min() for values in sides.values()), default=0)
    high = max((values.max() for values in sides.values()), default=0)
    edges = np.linspace(low, high if high > low else low + max(abs(low), 1), _BINS + 1)
    counts = {name: np.histogram(values, edges)[0] for name, values in sides.items()}
    size = np.abs(arrays.get("difference", arrays["converted"]).astype(np.float64))
    size = np.where(np.isnan(size), np.inf, size)
    channel = order[min(1, len(order) - 1)] if order else None
    by_channel = np.atleast_1d(size.max(axis=tuple(axis for axis in order if axis != channel)))
    flat = size.ravel()
    largest = np.argpartition(flat, -min(_MOST_LISTED, flat.size))[-_MOST_LISTED:]
    ranked = sorted(largest.tolist(), key=lambda place: (-flat[place], place))
    worst = [tuple(map(int, np.unravel_index(place, size.shape))) for place in ranked if flat[place]]
    return Study(arrays, Planes(converted.shape, order), limits, edges, counts, by_channel, worst, remark)


def _as_numbers(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "OSUc":
        raise InspectorError(f"A tensor of {'complex numbers' if array.dtype.kind == 'c' else 'text'} is not drawn.")
    if array.size == 0:
        raise InspectorError(f"This tensor is {shape_text(array.shape)}, so it has no elements.")
    return np.asarray(array if array.dtype.kind in "biuf" else array.astype(np.float32))  # bfloat16, int4, …


def _difference(reference: np.ndarray, converted: np.ndarray) -> np.ndarray:
    """Zero where both hold the same NaN or Inf."""
    dtype = np.result_type(reference.dtype, converted.dtype, np.float32)
    with np.errstate(all="ignore"):
        difference = converted.astype(dtype) - reference.astype(dtype)
    return np.where((reference == converted) | (np.isnan(reference) & np.isnan(converted)), 0, difference)
