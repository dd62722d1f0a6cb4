"""Name the cause of each fault, or else describe its error."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.compare.causes import Fix, Suspect, fixes_for
from inspector.compare.causes.descriptions import describe_error
from inspector.compare.causes.facts import SourceFacts
from inspector.compare.excerpts import compute
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.reports.report import Layer
from inspector.compare.trial import Trial
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Scope
from inspector.graph.excerpts import nodes_between
from inspector.graph.nodes import dependencies, name_of
from inspector.workers.measure import as_dtype_of, measure

_MOST_SUSPECTS, _MOST_FAULTS = 8, 40
_SOURCE_OPS_PER_LAYER = 6
_CLEARLY_BETTER = 0.5  # among fixes that all pass, a later and less simple one must beat the first by this much


class Diagnosis:
    """Tries each cause's changes on the nodes of each faulty layer."""

    def __init__(self, trial: Trial, pairing: Pairing) -> None:
        self._trial, self._cuts, self._facts = trial, pairing.cuts, SourceFacts(trial.reference, trial.progress)
        self._scope, self._varying = Scope(trial.subject.model), data_dependent(trial.subject.model)
        self.fixes: dict[str, Fix] = {}
        """By the node that each one changes."""

    def explain(self, rows: dict[Pair, Layer]) -> dict[Pair, Layer]:
        faults = [pair for pair, row in rows.items() if row.status == "fault" and pair.node is not None]
        faults = [pair for pair in faults if has_reference(pair.origin, self._trial.reference)]
        return rows | {pair: self._explain(pair, rows[pair]) for pair in faults[:_MOST_FAULTS]}

    def _explain(self, pair: Pair, layer: Layer) -> Layer:
        reference, tensors, tolerance = self._trial.reference, self._trial.tensors, layer.tolerance or 1e-4
        self._trial.progress.report(f"Looking for the cause at {layer.source}")
        expected, actual = reference.stored(pair.origin).load(), self._run(pair.converted)
        if actual is not None and not measure(expected, as_dtype_of(expected, actual)).exceeds(tolerance):
            return replace(layer, note="Only its small values are wrong, and its largest hide that")
        best, lowest = None, tolerance
        candidates = [
            each for each in _leading_to(reference.source.tensors[pair.source]) if each.name in reference.files
        ]
        nodes = nodes_between([tensors[pair.converted]], {tensors[name] for name in self._cuts})
        for node in [node for node in nodes if node.outputs[0] in self._varying][: -_MOST_SUSPECTS - 1 : -1]:
            own = actual if node is pair.node else self._run(name_of(node.outputs[0]))
            for fix in fixes_for(Suspect(self._scope, node, own, candidates, pair.origin.axes, self._facts)):
                if (fixed := self._run(pair.converted, fix)) is not None:
                    difference = measure(expected, as_dtype_of(expected, fixed))
                    error = difference.error or 0.0
                    if not difference.exceeds(tolerance) and (best is None or 1e-6 < lowest > error / _CLEARLY_BETTER):
                        best, lowest = fix, error
        if best is not None:
            self.fixes.setdefault(best.node, replace(best, layer=pair.converted))
            return replace(layer, cause=best.cause, note=best.sentence, is_unsure=False)
        if actual is None or actual.shape != expected.shape:
            return layer
        return replace(layer, note=describe_error(expected, actual, tolerance))

    def _run(self, name: str, fix: Fix | None = None) -> np.ndarray | None:
        return compute(self._trial, name, self._cuts, fix.apply if fix else None)


def _leading_to(value: ir.Value) -> list[ir.Value]:
    """A source tensor and the few before it, since one converted layer may stand for several of the source's."""
    found = [value]
    for each in found:
        if len(found) < _SOURCE_OPS_PER_LAYER * 2 and (node := each.producer()) is not None:
            found += [v for v in dependencies(node)[:2] if v not in found and not v.is_initializer()]
    return found
