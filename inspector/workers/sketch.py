"""A few numbers of a tensor: enough to look for it among the source's, without storing it."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inspector.workers.measure import unmasked

_PLACES = np.sort(np.random.default_rng(0).random(256))


class Sketch(NamedTuple):
    """`low`, `high` and `size` leave out NaN, Inf and masks, and are the same in any axis order."""

    shape: tuple[int, ...]
    is_float: bool
    low: float
    high: float
    size: float
    """The root mean square."""
    probes: np.ndarray
    """The elements at `places`."""

    @property
    def scale(self) -> float:
        return max(abs(self.low), abs(self.high))

    @property
    def is_flat(self) -> bool:
        """Whether it is one value throughout, as many tensors are that have nothing to do with each other."""
        return self.low == self.high and (not self.is_float or self.probes.size != 1 or not self.size)

    def packed(self) -> list[Any]:
        return [*self[:-1], base64.b64encode(self.probes.tobytes()).decode()]

    @classmethod
    def unpacked(cls, packed: Sequence[Any]) -> "Sketch":
        shape, is_float, low, high, size, probes = packed
        return cls(tuple(shape), is_float, low, high, size, np.frombuffer(base64.b64decode(probes), np.float32))


def places(count: int) -> np.ndarray:
    """Which of so many elements are probed."""
    return np.arange(count) if count <= len(_PLACES) else (_PLACES * count).astype(np.intp)


def probes_of(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return array.flat[places(array.size)].astype(np.float32)


def sketch_of(array: np.ndarray) -> Sketch | None:
    """None for text and complex numbers."""
    if array.dtype.kind not in "fiub":
        return None
    values = np.ravel(array if array.dtype in (np.float32, np.float64) else array.astype(np.float32), "K")
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if not -1e3 < low <= high < 1e9:
        values = values[np.isfinite(values)].astype(np.float64)
        values = values if (rest := unmasked(values)) is None else values[rest]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    # In pieces, or the rounding of a long sum would depend on the axis order.
    pieces = (values[start : start + 2**14] for start in range(0, values.size, 2**14))
    energy = sum(float(np.einsum("i,i", piece, piece)) for piece in pieces)
    return Sketch(
        array.shape, array.dtype.kind == "f", low, high, (energy / max(values.size, 1)) ** 0.5, probes_of(array)
    )
