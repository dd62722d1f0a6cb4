"""A model, its steps and their results: all that the window and the terminal drive."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from inspector.backends import target_named
from inspector.backends.model_file import Choice
from inspector.backends.onnx import target as onnx_target
from inspector.backends.onnx.target import TARGET as ONNX
from inspector.backends.onnx.target import in_onnx_runtime
from inspector.backends.onnx.target.writing import write_onnx
from inspector.backends.target import Candidate, Target
from inspector.compare.edited import check_inputs_fit, doubt_about, feed_that_fits
from inspector.compare.feeds import IMAGE_SUFFIXES, Feed, read_arrays
from inspector.compare.reference import Reference
from inspector.compare.reports.report import Layer, Report
from inspector.compare.reports.reproduction import run_up_to, write_reproduction
from inspector.compare.reports.tensor_archive import tensor_archive
from inspector.compare.verification import TensorSink, verify
from inspector.conversion.blame import find_breaking_step
from inspector.conversion.history import History, run_step, why_not_made
from inspector.conversion.opening import InputShapes, open_source
from inspector.conversion.problems import Unsupported, in_source_terms, refused_nodes, unsupported_nodes
from inspector.conversion.steps import Step
from inspector.conversion.survey import fed_shape, survey
from inspector.errors import InspectorError
from inspector.files import PathLike, staged, staged_folder
from inspector.graph.boundary import tensors_by_name
from inspector.graph.nodes import is_read, name_of
from inspector.graph.origins import origin_of, source_tensors
from inspector.passes import fix_shapes
from inspector.passes.base import Site
from inspector.passes.plugins import installed_passes
from inspector.passes.recipe import Recipe, recipe_for
from inspector.progress import Progress

NOT_RUN = "The model was not run, so nothing was checked"

FixedShapes = dict[str, tuple[int, ...]]


class Conversion(History):
    """Opens a model at step 0. Bad input raises `InspectorError`, here and in every method."""

    def __init__(
        self,
        path: PathLike,
        *,
        inputs: InputShapes | None = None,
        outputs: Sequence[str] = (),
        signature: str | None = None,
        weights: PathLike | None = None,
        feed: PathLike | Feed | None = None,
        target: str = "onnx",
        fp16: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.feed = feed if isinstance(feed, Feed) else Feed(None if feed is None else Path(feed))
        self.target, self.fp16 = target_named(target), fp16
        self.choice = Choice(Path(path), None if weights is None else Path(weights), signature)
        self.inputs, self.outputs = inputs or {}, tuple(outputs)
        self.source = open_source(self.choice, self.inputs, outputs, self._fed_arrays(), progress or Progress())
        self.stamps_at_opening = self.source.stamps()
        if self.feed.file is not None:
            self.feed.arrays(self.source.model.graph)  # a feed that does not fit should fail now
        self.tolerance: float | None = None
        """For floating-point layers, in place of the one that their dtype sets."""
        self._source_tensors = tensors_by_name(self.source.model.graph)
        self.read_files = [*self.source.all_files, *filter(None, [self.feed.file])]
        self._reference: Reference | None = None
        self._not_lowered: list[Unsupported] | None = None
        self._fixed_shapes = self._shapes_to_fix(self.target)
        source = Step("source", f"Source ({self.source.framework})", self.source.model)
        super().__init__(source, self._recipe_for(self.target, fp16, self._fixed_shapes))

    def set_target(self, target: str, *, fp16: bool = False, progress: Progress | None = None) -> Step:
        """The common passes stay applied, with their choices of sites. Those of the old target are undone."""
        chosen = target_named(target)
        self._aim_at(chosen, fp16, self._shapes_to_fix(chosen), progress or Progress())
        return self.current

    def change_feed(self, feed: Feed, progress: Progress) -> None:
        """A target with static shapes takes them from the feed, so its steps may have to be taken again."""
        earlier, self.feed = self.feed, feed
        try:
            if (shapes := self._shapes_to_fix(self.target)) != self._fixed_shapes:
                self._aim_at(self.target, self.fp16, shapes, progress)
        except BaseException:
            self.feed = earlier
            raise

    def run_all(
        self, *, skip: Collection[str] = (), until: str | None = None, progress: Progress | None = None
    ) -> Step:
        self.require_weights()
        return super().run_all(skip=skip, until=until, progress=progress)

    def edit(self, kind: str, settings: Mapping[str, Any], *, progress: Progress | None = None) -> Step:
        """Make a change by hand, as a step. One that cannot be made raises, and leaves no step."""
        from inspector.conversion.edits import edit_pass  # `convert` starts sooner without it

        self.require_weights()
        step = run_step(self.current, edit_pass(kind, settings, self.source.model.graph), (), progress or Progress())
        if why := why_not_made(step):
            raise InspectorError(why)
        return self.accept(step, progress=progress)

    def require_weights(self) -> None:
        if why := self.source.missing_weights:
            raise InspectorError(f"{self.source.path} can only be looked at: {why}. Name the file with --weights.")

    def learn_shapes(self, progress: Progress) -> list[Unsupported]:
        """Fill in the source's shapes by a trial lowering, before the first pass. Returns what that could not lower."""
        if self._not_lowered is None:
            self._not_lowered = survey(self.source.model, self.source.framework, progress)
        return self._not_lowered

    def survey(self, *, progress: Progress | None = None) -> list[Unsupported]:
        """The source's nodes that will not reach the target."""
        progress = progress or Progress()
        not_lowered = self.learn_shapes(progress)
        edits = [step for step in self.steps if step.is_edit]
        if (self.target is ONNX and not (edits and not_lowered)) or self.source.missing_weights:
            return not_lowered
        trial = History(edits[-1] if edits else self.steps[0], self.recipe)
        if edits:
            trial.plan(self._plans[edits[-1]], ())
        return self.unsupported_in_source(trial.run_all(progress=progress))

    def unsupported(self, step: Step | None = None) -> list[Unsupported]:
        """The nodes of a step that the target cannot take."""
        step = step or self.current
        return _not_onnx(step) + refused_nodes(step.model, self.target.problems(step.model))

    def unsupported_in_source(self, step: Step) -> list[Unsupported]:
        """The source's nodes behind those of a step that the target cannot take."""
        refused = refused_nodes(step.model, self.target.problems(step.model))
        return _not_onnx(step) + in_source_terms(refused, step.nodes, self.steps[0].nodes)

    def source_tensors_of(self, step: Step, node: str) -> tuple[str, ...]:
        """The source's names for what a node of this step, or one that the step removed, computes."""
        twins = source_tensors(self.source.model.graph)
        for each in (step, step.previous or step):
            outputs = [value for found in each.model.graph if found.name == node for value in found.outputs]
            if origins := [origin for value in outputs if is_read(value) and (origin := origin_of(value))]:
                return tuple(name_of(twins[origin.node, origin.index]) for origin in origins)
        return ()

    def compare(self, step: Step | None = None, *, progress: Progress | None = None) -> Report:
        """Check a step, by default the current one, against the source in its own framework."""
        return self._compare(step or self.current, progress or Progress())

    def export(
        self,
        path: PathLike,
        step: Step | None = None,
        *,
        verify: bool = True,
        opset: int | None = None,
        keep_unsupported: bool = False,
        progress: Progress | None = None,
    ) -> Report:
        """Write a step for the target, and check what was written. A mismatch is written; unsupported ops are not."""
        step, progress, destination, target = step or self.current, progress or Progress(), Path(path), self.target
        self.require_weights()
        check_export(target, opset, keep_unsupported)
        if not keep_unsupported and (unsupported := self.unsupported_in_source(step)):
            ops = ", ".join(dict.fromkeys(problem.op for problem in unsupported))
            raise InspectorError(f"Cannot export {destination}: {target.title} cannot take these ops: {ops}.")
        write = target.write if opset is None else partial(onnx_target.write, opset=opset)
        stage = staged if target.suffix else staged_folder
        with stage(destination, self.read_files) as draft, tempfile.TemporaryDirectory(prefix="inspector-") as folder:
            progress.report(f"Writing {destination.name}")
            written = write(step.model, draft, progress)
            if verify:
                report = self._verify(step, target.candidate(step.model, written, Path(folder), progress), progress)
            else:
                report = self.unchecked_report(step)
            progress.check()
        fixed = [each.sites for each in step.history if each.name == fix_shapes.NAME]
        taken = [site.explanation.removesuffix(".") for sites in fixed for site in sites]
        return replace(report, notes=(*report.notes, *taken, *written.notes))

    def unchecked_report(self, step: Step) -> Report:
        names = self.source.path.name, step.label
        return Report("incomplete", None, (), tuple(_not_onnx(step)), *names, None, (NOT_RUN, *self.source.remarks))

    def export_tensors(self, path: PathLike, step: Step | None = None, *, progress: Progress | None = None) -> Report:
        """Write each compared pair to an .npz as `reference/NAME` and `converted/NAME`, in the converted layout."""
        with tensor_archive(Path(path)) as add:
            return self._compare(step or self.current, progress or Progress(), add)

    def layer_tensors(
        self, layer: Layer, step: Step | None = None, *, progress: Progress | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A layer's reference and converted tensor from the uncut run, both in the converted layout."""
        step, progress = step or self.current, progress or Progress()
        return run_up_to(self._run_reference(progress, step), step.model, layer, progress)

    def source_node_of(self, layer: Layer) -> str | None:
        value = self._source_tensors.get(layer.source)
        producer = value.producer() if value else None
        return producer.name if producer else None

    def find_breaking_step(self, *, progress: Progress | None = None) -> tuple[Step, Site | None] | None:
        """The first step with a fault, and the site that makes it. None if the current step has no fault."""
        running = progress or Progress()
        return find_breaking_step(
            self.steps,
            lambda step: self._compare(step, running).verdict == "mismatch",
            lambda step, ids: run_step(
                step.previous or step, step.action or self.recipe.named(step.name), ids, running
            ),
        )

    def export_reproduction(
        self, path: PathLike, layer: Layer, step: Step | None = None, *, progress: Progress | None = None
    ) -> None:
        """Write a .zip with one layer as a model, its inputs, and the output that it should give."""
        step = step or self.current
        write_reproduction(Path(path), self._run_reference(progress or Progress(), step), step.model, layer)

    def _aim_at(self, target: Target, fp16: bool, shapes: FixedShapes, progress: Progress) -> None:
        self._change_recipe(self._recipe_for(target, fp16, shapes), progress)
        self.target, self.fp16, self._fixed_shapes = target, fp16, shapes

    def _recipe_for(self, target: Target, fp16: bool, shapes: FixedShapes) -> Recipe:
        common = replace(recipe_for(self.source.framework), installed=installed_passes())
        recipe = target.recipe(common, partial(fed_shape, self.source.model, shapes), fp16)
        return Recipe((), ()) if self.source.missing_weights else recipe

    def _shapes_to_fix(self, target: Target) -> FixedShapes:
        shapes = self.feed.input_shapes(self.source.model.graph) if target.needs_static_shapes else {}
        return {name: tuple(shape) for name, shape in shapes.items()}

    def _compare(self, step: Step, progress: Progress, sink: TensorSink | None = None) -> Report:
        self.require_weights()
        self.source.runnable.engine.start()
        with tempfile.TemporaryDirectory(prefix="inspector-") as folder:
            progress.report("Preparing the comparison")
            write_onnx(step.model, Path(folder, "step.onnx"), progress=progress)
            return self._verify(step, in_onnx_runtime(step.model, Path(folder, "step.onnx")), progress, sink)

    def _verify(self, step: Step, candidate: Candidate, progress: Progress, sink: TensorSink | None = None) -> Report:
        reference, tolerance = self._run_reference(progress, step), self._tolerance_in_force()
        if any(each.is_edit for each in step.history):
            check_inputs_fit(reference, step.model.graph)
        report = verify(reference, candidate, step.label, _not_onnx(step), progress, sink, tolerance)
        if report.verdict == "match" and (doubts := tuple(filter(None, map(doubt_about, step.history)))):
            return replace(report, verdict="incomplete", notes=(*doubts, *report.notes))
        return report

    def _tolerance_in_force(self) -> float | None:
        return self.tolerance

    def _run_reference(self, progress: Progress, step: Step | None = None) -> Reference:
        reference, feed = self._reference, self.feed
        for edit in (each for each in (step.history if step else ()) if each.is_edit):
            feed = feed_that_fits(feed, self.source.model.graph, edit.model.graph)
        if reference is None or reference.feed != feed:
            reference = self._reference = Reference(self.source, feed, progress)
        return reference

    def _fed_arrays(self) -> dict[str, np.ndarray]:
        file = self.feed.file
        try:
            return {} if file is None or file.suffix.lower() in IMAGE_SUFFIXES else read_arrays(file)
        except InspectorError as error:
            raise InspectorError(f"Cannot feed {file}: {error}") from error


def check_export(target: Target, opset: int | None, keep_unsupported: bool) -> None:
    if missing := target.why_unavailable():
        raise InspectorError(missing)
    if target is not ONNX and (opset is not None or keep_unsupported):
        raise InspectorError("Only the ONNX target has opsets, and can keep unsupported ops.")


def _not_onnx(step: Step) -> list[Unsupported]:
    refusals = [refusal for each in step.history if each.name == "lower" for refusal in each.refusals]
    return unsupported_nodes(step.model, {refusal.nodes[0]: refusal.reason for refusal in refusals})
