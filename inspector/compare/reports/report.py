"""The result of a check. It is a value: nothing that is done afterwards changes it."""

import functools
import os
from collections import Counter
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from inspector.compare.precision.costs import DefaultsCost, LayerCost, OutputCost
from inspector.compare.reports.background import Background
from inspector.compare.reports.files import write_report
from inspector.compare.verdict import Doubt, Status, Verdict


@dataclass(frozen=True)
class Layer:
    """One row: a converted tensor against the source's, on the sample where it did worst.

    An *accumulated* figure is of the model run from its inputs. A *local* one is of this layer alone, with its inputs
    taken from the reference. Errors are max |a − b| over max |reference|.
    """

    source: str
    converted: str
    status: Status
    error: float | None = None
    """Accumulated, as are `max_abs` and `cosine`."""
    local_error: float | None = None
    max_abs: float | None = None
    cosine: float | None = None
    cause: str | None = None
    tolerance: float | None = None
    shape: tuple[int, ...] | None = None
    node: str | None = None
    """The node that produces it, in the graph that is drawn."""
    is_output: bool = False
    note: str | None = None
    snr: float | None = None
    """The local signal-to-noise ratio, in dB. None where the layer is exact."""
    is_unsure: bool = False
    """Whether the two tensors may not be meant to agree."""
    sample: str | None = None
    accumulated_snr: float | None = None
    local_max_abs: float | None = None
    local_cosine: float | None = None
    iteration: int | None = None
    """For a fault in a Loop's body, the first that shows it, from 1 on. `node` is then a node of the body."""
    source_line: str | None = None
    """For a fault, where the author's program computes it, and on a second line the code there."""
    source_nodes: str | None = None
    """For a fault with no cause, the layer's nodes with their attributes, one on each line."""
    converted_nodes: str | None = None


@dataclass(frozen=True)
class Unsupported:
    """A node that cannot be lowered or written."""

    node: str
    op: str
    reason: str


@dataclass(frozen=True)
class Report:
    """The verdict on one subject, and all that it rests on."""

    verdict: Verdict
    reference: str | None
    """The framework that ran the source. None if nothing was run."""
    layers: tuple[Layer, ...]
    unsupported: tuple[Unsupported, ...]
    model: str
    step: str
    feed: str | None = None
    """What was tried, in words."""
    notes: tuple[str, ...] = ()
    """The doubts in words, and what else the reader should know."""
    runtime: str | None = None
    """What ran the converted model."""
    doubts: tuple[Doubt, ...] = ()
    samples: tuple[str, ...] = ()
    weighted_layers: int = 0
    """The convolutions, matrix products, attention and recurrent layers of the converted model."""
    covered_layers: int = 0
    """Those of them that were compared, on a sample that could have shown a fault."""
    reordered: tuple[str, ...] = ()
    """The inputs and outputs whose axes are in another order than the source's, in words."""
    output_costs: tuple[OutputCost, ...] = ()
    """In reduced precision, what each output has lost."""
    layer_costs: tuple[LayerCost, ...] = ()
    """The layers that gave up precision, by their effect on the outputs, the worst first."""
    fixes: tuple[Any, ...] = field(default=(), repr=False, compare=False)
    """What a repair would apply. They are not saved."""
    part: str | None = None
    """If the user has cut the model: where the part starts and ends, and what is left out."""
    background: Background | None = field(default=None, repr=False, compare=False)
    """What only the HTML page shows."""
    conditions: tuple[str, ...] = ()
    """What else the caller must do for the verdict to hold, such as feed renamed inputs in another order."""
    with_defaults: tuple[DefaultsCost, ...] = ()
    """What the runtime's default settings add to each output's error, where they are less exact than ours."""

    @property
    def faults(self) -> list[Layer]:
        return list(self._faults)

    @functools.cached_property
    def _faults(self) -> tuple[Layer, ...]:
        return tuple(layer for layer in self.layers if layer.status == "fault")

    @property
    def headline(self) -> str:
        counts = Counter(layer.status for layer in self.layers)
        passed, total = counts["ok"] + counts["inherited"], len(self.layers)
        unchecked = f", {counts['unchecked']} unchecked" if counts["unchecked"] else ""
        verdict = self.verdict.title() + " (part of the model)" * bool(self.part)
        if self.verdict == "mismatch":
            return f"{verdict}: {counts['fault']} of {total} layers at fault{unchecked}"
        if not total:
            return f"{verdict}: nothing was compared"
        return f"{verdict}: {passed} of {total} layers agree{unchecked}"

    @property
    def provisos(self) -> list[str]:
        """What belongs beside the headline."""
        covered = f"{self.covered_layers} of {self.weighted_layers} weighted layers covered"
        ruined = [f"with the runtime's defaults, {each.describe()}" for each in self.with_defaults if each.is_large]
        return [covered] * bool(self.weighted_layers) + [*self.reordered, *self.conditions] + ruined[:1]

    def summary(self) -> str:
        return "; ".join([self.headline, *self.provisos])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .json, .csv or .html, by the suffix."""
        stored = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        columns = [each.name for each in fields(Layer)]
        write_report(stored, [self.headline, *self.provisos], columns, self.background, Path(path))
