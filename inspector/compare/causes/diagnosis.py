"""Name the cause of each fault, or else describe its error."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.compare.causes import Fix, Suspect, fixes_for
from inspector.compare.causes.ceilings import unseen_ceiling
from inspector.compare.causes.descriptions import describe_error
from inspector.compare.causes.facts import SourceFacts, as_activation
from inspector.compare.causes.layers import LayerRunner
from inspector.compare.measure import as_dtype_of, measure
from inspector.compare.pairing.pairs import Pair, data_dependent, pair_tensors
from inspector.compare.reports.report import Layer, Report
from inspector.compare.verification import feeds_at_cuts
from inspector.graph.boundary import tensors_by_name
from inspector.graph.editor import Scope
from inspector.graph.excerpts import nodes_between
from inspector.graph.nodes import dependencies
from inspector.progress import Progress
from inspector.workers.tensor_files import load_tensor

_MOST_SUSPECTS, _MOST_FAULTS = 8, 40
_SOURCE_OPS_PER_LAYER = 6
_CLEARLY_BETTER = 0.5  # among fixes that all pass, a later and less simple one must beat the first by this much


class Diagnosis:
    def __init__(self, model: ir.Model, facts: SourceFacts, progress: Progress) -> None:
        self._facts, self._progress, self._reference = facts, progress, facts.twins.reference
        self._scope, self._runner = Scope(model), LayerRunner(model, progress)
        self._tensors, self._varying = tensors_by_name(model.graph), data_dependent(model)
        self._pairs = pair_tensors(self._reference.source.model, model)
        cuts = feeds_at_cuts(self._reference, model, self._pairs)
        self._given = {self._tensors[name]: stored for name, stored in cuts.items()}
        self.fixes: dict[str, Fix] = {}
        """By the node that each one changes."""

    def explain(self, report: Report) -> Report:
        """`report` must be of this model, with a row for each pair."""
        layers, faults = list(report.layers), 0
        for index, (pair, layer) in enumerate(zip(self._pairs, report.layers, strict=True)):
            if layer.status == "fault" and pair.node is not None and pair.source in self._reference.files:
                faults += 1
                self._progress.report(f"Looking for the cause at {layer.source}")
                layers[index] = self._explain(pair, layer) if faults <= _MOST_FAULTS else layer
        doubts = tuple(filter(None, map(self._unexercised_clip, self._pairs))) if report.verdict == "match" else ()
        verdict = "incomplete" if doubts else report.verdict
        return replace(report, verdict=verdict, layers=tuple(layers), notes=report.notes + doubts)

    def _unexercised_clip(self, pair: Pair) -> str | None:
        if pair.node is None or pair.source not in self._reference.files:
            return None
        source, theirs = self._reference.tensor_named(pair.source), as_activation(self._scope.constants, pair.node)
        return unseen_ceiling(self._facts, source, self._tensors[pair.converted], theirs)

    def _explain(self, pair: Pair, layer: Layer) -> Layer:
        value, source = self._tensors[pair.converted], self._reference.tensor_named(pair.source)
        expected, tolerance = self._facts.twins.array(source, pair.axes), layer.tolerance or 1e-4
        actual = self._run(value)
        if actual is not None and not measure(expected, as_dtype_of(expected, actual)).exceeds(tolerance):
            return layer  # it is right alone, and at fault for the drift of all the layers before it
        best, lowest = None, tolerance
        candidates = [each for each in _leading_to(source) if each.name in self._reference.files]
        nodes = [node for node in nodes_between([value], self._given) if node.outputs[0] in self._varying]
        for node in nodes[: -_MOST_SUSPECTS - 1 : -1]:
            own = actual if node is pair.node else self._run(node.outputs[0])
            for fix in fixes_for(Suspect(self._scope, node, own, candidates, [pair.axes], self._facts)):
                if (fixed := self._run(value, fix)) is not None:
                    difference = measure(expected, as_dtype_of(expected, fixed))
                    error = difference.error or 0.0
                    if not difference.exceeds(tolerance) and (best is None or 1e-6 < lowest > error / _CLEARLY_BETTER):
                        best, lowest = fix, error
        if best is not None:
            self.fixes.setdefault(best.node, best)
            return replace(layer, cause=best.cause, note=best.sentence)
        is_comparable = actual is not None and actual.shape == expected.shape
        return (
            replace(layer, note=describe_error(expected, actual, tolerance))
            if is_comparable and actual is not None
            else layer
        )

    def _run(self, value: ir.Value, fix: Fix | None = None) -> np.ndarray | None:
        file = self._runner.run([value], self._given, fix.apply if fix else None).get(value)
        return None if file is None else load_tensor(file)


def _leading_to(value: ir.Value) -> list[ir.Value]:
    """A source tensor and the few before it, since one converted layer may stand for several of the source's."""
    found = [value]
    for each in found:
        if len(found) < _SOURCE_OPS_PER_LAYER * 2 and (node := each.producer()) is not None:
            found += [v for v in dependencies(node)[:2] if v not in found and not v.is_initializer()]
    return found
