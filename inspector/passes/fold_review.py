"""The numbers behind one batch-norm fold, and what in them deserves a second look."""

from dataclasses import dataclass

import numpy as np

HALF_MAX = float(np.finfo(np.float16).max)
OUTLIER_RATIO = 8.0
"""A scale this many times the median takes three bits from every other channel in per-tensor int8."""


@dataclass(frozen=True)
class Statistics:
    """A batch norm's numbers, by channel."""

    gamma: np.ndarray
    beta: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    epsilon: float

    @property
    def scale(self) -> np.ndarray:
        return self.gamma / np.sqrt(self.variance + self.epsilon)


@dataclass(frozen=True)
class FoldWarning:
    """Something in a batch norm's numbers that the user should look at."""

    channels: tuple[int, ...]
    text: str
    brief: str
    """For a table."""


@dataclass(frozen=True)
class FoldFacts:
    """A fold in one line."""

    layer: str
    folded: tuple[str, ...]
    epsilon: float | None
    scales: tuple[float, ...]
    """The least and the greatest."""
    warnings: list[FoldWarning]


@dataclass(frozen=True)
class Fold:
    """What the Fold panel shows of one site."""

    layer: str
    folded: tuple[str, ...]
    statistics: Statistics | None
    """Of the first batch norm in the chain. None if the chain is Mul and Add alone."""
    scale: np.ndarray
    """Of the whole chain."""
    bias: np.ndarray

    def facts(self, new_weights: np.ndarray) -> FoldFacts:
        scales = (float(self.scale.min()), float(self.scale.max())) if self.scale.size else (1.0, 1.0)
        epsilon = self.statistics.epsilon if self.statistics else None
        return FoldFacts(self.layer, self.folded, epsilon, scales, self.warnings(new_weights))

    def warnings(self, new_weights: np.ndarray) -> list[FoldWarning]:
        found = []
        if self.statistics is not None:
            flat = self.statistics.variance < max(self.statistics.epsilon / 10, 1e-12)
            found += _about(flat, "a variance near zero, so epsilon alone sets the scale", "variance near zero")
        size = np.abs(self.scale)
        outlying = size > OUTLIER_RATIO * np.median(size[size > 0]) if size.any() else size > 0
        found += _about(
            outlying,
            "a far larger scale than the rest, which costs precision in per-tensor quantisation",
            "outlying scale",
        )
        largest = max(float(np.abs(array).max(initial=0)) for array in (new_weights, self.bias))
        if largest > HALF_MAX:
            found.append(
                FoldWarning(
                    (),
                    f"A new weight or bias reaches {largest:.3g} and overflows in half precision.",
                    "overflows float16",
                )
            )
        return found


def _about(is_affected: np.ndarray, finding: str, brief: str) -> list[FoldWarning]:
    channels = np.flatnonzero(is_affected).tolist()
    if not channels:
        return []
    listed = ", ".join(map(str, channels[:5])) + (f" and {len(channels) - 5} more" if len(channels) > 5 else "")
    subject = f"Channel {listed} has" if len(channels) == 1 else f"Channels {listed} have"
    return [FoldWarning(tuple(channels), f"{subject} {finding}.", brief)]
