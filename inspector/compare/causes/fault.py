"""One faulty layer, with what the causes may ask about it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.facts import SourceFacts
from inspector.compare.excerpts import Edit, compute
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.trial import Trial
from inspector.graph.editor import Scope
from inspector.graph.excerpts import nodes_between
from inspector.graph.kinds import depth_of
from inspector.graph.nodes import dependencies, name_of, onward_from
from inspector.graph.origins import Origin
from inspector.workers.measure import Difference, as_dtype_of, measure

_MOST_ABOVE, _WEIGHTED_ABOVE = 64, 2
_USUAL_TOLERANCE = 1e-4
_CLEARLY_LESS = 4


@dataclass(frozen=True)
class Context:
    """What all the faults on one sample share."""

    trial: Trial
    pairing: Pairing
    scope: Scope
    varying: Collection[ir.Value]
    tolerances: Mapping[str, float]
    """By converted tensor."""
    facts: SourceFacts


@dataclass(frozen=True)
class Fault:
    """The nodes between a pair that fails and `cuts`."""

    context: Context
    pair: Pair
    cuts: Mapping[str, Origin]
    slack: float = 0.0
    """The tolerances of the layers above that it has taken in."""

    @property
    def tolerance(self) -> float:
        return self.context.tolerances.get(self.pair.converted, _USUAL_TOLERANCE) + self.slack

    @cached_property
    def expected(self) -> np.ndarray:
        return self.context.trial.reference.stored(self.pair.origin).load()

    @cached_property
    def actual(self) -> np.ndarray | None:
        return self.run(self.pair.converted)

    @property
    def is_misshapen(self) -> bool:
        return self.actual is None or self.actual.shape != self.expected.shape

    def run(self, name: str, change: Edit | None = None) -> np.ndarray | None:
        return compute(self.context.trial, name, self.cuts, change)

    def difference(self, result: np.ndarray | None) -> Difference:
        if result is None:
            return Difference(finding="It cannot be computed")
        return measure(self.expected, as_dtype_of(self.expected, result))

    def error_after(self, change: Edit) -> float | None:
        """None unless the change mends it. A wider layer may have been within its wider tolerance before."""
        after, before = self.difference(self.run(self.pair.converted, change)), self.difference(self.actual)
        is_better = before.exceeds(self.tolerance) or (after.error or 0) * _CLEARLY_LESS < (before.error or 0)
        return (after.error or 0.0) if is_better and not after.exceeds(self.tolerance) else None

    def first_pair_from(self, start: ir.Value) -> Pair | None:
        """Where a change to this tensor can be judged."""
        if start.producer() in self.nodes:
            return self.pair
        reference = self.context.trial.reference
        pairs = {each.converted: each for each in self.context.pairing.pairs if has_reference(each.origin, reference)}
        return next((pairs[name_of(value)] for value in onward_from(start) if value.name in pairs), None)

    def taking_in(self, nodes: Iterable[ir.Node], pair: Pair | None = None) -> "Fault":
        """With no cut between these nodes and the pair, which may be a later one."""
        pair, trial = pair or self.pair, self.context.trial
        below = {value for node in nodes for value in node.outputs}
        for node in nodes_between([trial.tensors[pair.converted]], ()):
            below.update(() if below.isdisjoint(dependencies(node)) else node.outputs)
        gone = {name_of(value) for value in below}.intersection(self.cuts) - {pair.converted}
        if not gone and pair is self.pair:
            return self
        slack = sum(self.context.tolerances.get(name, 0) for name in gone)
        return replace(self, pair=pair, cuts={k: v for k, v in self.cuts.items() if k not in gone}, slack=slack)

    def has_taken_in(self, pair: Pair) -> bool:
        return pair.converted not in self.cuts and pair.node in self.nodes

    def joined(self, other: "Fault") -> "Fault":
        """For two that end at one pair."""
        cuts = {name: origin for name, origin in self.cuts.items() if name in other.cuts}
        return self if len(cuts) == len(self.cuts) else replace(self, cuts=cuts, slack=self.slack + other.slack)

    @cached_property
    def nodes(self) -> list[ir.Node]:
        """Those that work on data, the last first."""
        tensors = self.context.trial.tensors
        between = nodes_between([tensors[self.pair.converted]], {tensors[name] for name in self.cuts})
        return [node for node in reversed(between) if node.outputs[0] in self.context.varying]

    @cached_property
    def nearby(self) -> list[ir.Node]:
        """Those, and the ones just above them. Right numbers in a wrong place or shape pair with some tensor, so that
        their fault shows only further on."""
        found = dict.fromkeys(self.nodes[:_MOST_ABOVE], 0)
        for node in (pending := list(found)):
            depth = found[node] + (bool(depth_of(node)) and node not in self.nodes)
            makers = (each.producer() for each in dependencies(node) if each in self.context.varying)
            for maker in filter(None, makers) if depth < _WEIGHTED_ABOVE else ():
                if maker not in found and len(found) < _MOST_ABOVE:
                    found[maker] = depth
                    pending.append(maker)
        return list(found)

    @cached_property
    def source_nodes(self) -> list[ir.Node]:
        """The source's side of it, the nearest first."""
        paired = {origin.tensor for origin in self.cuts.values()}
        return self.context.trial.reference.source.layer_ending_at(self.pair.source, paired)
