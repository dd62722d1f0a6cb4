"""What reduced precision costs at the outputs, and which layers it is lost in."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from inspector.compare.reports.numbers import error_text, snr_text
from inspector.workers.measure import Difference

_LARGE_ERROR = 0.05


@dataclass(frozen=True)
class OutputCost:
    """One output of the real model against the source's, over all samples. SNR is in dB, and None where it is exact."""

    output: str
    snr: float | None
    cosine: float | None
    worst_sample: str
    worst_snr: float | None
    top1: float | None
    """For class scores, the share of rows in which both models choose the same class."""

    def describe(self, before: float | None = None) -> str:
        """`before` is its SNR at an earlier step."""
        if self.snr is None:
            return "exact"
        parts = [f"SNR {snr_text(self.snr)}" if self.snr > -math.inf else "NaN or Inf"]
        parts[0] += "" if before is None or before == math.inf else f" (was {snr_text(before)})"
        parts += [] if self.cosine is None else [f"cosine {self.cosine:.5f}"]
        parts += [] if self.top1 is None else [f"top-1 agreement {self.top1:.0%}"]
        parts += [f"worst on {self.worst_sample}, {snr_text(self.worst_snr)}"] * (self.worst_snr != self.snr)
        return "; ".join(parts)


@dataclass(frozen=True)
class LayerCost:
    """One layer that gave up precision."""

    source: str
    converted: str
    held_as: str
    """Such as "int8 weights, uint8"."""
    own_snr: float | None
    """Of its own result."""
    output_snr: float | None = None
    """What the worst output would keep if only this layer were rounded. None if that is all, or was not measured."""
    cause: str | None = None
    """Why its format does not fit."""
    range: tuple[float, float] | None = None
    values: tuple[float, float] | None = None
    """The least and the greatest, over all samples."""
    clipped: float | None = None
    levels: int | None = None


@dataclass(frozen=True)
class DefaultsCost:
    """One output's error on the first sample, with the runtime's default settings and with our exact ones."""

    output: str
    error: float | None
    exact_error: float | None
    finding: str | None = None
    """Such as NaN, which no figure can tell."""

    @property
    def is_large(self) -> bool:
        return self.finding is not None or (self.error or 0) > (self.exact_error or 0) + _LARGE_ERROR

    def describe(self) -> str:
        if self.finding:
            return f"the output {self.output} goes wrong. {self.finding}"
        return f"the output {self.output} is off by {error_text(self.error)} instead of {error_text(self.exact_error)}"


def noise_of(snr: float | None) -> float:
    return 0.0 if snr is None else math.inf if snr < -3000 else 10 ** (-snr / 10)


def snr_of(noise: float) -> float | None:
    return -10 * math.log10(noise) if noise else None


def mean_snr(differences: Iterable[Difference]) -> float | None:
    """Each sample counts alike. NaN or Inf leaves nothing."""
    noises = [math.inf if each.finding else noise_of(each.snr) for each in differences]
    return snr_of(sum(noises) / len(noises)) if noises else None


def output_cost(output: str, by_sample: Mapping[str, Difference]) -> OutputCost:
    def mean(numbers: Iterable[float | None]) -> float | None:
        known = [each for each in numbers if each is not None]
        return sum(known) / len(known) if known else None

    found = by_sample.values()
    worst = max(by_sample, key=lambda name: noise_of(mean_snr([by_sample[name]])))
    cosine, top1 = mean(each.cosine for each in found), mean(each.same_choice for each in found)
    return OutputCost(output, mean_snr(found), cosine, worst, mean_snr([by_sample[worst]]), top1)


def worst_snr(costs: Iterable[OutputCost]) -> float:
    return min((each.snr for each in costs if each.snr is not None), default=math.inf)
