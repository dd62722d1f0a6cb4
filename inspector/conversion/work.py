"""An open model with all that has been done to it. The window, the terminal and the public classes drive this."""

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import onnx_ir as ir

from inspector.backends import DEFAULT_TARGET, target_named
from inspector.backends.base import Choice, ModelFile
from inspector.backends.onnx.precision.twin import in_float
from inspector.backends.onnx.runtime import runner_of
from inspector.backends.stand_ins import stand_in_for
from inspector.backends.subject import Subject
from inspector.backends.target import Target
from inspector.compare.causes.weights import expected_weight
from inspector.compare.check import check
from inspector.compare.pairing.ends import fixed_sizes, pair_inputs
from inspector.compare.pairing.finding import likeliest_way, pairing_of
from inspector.compare.reference import Source
from inspector.compare.reports.report import Report, Unsupported
from inspector.compare.samples.feed import Feed, Sample
from inspector.compare.samples.files import stored_arrays
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.conversion.background import files_of, with_background
from inspector.conversion.history import History, run_step, why_not_made
from inspector.conversion.opening import InputShapes, open_file
from inspector.conversion.passes import Passes
from inspector.conversion.problems import not_lowered
from inspector.conversion.repairs import repair_pass
from inspector.conversion.steps import Step
from inspector.conversion.survey import fed_shape, survey
from inspector.conversion.theirs import Theirs, pins_of
from inspector.errors import FilesChanged, InspectorError
from inspector.files import changed_between
from inspector.graph.origins import ends_of
from inspector.passes.plugins import installed_passes
from inspector.passes.recipe import Recipe, recipe_for
from inspector.progress import Progress

FixedShapes = dict[str, tuple[int, ...]]


class Ability(Enum):
    """What some work can do, and other work cannot."""

    RUN = auto()
    """Its source is not only for looking at."""
    CONVERT = auto()
    """It has passes and a target."""
    PIN = auto()
    REPAIR = auto()
    EDIT = auto()
    """Its steps can be changed: it is our own conversion, or one that we can repair."""
    EXPORT = auto()


@dataclass(frozen=True)
class Settings:
    """All that a step's report depends on. A job reads them once, so a change cannot reach it halfway."""

    feed: Feed = field(default_factory=Feed)
    tolerance: float | None = None
    """For floating-point layers, in place of each one's own."""


@dataclass(frozen=True)
class Request:
    """A model to open, and how."""

    choice: Choice
    inputs: InputShapes = field(default_factory=dict)
    outputs: Sequence[str] = ()
    settings: Settings = field(default_factory=Settings)
    target: str = DEFAULT_TARGET
    fp16: bool = False
    converted: Path | None = None
    """Another tool's conversion of it, or tensors dumped from one."""


class Work:
    """It has `passes`, to make a conversion of our own, or `theirs`, another tool's. Bad input raises `InspectorError`.

    One thread at a time may change it. Any number may check its steps, since those and the settings are values.
    """

    def __init__(self, request: Request, progress: Progress, learns_shapes: bool = False) -> None:
        self._request, self.settings = request, request.settings
        self.target, self.fp16 = target_named(request.target), request.fp16
        self.source = Source(open_file(request.choice, request.inputs, request.outputs, self._fed_arrays(), progress))
        self.stamps_at_opening = self.file.stamps()
        self.project: Path | None = None
        """The file that it was replayed from."""
        self.passes: Passes | None = None
        self.theirs: Theirs | None = None
        self._not_lowered: list[Unsupported] | None = None
        self._reports: WeakKeyDictionary[Step, tuple[object, Report]] = WeakKeyDictionary()
        self._stand_ins: WeakKeyDictionary[Subject, tuple[Feed | None, Subject | None]] = WeakKeyDictionary()
        if self.settings.feed.paths:
            self.settings.feed.input_shapes(self.source.graph)  # a feed that does not fit should fail now
        if request.converted is not None:
            self.require_runnable()
            self.source.runner(progress).worker.start()
            self.theirs = Theirs(self.source, request.converted, progress)
        self.files = files_of("source", self.file) + (files_of("converted", self.theirs.file) if self.theirs else [])
        title = f"{'Source' if self.file.backend.converts else 'Model'} ({self.file.framework})"
        first = Step("source", title, self.file.model)
        first = self.with_shapes(first, progress) if learns_shapes else first
        self.history = History(self.theirs.as_given(first, {}) if self.theirs else first)
        if self.theirs is None:
            self._fixed_shapes = self._shapes_to_fix(self.target, self.settings.feed)
            self.passes = Passes(self.history, self._recipe_for(self.target, self.fp16, self._fixed_shapes))

    @property
    def file(self) -> ModelFile:
        return self.source.file

    @property
    def request(self) -> Request:
        """What opens it again, with no step taken."""
        return replace(self._request, settings=self.settings, target=self.target.name, fp16=self.fp16)

    @property
    def current(self) -> Step:
        return self.history.current

    @property
    def steps(self) -> list[Step]:
        return self.history.steps

    @property
    def read_files(self) -> list[Path]:
        """Nothing that is written may replace one of these."""
        others = [*(self.theirs.file.all_files if self.theirs else ()), *filter(None, [self.project])]
        return [*self.file.all_files, *others, *self.settings.feed.files]

    @property
    def changed_files(self) -> list[Path]:
        """Those of its models that are no longer as they were read."""
        sides: list[Work | Theirs] = [self, *filter(None, [self.theirs])]
        return [path for side in sides for path in changed_between(side.stamps_at_opening, side.file.stamps())]

    def require_fresh_files(self) -> None:
        """The frameworks read the files themselves, and would run another model than the one on screen."""
        if changed := self.changed_files:
            raise FilesChanged(f"{changed[0]} has changed since it was opened. Reload it, and compare again.")

    def can(self, ability: Ability) -> bool:
        can_run, backend = not self.file.view_only, self.theirs.file.backend if self.theirs else None
        match ability:
            case Ability.RUN:
                return can_run
            case Ability.CONVERT:
                return self.passes is not None
            case Ability.PIN:
                return backend is not None and backend.is_drawn
            case Ability.REPAIR:
                return backend is not None and backend.run_edited is not None
            case Ability.EDIT:
                return self.can(Ability.CONVERT) or self.can(Ability.REPAIR)
            case Ability.EXPORT:
                return can_run and (backend is None or backend.export_target is not None)

    def can_check(self, step: Step) -> bool:
        """The source would match itself, and that must not be taken for the other model's verdict."""
        return self.can(Ability.RUN) and (self.theirs is None or self.theirs.stands_for(step))

    def require_runnable(self) -> None:
        if why := self.file.view_only:
            raise InspectorError(f"{self.file.path} can only be looked at: {why}.")

    def with_shapes(self, first: Step, progress: Progress) -> Step:
        """A copy of the first step, with the types and shapes that a trial lowering finds."""
        shaped, self._not_lowered = survey(self.file, progress)
        return first if shaped is self.file.model else replace(first, model=shaped)

    def not_lowered(self, progress: Progress) -> list[Unsupported]:
        """The source's nodes that such a trial cannot lower."""
        if self._not_lowered is None:
            self._not_lowered = survey(self.file, progress).not_lowered
        return self._not_lowered

    def set_target(self, name: str, fp16: bool, progress: Progress) -> None:
        """The common passes stay applied, with their choices of sites. Those of the old target are undone."""
        self._aim_at(target_named(name), fp16, self.settings.feed, progress)

    def set_feed(self, feed: Feed, progress: Progress) -> None:
        """A target with static shapes takes them from the feed, so its steps may have to be taken again."""
        if self.passes and self._shapes_to_fix(self.target, feed) != self._fixed_shapes:
            self._aim_at(self.target, self.fp16, feed, progress)
        self.settings = replace(self.settings, feed=feed)

    def edit(self, kind: str, settings: Mapping[str, Any], progress: Progress) -> Step:
        """Make a change by hand, as a step. One that cannot be made raises, and leaves no step."""
        from inspector.conversion.edits import edit_pass  # `convert` starts sooner without it
        from inspector.conversion.edits.seen import with_seen_shapes

        self.require_runnable()
        if not self.can(Ability.EDIT):
            raise InspectorError("Only a converted model in ONNX can be edited.")
        settings = with_seen_shapes(kind, settings, self.current.model, self.source, self.settings.feed, progress)
        step = run_step(self.current, edit_pass(kind, settings), (), progress)
        if why := why_not_made(step):
            raise InspectorError(why)
        return self.passes.accept(step, progress=progress) if self.passes else self.history.go_to(step)

    def pin(self, pins: Mapping[str, str | None]) -> Step:
        """Say what converted tensors stand for, or with None that they have no origin. Repairs are dropped."""
        if self.theirs is None:
            raise InspectorError("Only the tensors of another tool's conversion can be pinned.")
        return self.history.go_to(self.theirs.as_given(self.steps[0], {**pins_of(self.current), **pins}))

    def repair(self, progress: Progress) -> Step:
        """Mend the faults of the current step, as a new step."""
        if not self.can(Ability.REPAIR):
            raise InspectorError(
                "Only a converted model in ONNX can be repaired. Mend the faults, and convert it again."
            )
        broken = self.current
        action = repair_pass(
            broken.model, self.report_on(broken, progress), lambda on: self.trial(broken, on, progress)
        )
        return self.history.go_to(run_step(broken, action, (), progress))

    def report_on(self, step: Step, progress: Progress) -> Report:
        """The last check of a step, if the settings and the samples are still the same."""
        self.require_fresh_files()
        basis, report = self._reports.get(step, (None, None))
        return (
            report if report and basis == (self.settings, self.settings.feed.stamps()) else self.check(step, progress)
        )

    @contextlib.contextmanager
    def warming_up(self) -> Iterator[None]:
        """Meanwhile the frameworks start, and the source runs its first sample."""
        progress = Progress()

        def run_source() -> None:
            with contextlib.suppress(Exception):  # the check will meet it again, and report it
                self.source.reference(self.settings.feed.samples(self.source.graph)[0], progress)

        self.target.worker.start()
        (thread := threading.Thread(target=run_source)).start()
        try:
            yield
        finally:
            progress.cancel()
            thread.join()

    def expected_weight(self, step: Step, node: ir.Node, index: int, progress: Progress) -> np.ndarray | None:
        """What a weight of another tool's node should hold, if our own conversion has such a node too."""
        origins = pairing_of(self.trial(step, None, progress)).cuts
        return expected_weight(self.source.stages.each(progress), origins, node, index)

    def subject_of(self, step: Step) -> Subject:
        self.require_runnable()
        if self.theirs is not None:
            return self.theirs.subject_of(step)
        return Subject(step.model, runner_of(step.model), step.label, run_edited=runner_of)

    def check(
        self,
        step: Step,
        progress: Progress,
        subject: Subject | None = None,
        refused: Sequence[Unsupported] = (),
        sample: str | None = None,
        always_ranks: bool = False,
    ) -> Report:
        """`subject` is what was written from the step, and `refused` what the target cannot take of it.

        With the name that a report gives a `sample`, only that one is run.
        """
        settings, is_the_step = self.settings, subject is None and sample is None
        self.require_fresh_files()
        stamps = settings.feed.stamps()
        given = subject or self.subject_of(step)
        subject = self.stand_in(given, progress)
        samples = self.samples(step, subject, sample, settings)
        report = check(
            self.source,
            subject,
            samples,
            progress,
            tolerance=settings.tolerance,
            unsupported=refused or (not_lowered(step) if step.model is given.model or not self.theirs else ()),
            doubts=list(_doubts_about_edits(step)),
            always_ranks=always_ranks,
        )
        report = with_background(
            report,
            step,
            self.files,
            given.model if given.is_drawn else None,
            self.source.last_shapes,
            samples,
            lambda each: Trial(self.source.reference(each, progress), subject, settings.tolerance, progress),
        )
        subject.runner.worker.let_go()  # the pictures of the faults have loaded it again
        self.require_fresh_files()
        if is_the_step:
            self._reports[step] = (settings, stamps), report
        return report

    def trial(self, step: Step, sample: str | None, progress: Progress) -> Trial:
        """A step on the sample that a report calls so, or else on the first."""
        self.require_fresh_files()
        settings, subject = self.settings, self.stand_in(self.subject_of(step), progress)
        reference = self.source.reference(self.samples(step, subject, sample, settings)[0], progress)
        return Trial(reference, subject, settings.tolerance, progress)

    def stand_in(self, subject: Subject, progress: Progress) -> Subject:
        """What is checked in the subject's place, such as its float twin. Often that is the subject itself."""
        basis = self.settings.feed if subject.runner.other_settings else None
        known_basis, found = self._stand_ins.get(subject, (basis, None))
        if subject not in self._stand_ins or known_basis != basis:
            found = self._make_stand_in(subject, progress)
            self._stand_ins[subject] = basis, None if found is subject else found  # or it would keep its key alive
        return found or subject

    def _make_stand_in(self, subject: Subject, progress: Progress) -> Subject:
        stages = partial(self.source.stages.unfolded_and_folded, progress)
        if self.theirs is None:
            return in_float(subject, self.file.model, stages, progress)
        meant = likeliest_way(subject, lambda: self.source.reference(self._samples(subject)[0], progress), progress)
        return stand_in_for(meant, self.theirs.file, self.file.model, stages, progress)

    def samples(
        self, step: Step, subject: Subject, name: str | None = None, settings: Settings | None = None
    ) -> list[Sample]:
        samples = self._samples(subject, [each for each in step.history if each.is_edit or each is step], settings)
        named = [each for first in samples for each in (first, *first.others) if each.name == name]
        if name is not None and not named:
            raise InspectorError(f"There is no sample named {name}.")
        return named[:1] or samples

    def _samples(self, subject: Subject, steps: Sequence[Step] = (), settings: Settings | None = None) -> list[Sample]:
        """An input may have been fixed in one of the `steps`, and then cut off."""
        source, fixed = self.source, dict[str, list[int | None]]()
        if not subject.is_searched:
            for graph in (each.model.graph for each in steps):
                fixed |= fixed_sizes(source, graph, ends_of(graph).inputs)
        elif subject.runner.can_be_fed:
            fixed = fixed_sizes(source, subject.model.graph, pair_inputs(source, subject.model.graph))
        return (settings or self.settings).feed.samples(source.graph, fixed)

    def _aim_at(self, target: Target, fp16: bool, feed: Feed, progress: Progress) -> None:
        if self.passes is not None:
            shapes = self._shapes_to_fix(target, feed)
            self.passes.change_recipe(self._recipe_for(target, fp16, shapes), progress)
            self._fixed_shapes = shapes
        self.target, self.fp16 = target, fp16

    def _recipe_for(self, target: Target, fp16: bool, shapes: FixedShapes) -> Recipe:
        common = replace(recipe_for(self.file.backend.lowering), installed=installed_passes())
        recipe = target.recipe(common, partial(fed_shape, self.file.model, shapes), fp16)
        return Recipe((), ()) if self.file.view_only else recipe

    def _shapes_to_fix(self, target: Target, feed: Feed) -> FixedShapes:
        return feed.input_shapes(self.source.graph) if target.needs_static_shapes else {}

    def _fed_arrays(self) -> dict[str, np.ndarray]:
        file = next(iter(self.settings.feed.files), None)
        return {} if file is None else stored_arrays(file)


def _doubts_about_edits(last: Step) -> Iterable[Doubt]:
    """A check sees an If or a Loop from outside, so it cannot tell whether an edit in it was run."""
    for step in last.history:
        name, before = (step.action.settings or {}).get("node") if step.action else None, step.previous
        if name is not None and before is not None and before.nodes[name].graph is not before.model.graph:
            text = f"The edit of {name} changed no result, but it is in a body that this input may not have run"
            yield Doubt(Reason.EDIT, text)
