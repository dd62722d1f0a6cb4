"""How far a tensor is from its reference. Every element counts.

The worker that computes a tensor also measures it, so that only the source's tensors need room on the disk.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SMALLEST_SCALE = 1e-30  # below this, float32 arithmetic depends on whether a framework flushes denormals
_CHUNK = 2**16
LEAST_MASK = 1e3
_SMALL_PART, _FEWEST_IN_PART = 1 / 16, 4
_PART_FLOOR = 8 * float(np.finfo(np.float32).eps)  # a sigmoid's tail is only as exact as 1 is


class Difference(NamedTuple):
    """The figures of one tensor against its reference."""

    error: float | None = None
    """max |a − b| over max |reference|, in the part of the tensor where that is largest."""
    max_abs: float | None = None
    cosine: float | None = None
    snr: float | None = None
    scale: float = 0.0
    """max |reference|, over all of it."""
    finding: str | None = None
    """A difference that no tolerance excuses: shape, dtype, NaN, Inf, or integers that differ."""
    weakness: str | None = None
    """Why agreement proves little here."""
    proves_nothing: bool = False
    share_differing: float | None = None
    """For integers that differ."""
    same_choice: float | None = None
    """For class scores: the share of rows whose largest is in the same place."""

    def exceeds(self, tolerance: float) -> bool:
        return self.finding is not None or (self.error or 0) > tolerance


def as_dtype_of(reference: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Another tool may choose another precision, or other integers. That is then no finding."""
    kinds = {reference.dtype.kind, actual.dtype.kind}
    is_safe = kinds == {"f"} or (kinds <= set("iub") and np.array_equal(actual.astype(reference.dtype), actual))
    with np.errstate(over="ignore"):
        return actual.astype(reference.dtype, copy=False) if is_safe else actual


def unmasked(values: np.ndarray) -> np.ndarray | None:
    """Attention adds a mask of about -1e9 to its scores, and beside that any scores would agree. These are the rest."""
    if not (low := float(values.min(initial=0))) <= -LEAST_MASK:
        return None
    rest = values > low / 10
    return rest if rest.any() and np.abs(values[rest]).max() <= -low / 100 else None


def measure(reference: np.ndarray, actual: np.ndarray, by_parts: float = 0) -> Difference:
    """With `by_parts`, a slice of far smaller values than the rest is measured against its own largest value.

    That error counts `by_parts` times.
    """
    if reference.shape != actual.shape:
        return Difference(finding=f"The shape is {_text(actual.shape)}, not {_text(reference.shape)}")
    if reference.dtype != actual.dtype and not reference.dtype.kind == actual.dtype.kind == "U":
        return Difference(finding=f"The dtype is {actual.dtype.name}, not {reference.dtype.name}")
    if reference.size == 0:
        return Difference(0.0, 0.0, weakness="The tensor is empty, which proves little")
    finding = weakness = share = None
    if reference.dtype.kind not in "fc" and (count := np.count_nonzero(reference != actual)):
        finding, share = f"{count:,} of {reference.size:,} elements differ", int(count) / reference.size
    if reference.dtype.kind == "U":
        return Difference(None if finding else 0.0, finding=finding)
    expected, got = np.ravel(reference), np.ravel(actual)
    if expected.dtype.kind == "c":
        expected, got = (each.view(each.real.dtype) for each in (expected, got))
    found = _summarise(expected, got, np.float32) if expected.dtype == np.float32 else None
    if found is None or not (1e-9 < found.scale < 1e9 and (found.error or 0) < 0.1):  # float32 will not do for these
        if not (finite := np.isfinite(expected) & np.isfinite(got)).all():
            odd_expected, odd_got = expected[~finite], got[~finite]
            if count := np.count_nonzero((odd_expected != odd_got) & ~(np.isnan(odd_expected) & np.isnan(odd_got))):
                finding = f"NaN or Inf differs from the reference in {count:,} of {reference.size:,} elements"
            if finding:
                return Difference(finding=finding, scale=float(np.abs(expected[np.isfinite(expected)]).max(initial=0)))
            if not finite.any():
                return Difference(weakness="The reference is all NaN or Inf", proves_nothing=True)
            weakness = f"Both are NaN or Inf in {odd_got.size:,} of {reference.size:,} elements"
            expected, got, by_parts = expected[finite], got[finite], 0
        found = _summarise(expected, got, np.float64)
    error = found.error or 0.0
    if error and reference.dtype.kind == "f":
        if found.scale >= LEAST_MASK and (rest := unmasked(expected)) is not None:
            error = max(error, float(np.abs(expected[rest] - got[rest]).max() / max(np.abs(expected[rest]).max(), 1)))
        if by_parts:
            error = max(error, by_parts * _error_in_small_slices(reference, actual, found.scale))
    if found.scale < SMALLEST_SCALE:
        weakness = "The reference is all zeros, which proves little"
    return found._replace(error=error, finding=finding, weakness=weakness, share_differing=share)


def _summarise(expected: np.ndarray, got: np.ndarray, dtype: type) -> Difference:
    """A cache-sized piece at a time. NaN or Inf gives an infinite error."""
    max_abs = scale = energy = cross = noise = 0.0
    with np.errstate(all="ignore"):
        for start in range(0, expected.size, _CHUNK):
            a: np.ndarray = expected[start : start + _CHUNK].astype(dtype, copy=False)
            gap = a - got[start : start + _CHUNK].astype(dtype, copy=False)
            largest = float(np.abs(gap).max())
            max_abs, scale = max(max_abs, math.inf if math.isnan(largest) else largest), max(scale, np.abs(a).max())
            energy += float(np.einsum("i,i", a, a))
            if largest:
                cross += float(np.einsum("i,i", a, gap))
                noise += float(np.einsum("i,i", gap, gap))
    norm = math.sqrt(energy) * math.sqrt(max(energy - 2 * cross + noise, 0))
    snr = 10 * (math.log10(energy) - math.log10(noise)) if noise and energy else None
    cosine = min((energy - cross) / norm, 1.0) if 0 < norm < math.inf else None
    error = math.inf if math.isinf(max_abs) else max_abs / max(float(scale), SMALLEST_SCALE)
    return Difference(error, max_abs, cosine, snr, float(scale))


def _error_in_small_slices(reference: np.ndarray, actual: np.ndarray, scale: float) -> float:
    """Such as the scores beside the boxes. A slice that a Relu has nearly emptied is left out."""
    sizes, error = np.abs(reference), 0.0
    for axis, length in enumerate(reference.shape):
        others, count = tuple(each for each in range(reference.ndim) if each != axis), reference.size // length
        if count >= _FEWEST_IN_PART and (is_small := (scales := sizes.max(others)) < scale * _SMALL_PART).any():
            a, b = (np.compress(is_small, each, axis) for each in (reference, actual))
            is_full = np.count_nonzero(a, others) > count / 2
            gaps = np.abs(a - b).max(others) - _PART_FLOOR * min(scale, 1)
            error = max(error, float((gaps[is_full] / scales[is_small][is_full]).max(initial=0)))
    return error


def _text(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape)) or "scalar"
