"""The result of a comparison."""

import functools
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Verdict = Literal["match", "mismatch", "incomplete"]
Status = Literal["ok", "fault", "inherited", "unchecked"]


@dataclass(frozen=True)
class Layer:
    """One tensor of the source against its twin. Errors are max |a − b| over max |reference|."""

    source: str
    converted: str
    status: Status
    error: float | None = None
    """Accumulated from the model's inputs, as are `max_abs` and `cosine`."""
    local_error: float | None = None
    """With this layer's inputs taken from the reference."""
    max_abs: float | None = None
    cosine: float | None = None
    cause: str | None = None
    tolerance: float | None = None
    shape: tuple[int, ...] | None = None
    node: str | None = None
    """The converted node that produces it."""
    is_output: bool = False
    note: str | None = None
    snr: float | None = None
    """The layer's own signal-to-noise ratio, in dB. None where it is exact."""
    is_unsure: bool = False
    """Whether the two tensors may not be meant to agree."""


@dataclass(frozen=True)
class Unsupported:
    node: str
    op: str
    reason: str


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    reference: str | None
    """The framework that ran the source. None if nothing was run."""
    layers: tuple[Layer, ...]
    unsupported: tuple[Unsupported, ...]
    model: str
    step: str
    feed: str | None = None
    notes: tuple[str, ...] = ()
    """What could not be checked, or limits the verdict."""
    runtime: str | None = None
    """What ran the converted model."""

    @property
    def faults(self) -> list[Layer]:
        return list(self._faults)

    @functools.cached_property
    def _faults(self) -> tuple[Layer, ...]:
        return tuple(layer for layer in self.layers if layer.status == "fault")

    def summary(self) -> str:
        counts = Counter(layer.status for layer in self.layers)
        passed, total = counts["ok"] + counts["inherited"], len(self.layers)
        unchecked = f", {counts['unchecked']} unchecked" if counts["unchecked"] else ""
        if self.verdict == "mismatch":
            return f"Mismatch: {counts['fault']} of {total} layers at fault{unchecked}"
        if self.verdict == "match":
            return f"Match: {passed} of {total} layers agree{unchecked}"
        return (
            f"Incomplete: {passed} of {total} layers agree{unchecked}" if total else "Incomplete: nothing was compared"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .json, .csv or .html, by the suffix."""
        from inspector.compare.reports.files import write_report  # it imports this module

        write_report(self, Path(path))


def error_text(number: float | None, digits: int = 1) -> str:
    if not number:
        return "" if number is None else "0"
    return f"{number:.{digits}e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
