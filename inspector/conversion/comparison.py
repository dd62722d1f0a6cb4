"""A source beside a conversion that another tool made."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import onnx_ir as ir

from inspector.backends import target_named
from inspector.backends.model_file import Choice
from inspector.backends.onnx.target import in_onnx_runtime
from inspector.backends.target import Candidate, Target
from inspector.compare.causes import Fix
from inspector.compare.causes.diagnosis import Diagnosis
from inspector.compare.causes.facts import SourceFacts
from inspector.compare.causes.stages import OurStages
from inspector.compare.causes.weights import weight_of_twin
from inspector.compare.feeds import Feed
from inspector.compare.measure import tolerance_of_precision
from inspector.compare.pairing.captured import Captured
from inspector.compare.pairing.dumps import Dump
from inspector.compare.pairing.interface import (
    input_pairings,
    likeliest_order,
    mark_pairs,
    pair_outputs,
    shapes_that_suit,
)
from inspector.compare.pairing.twins import Twin, Twins
from inspector.compare.pairing.walk import Walk
from inspector.compare.reports.report import Layer, Report
from inspector.compare.verification import TensorSink
from inspector.conversion.conversion import Conversion, FixedShapes
from inspector.conversion.opening import InputShapes, open_source
from inspector.conversion.steps import Step
from inspector.errors import InspectorError
from inspector.files import PathLike
from inspector.graph.boundary import find_tensor, tensors_by_name
from inspector.graph.editor import Scope
from inspector.passes.base import Findings, Match, Pass, run_pass
from inspector.passes.recipe import Recipe
from inspector.progress import Progress
from inspector.workers.runner import ONNX_RUNTIME


class Comparison(Conversion):
    """Its steps are the source, the conversion with its tensors paired, and any repairs.

    `converted` is an ONNX file. It may also be a .mnn file, an .npz or a folder of .npy files. Then `is_dump` is true:
    only its tensors are compared, and the source is the only step.
    """

    def __init__(
        self,
        path: PathLike,
        converted: PathLike,
        *,
        inputs: InputShapes | None = None,
        outputs: Sequence[str] = (),
        signature: str | None = None,
        weights: PathLike | None = None,
        feed: PathLike | Feed | None = None,
        tolerance: float | None = None,
        progress: Progress | None = None,
    ) -> None:
        progress = progress or Progress()
        super().__init__(
            path, inputs=inputs, outputs=outputs, signature=signature, weights=weights, feed=feed, progress=progress
        )
        self.require_weights()
        self.converted, self.tolerance = Path(converted), tolerance
        self._stages = OurStages(self.source)
        self._pins: dict[str, str | None] = {}
        self._fixes: WeakKeyDictionary[Step, list[Fix]] = WeakKeyDictionary()
        self.source.runnable.engine.start()
        self._captured = captured = _open_captured(self.converted)
        self.is_dump = captured is not None
        self.read_files.append(self.converted)
        if captured is not None:
            suitable, theirs = captured.suitable_shapes(self.source.model.graph), captured.precision_tolerance
        else:
            ONNX_RUNTIME.start()
            self._model = open_source(Choice(self.converted), {}, (), {}, progress).model
            suitable = shapes_that_suit(self.source.model.graph, self._model.graph)
            theirs = tolerance_of_precision(self._model)
        # Only precision that was given up excuses anything.
        self._loose = theirs if theirs and theirs > (tolerance_of_precision(self.source.model) or 0) else None
        self.feed = replace(self.feed, shapes={**suitable, **self.feed.shapes})
        if captured is None:
            self._pair(progress)

    def pin(self, converted_tensor: str, source_tensor: str | None, *, progress: Progress | None = None) -> Step:
        """Say what a converted tensor stands for, or with None that it has no twin. Repairs are dropped."""
        if self.is_dump:
            raise InspectorError("Only the tensors of an ONNX model can be pinned.")
        earlier, self._pins = self._pins, self._pins | {converted_tensor: source_tensor}
        try:
            return self._pair(progress or Progress())
        except BaseException:
            self._pins = earlier
            raise

    def repair(self, *, progress: Progress | None = None) -> Step:
        """Apply the fixes that were proven on the current step, as a new step."""
        progress, broken = progress or Progress(), self.current
        if self.is_dump or broken.previous is None:
            raise InspectorError("Only a converted model in ONNX can be repaired.")
        if broken not in self._fixes:
            self.compare(broken, progress=progress)

        def find(scope: Scope) -> Findings:
            nodes = {node.name: node for node in scope.model.graph}
            return [Match([nodes[fix.node]], f"{fix.sentence}.", fix.apply) for fix in self._fixes[broken]]

        outcome = run_pass(Pass("repair", "Repair", "", find), broken.model, (), progress)
        return self._add(Step("repair", "Repair", outcome.model, broken, outcome.sites, failure=outcome.failure))

    def layer_tensors(
        self, layer: Layer, step: Step | None = None, *, progress: Progress | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._captured is None:
            return super().layer_tensors(layer, step, progress=progress)
        progress = progress or Progress()
        if (tensors := self._captured.tensors(self._twins(progress), layer, progress)) is None:
            raise InspectorError(f"{layer.converted or layer.source} was not compared, so it has no tensors.")
        return tensors

    def expected_weight(self, node: ir.Node, index: int, *, progress: Progress | None = None) -> np.ndarray | None:
        """What a converted node's weight should hold, if our own conversion has such a node too."""
        return weight_of_twin(self._stages.each(progress or Progress()), node, index)

    def _recipe_for(self, target: Target, fp16: bool, shapes: FixedShapes) -> Recipe:
        return Recipe((), ())

    def _add(self, step: Step) -> Step:
        self.current, self._undone = step, []
        return step

    def _twins(self, progress: Progress) -> Twins:
        return Twins(self._run_reference(progress), self._tolerance_in_force())

    def _tolerance_in_force(self) -> float | None:
        return self.tolerance or self._loose

    def _pair(self, progress: Progress) -> Step:
        twins, model = self._twins(progress), self._model.clone()
        graph, facts = model.graph, SourceFacts(twins, self._stages, progress)
        try:
            pins, attempts = self._pinned_twins(twins, graph), []
            for inputs in input_pairings(twins, graph):
                attempts.append((Walk(model, twins, facts, progress), inputs))
                attempts[-1][0].run(inputs, pins)
                if all(value in attempts[-1][0].pairs for value in graph.outputs) and not attempts[-1][0].culprits:
                    break
        except InspectorError as error:
            raise InspectorError(f"Cannot compare with {self.converted}: {error}") from error
        walk, inputs = max(attempts, key=lambda attempt: len(attempt[0].pairs) - 2 * attempt[0].culprits)
        mark_pairs(graph, walk.pairs, inputs, pair_outputs(twins, graph, walk.pairs, walk.results))
        return self._add(Step("converted", self.converted.name, model, self.steps[0]))

    def _pinned_twins(self, twins: Twins, graph: ir.Graph) -> dict[ir.Value, Twin | None]:
        ours, theirs = self._source_tensors, tensors_by_name(graph)
        pinned: dict[ir.Value, Twin | None] = {}
        for converted, source in self._pins.items():
            value = find_tensor(theirs, converted)
            pinned[value] = None
            if source is not None:
                twin = find_tensor(ours, source)
                if twin.name not in twins.reference.files:
                    raise InspectorError(f"{source} is a constant, or was not computed.")
                pinned[value] = Twin(twin, likeliest_order(twins, twin, value))
        return pinned

    def _compare(self, step: Step, progress: Progress, sink: TensorSink | None = None) -> Report:
        if self._captured is not None:
            report = self._captured.compare(self._twins(progress), self._tolerance_in_force(), progress, sink)
            return self._with_precision_note(report)
        if step.name == "converted":  # the file as given, not as we would write it
            return self._verify(step, in_onnx_runtime(step.model, self.converted), progress, sink)
        return super()._compare(step, progress, sink)

    def _verify(self, step: Step, candidate: Candidate, progress: Progress, sink: TensorSink | None = None) -> Report:
        report = super()._verify(step, candidate, progress, sink)
        if step.previous is None or sink is not None:
            return report
        diagnosis = Diagnosis(step.model, SourceFacts(self._twins(progress), self._stages, progress), progress)
        report = self._with_precision_note(diagnosis.explain(report))
        self._fixes[step] = list(diagnosis.fixes.values())
        return replace(report, step=self.converted.name + (", repaired" if step.name == "repair" else ""))

    def _with_precision_note(self, report: Report) -> Report:
        if self.tolerance or not self._loose:
            return report
        return replace(report, notes=(*report.notes, f"It has less precision, so the tolerance is {self._loose:g}"))


def _open_captured(path: Path) -> Captured | None:
    """None for an ONNX model."""
    suffix = path.suffix.lower()
    try:
        if path.is_dir() or suffix == ".npz":
            return Dump(path)
        if suffix == ".mnn":
            if missing := target_named("mnn").why_unavailable():
                raise InspectorError(missing)
            from inspector.compare.pairing.mnn_files import MnnFile  # it needs the extra

            return MnnFile(path)
    except InspectorError as error:
        raise InspectorError(f"Cannot open {path}: {error}") from error
    if suffix != ".onnx":
        raise InspectorError(f"Cannot compare with {path}: it is not .onnx, .mnn, .npz or a folder of .npy.")
    return None
