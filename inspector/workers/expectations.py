"""What a computed tensor should hold, and how far it is from that."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inspector.workers.measure import LEAST_MASK, Difference, as_dtype_of, measure, unmasked
from inspector.workers.tensor_files import Stored, labels_file


class Expectation(NamedTuple):
    """What a tensor should hold."""

    name: str
    stored: Stored
    may_cast: bool = False
    may_reshape: bool = False
    by_parts: float = 0
    codes: Sequence[Any] = ()
    """If it is held in integer codes, their scale and zero point."""
    bounds: Sequence[float] = ()
    """In reduced precision, the range outside of which the model cannot tell values apart."""
    is_scores: bool = False
    steps: int = 0
    """If the reference itself is integer codes, by how many each may be off."""
    may_squeeze: bool = False

    def decoded(self, actual: np.ndarray) -> np.ndarray:
        """Some runtimes hand out the values of their codes."""
        if not self.codes or actual.dtype.kind == "f":
            return actual
        return np.asarray((actual - np.float32(self.codes[1])) * np.float32(self.codes[0]))

    def against(self, actual: np.ndarray, labels: list[Any] | None = None) -> Difference:
        if (
            labels
            and (file := labels_file(self.stored[0])).exists()
            and labels != (own := json.loads(file.read_text()))
        ):
            return Difference(finding=f"The labels are {labels!s:.100}, not {own!s:.100}")
        expected = np.asarray(Stored(*self.stored).load(), order="C")
        if self.may_reshape and actual.ndim != expected.ndim and actual.size == expected.size:
            actual = actual.reshape(expected.shape)
        if self.may_squeeze and actual.squeeze().shape == expected.squeeze().shape:
            actual = actual.reshape(expected.shape)
        actual = self.decoded(actual)
        actual = as_dtype_of(expected, actual) if self.may_cast else actual
        if self.steps and (actual.shape, actual.dtype) == (expected.shape, expected.dtype):
            actual = np.where(np.abs(actual.astype(np.int64) - expected) <= self.steps, expected, actual)
        if (actual.shape, actual.dtype.kind) != (expected.shape, "f") or expected.dtype.kind != "f":
            return measure(expected, actual, self.by_parts)
        found = measure(expected, _within(expected, actual, *self.bounds) if self.bounds else actual, self.by_parts)
        if self.is_scores and expected.size:
            return found._replace(same_choice=float(np.mean(expected.argmax(-1) == actual.argmax(-1))))
        return found


def _within(expected: np.ndarray, actual: np.ndarray, low: float, high: float) -> np.ndarray:
    """Where both are past the same bound, or both are masked, they agree."""
    is_alike = ((expected <= low) & (actual <= low)) | ((expected >= high) & (actual >= high))
    if (rest := unmasked(expected)) is not None:
        is_alike |= ~rest & (actual <= -LEAST_MASK)
    return np.where(is_alike, expected, actual)
