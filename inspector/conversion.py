"""A model, its steps and their results: all that the window and the terminal drive."""

import os
import tempfile
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from inspector.blame import find_breaking_step
from inspector.compare.feeds import IMAGE_SUFFIXES, Feed, read_arrays
from inspector.compare.reference import Reference
from inspector.compare.report import Layer, Report
from inspector.compare.reproduction import run_up_to, write_reproduction
from inspector.compare.verification import TensorSink, verify
from inspector.errors import InspectorError
from inspector.files import staged
from inspector.graph.boundary import tensors_by_name
from inspector.graph.nodes import is_read, name_of
from inspector.graph.origins import origin_of, source_tensors
from inspector.opening import InputShapes, open_source
from inspector.passes.base import Pass, Site, run_pass
from inspector.passes.recipe import recipe_for
from inspector.problems import Unsupported, unsupported_nodes
from inspector.progress import Progress
from inspector.readers.source import Choice
from inspector.steps import Step, plan_after
from inspector.survey import survey
from inspector.targets.onnx import write_onnx

PathLike = str | os.PathLike[str]


class Conversion:
    """Opens a model at step 0. Bad input raises `InspectorError`, here and in every method.

    Steps never change once made, so one thread may compare or export a step while another applies passes.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        inputs: InputShapes | None = None,
        outputs: Sequence[str] = (),
        signature: str | None = None,
        weights: PathLike | None = None,
        feed: PathLike | Feed | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.feed = feed if isinstance(feed, Feed) else Feed(None if feed is None else Path(feed))
        choice = Choice(Path(path), None if weights is None else Path(weights), signature)
        self.source = open_source(choice, inputs or {}, outputs, self._fed_arrays(), progress or Progress())
        if self.feed.file is not None:
            self.feed.arrays(self.source.model.graph)  # a feed that does not fit should fail now
        self.tolerance: float | None = None
        """For floating-point layers, in place of the one that their dtype sets."""
        self._source_tensors = tensors_by_name(self.source.model.graph)
        self.recipe = recipe_for(self.source.framework)
        self.current = Step("source", f"Source ({self.source.framework})", self.source.model)
        self._plans = {self.current: () if self.source.missing_weights else self.recipe.passes}
        self._read_files = [self.source.path, *self.source.files]
        self._undone: list[Step] = []
        self._reference: Reference | None = None

    @property
    def steps(self) -> list[Step]:
        """From the source to the current step."""
        return self.current.history

    @property
    def upcoming(self) -> tuple[Pass, ...]:
        return self._plans[self.current]

    @property
    def next_pass(self) -> str | None:
        return self.upcoming[0].name if self.upcoming else None

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def preview(self, decline: Collection[str] | None = None, *, progress: Progress | None = None) -> Step:
        """The next pass as a step that is not yet accepted, without the sites whose ids are in `decline`.

        By default, the sites that were declined in an earlier round of the pass stay declined.
        """
        return self._run(self.current, self._next(), decline, progress or Progress())

    def accept(self, step: Step, *, progress: Progress | None = None) -> Step:
        if step.previous is not self.current:
            raise InspectorError("That preview was made for another step.")
        plan = plan_after(step, self.recipe, progress or Progress())
        self._plans = {each: self._plans[each] for each in self.steps} | {step: plan}
        self.current, self._undone = step, []
        return step

    def apply(self, decline: Collection[str] | None = None, *, progress: Progress | None = None) -> Step:
        return self.accept(self.preview(decline, progress=progress), progress=progress)

    def skip(self, *, progress: Progress | None = None) -> Step:
        skipped = self._next()
        step = Step(skipped.name, skipped.title, self.current.model, self.current, skipped=True)
        return self.accept(step, progress=progress)

    def run_all(
        self, *, skip: Collection[str] = (), until: str | None = None, progress: Progress | None = None
    ) -> Step:
        """Apply the rest of the recipe, or stop after the first run of the pass `until`."""
        self.require_weights()
        for name in (*skip, *filter(None, [until])):
            self.recipe.named(name)
        while self.upcoming and (self.upcoming[0] not in self.recipe.optional or until):
            name = self.upcoming[0].name
            (self.skip if name in skip else self.apply)(progress=progress)
            if name == until:
                break
        return self.current

    def undo(self) -> bool:
        """False if there was nothing to undo."""
        if self.current.previous is None:
            return False
        self._undone.append(self.current)
        self.current = self.current.previous
        return True

    def redo(self) -> bool:
        if not self._undone:
            return False
        self.current = self._undone.pop()
        return True

    def forecast(self, step: Step, passes: Sequence[Pass], progress: Progress) -> list[int]:
        """How many sites each of these passes would have, if all were applied after `step`."""
        counts = []
        for each in passes:
            step = self._run(step, each, None, progress)
            counts.append(len(step.sites))
        return counts

    def survey(self, *, progress: Progress | None = None) -> list[Unsupported]:
        """The ops that will not convert. It also fills in the source's shapes, so call it before the first pass."""
        return survey(self.source.model, self.source.framework, progress or Progress())

    def unsupported(self, step: Step | None = None) -> list[Unsupported]:
        """The nodes of a step that ONNX Runtime cannot run."""
        step = step or self.current
        refusals = [refusal for each in step.history if each.name == "lower" for refusal in each.refusals]
        return unsupported_nodes(step.model, {refusal.nodes[0]: refusal.reason for refusal in refusals})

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
        """Write a step as ONNX and check the written file. A mismatch is still written; unsupported ops are not."""
        step, progress, destination = step or self.current, progress or Progress(), Path(path)
        self.require_weights()
        unsupported = self.unsupported(step)
        if unsupported and not keep_unsupported:
            ops = ", ".join(dict.fromkeys(problem.op for problem in unsupported))
            raise InspectorError(f"Cannot export {destination}: these are not ONNX ops: {ops}.")
        if destination.exists() and any(file.exists() and destination.samefile(file) for file in self._read_files):
            raise InspectorError(f"Cannot export to {destination}: that would overwrite the model being read.")
        with staged(destination) as draft:
            progress.report(f"Writing {destination.name}")
            write_onnx(step.model, draft, opset)
            report = self._verify(step, draft, progress) if verify else self.unchecked_report(step)
            progress.check()
        return report

    def unchecked_report(self, step: Step) -> Report:
        notes = ("The model was not run, so nothing was checked",)
        return Report(
            "incomplete", None, (), tuple(self.unsupported(step)), self.source.path.name, _label(step), None, notes
        )

    def export_tensors(self, path: PathLike, step: Step | None = None, *, progress: Progress | None = None) -> Report:
        """Write each compared pair to an .npz as `reference/NAME` and `converted/NAME`, in the converted layout."""
        with staged(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:

            def add(layer: Layer, reference: np.ndarray, converted: np.ndarray) -> None:
                for key, array in (
                    (f"reference/{layer.converted}", reference),
                    (f"converted/{layer.converted}", converted),
                ):
                    if f"{key}.npy" not in archive.NameToInfo:
                        with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                            np.save(entry, array)

            return self._compare(step or self.current, progress or Progress(), add)

    def layer_tensors(
        self, layer: Layer, step: Step | None = None, *, progress: Progress | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A layer's reference and converted tensor from the uncut run, both in the converted layout."""
        progress = progress or Progress()
        return run_up_to(self._run_reference(progress), (step or self.current).model, layer, progress)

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
            lambda step, ids: self._run(step.previous or step, self.recipe.named(step.name), ids, running),
        )

    def export_reproduction(
        self, path: PathLike, layer: Layer, step: Step | None = None, *, progress: Progress | None = None
    ) -> None:
        """Write a .zip with one layer as a model, its inputs, and the output that it should give."""
        write_reproduction(Path(path), self._run_reference(progress or Progress()), (step or self.current).model, layer)

    def require_weights(self) -> None:
        if self.source.missing_weights:
            why = self.source.missing_weights
            raise InspectorError(f"{self.source.path} can only be looked at: {why}. Name the file with --weights.")

    def _next(self) -> Pass:
        self.require_weights()
        if not self.upcoming:
            raise InspectorError("Every pass has been applied.")
        return self.upcoming[0]

    def _run(self, previous: Step, each: Pass, decline: Collection[str] | None, progress: Progress) -> Step:
        if decline is None:
            decline = {site_id for step in previous.history for site_id in step.declined}
        progress.report(each.title)
        outcome = run_pass(each, previous.model, decline, progress)
        declined = frozenset(site.id for site in outcome.sites if site.id in decline)
        return Step(
            each.name,
            each.title,
            outcome.model,
            previous,
            outcome.sites,
            outcome.refusals,
            declined,
            failure=outcome.failure,
        )

    def _compare(self, step: Step, progress: Progress, sink: TensorSink | None = None) -> Report:
        self.require_weights()
        self.source.runnable.engine.start()
        with tempfile.TemporaryDirectory(prefix="inspector-") as folder:
            progress.report("Preparing the comparison")
            write_onnx(step.model, Path(folder, "step.onnx"))
            return self._verify(step, Path(folder, "step.onnx"), progress, sink)

    def _verify(self, step: Step, file: Path, progress: Progress, sink: TensorSink | None = None) -> Report:
        reference, tolerance = self._run_reference(progress), self._tolerance_in_force()
        return verify(reference, step.model, file, _label(step), self.unsupported(step), progress, sink, tolerance)

    def _tolerance_in_force(self) -> float | None:
        return self.tolerance

    def _run_reference(self, progress: Progress) -> Reference:
        reference, feed = self._reference, self.feed
        if reference is None or reference.feed != feed:
            reference = self._reference = Reference(self.source, feed, progress)
        return reference

    def _fed_arrays(self) -> dict[str, np.ndarray]:
        file = self.feed.file
        try:
            return {} if file is None or file.suffix.lower() in IMAGE_SUFFIXES else read_arrays(file)
        except InspectorError as error:
            raise InspectorError(f"Cannot feed {file}: {error}") from error


def _label(step: Step) -> str:
    return f"step {len(step.history) - 1} ({step.title})"
