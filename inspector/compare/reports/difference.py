"""Two tensors and their difference as small pictures: the plane in which they differ most."""

from typing import NamedTuple

import numpy as np

LEVELS = 12
"""Of a colour scale, on each side of zero."""
NOT_A_NUMBER = LEVELS + 1
_MOST_CELLS = 48


class Plane(NamedTuple):
    """One two-dimensional cut of a tensor, as a picture."""

    title: str
    rows: tuple[tuple[int, ...], ...]
    """From -LEVELS to LEVELS, or NOT_A_NUMBER."""
    limit: float
    """What LEVELS stands for."""


class DifferencePicture(NamedTuple):
    """What the report shows of a faulty tensor beside the source's."""

    where: str
    """The plane as an index, such as [0, 5, :, :]."""
    worst: tuple[int, ...]
    expected: float
    actual: float
    planes: tuple[Plane, ...]


def difference_of(reference: np.ndarray, actual: np.ndarray, is_channels_last: bool) -> DifferencePicture | None:
    """None for tensors that cannot be subtracted."""
    if reference.shape != actual.shape or not reference.size or {reference.dtype.kind, actual.dtype.kind} & set("OSUc"):
        return None
    dtype = np.float64 if max(reference.itemsize, actual.itemsize) > 4 else np.float32
    one, other = (np.atleast_1d(each).astype(dtype, copy=False) for each in (reference, actual))
    with np.errstate(all="ignore"):
        gap = np.subtract(other, one)
    gap[(one == other) | (np.isnan(one) & np.isnan(other))] = 0
    worst = tuple(map(int, np.unravel_index(np.abs(gap).argmax(), gap.shape)))  # NaN counts as the greatest
    wide = [axis for axis, size in enumerate(gap.shape) if size > 1]
    axes = [1, 2] if is_channels_last and gap.ndim == 4 and {1, 2} <= set(wide) else wide[-2:]
    index = tuple(slice(None) if axis in axes else at for axis, at in enumerate(worst))
    first, second, third = (np.atleast_2d(each[index]) for each in (one, other, gap))
    limit = max(_largest(first), _largest(second))
    planes = (
        _plane("source", first, limit),
        _plane("converted", second, limit),
        _plane("converted − source", third, _largest(third)),
    )
    where = ", ".join(":" if axis in axes else str(at) for axis, at in enumerate(worst))
    return DifferencePicture(f"[{where}]", worst, float(one[worst]), float(other[worst]), planes)


def _largest(plane: np.ndarray) -> float:
    return float(np.abs(plane[np.isfinite(plane)]).max(initial=0))


def _plane(title: str, plane: np.ndarray, limit: float) -> Plane:
    """A cell shows the extreme of the elements that it covers, so that one wrong element stays in sight."""
    low = high = plane
    for axis, size in enumerate(plane.shape):
        starts = np.arange(0, size, -(-size // _MOST_CELLS))
        low, high = np.minimum.reduceat(low, starts, axis), np.maximum.reduceat(high, starts, axis)
    cells = np.where(-low > high, low, high).astype(np.float64)
    levels = np.where(np.isfinite(cells), np.round(cells / (limit or 1) * LEVELS), NOT_A_NUMBER)
    return Plane(title, tuple(map(tuple, levels.astype(int).tolist())), limit)
