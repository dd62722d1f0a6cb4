"""The public classes and functions: thin fronts of a `Work`. docs/python.md says what they promise."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from inspector.backends.base import Choice
from inspector.compare.reports.report import Layer, Report, Unsupported
from inspector.compare.samples.feed import Feed
from inspector.compare.samples.preprocessing import ImageSettings
from inspector.compare.tensors import layer_tensors
from inspector.conversion import exports, kept_in_float, project
from inspector.conversion.blame import find_breaking_step
from inspector.conversion.opening import InputShapes
from inspector.conversion.passes import Passes
from inspector.conversion.problems import unsupported_in_step
from inspector.conversion.steps import Step
from inspector.conversion.work import Request, Settings, Work
from inspector.errors import InspectorError
from inspector.files import PathLike
from inspector.passes.base import Site
from inspector.progress import Progress

FeedLike = PathLike | Iterable[PathLike] | Feed | None


class Conversion:
    """A model and its steps. Bad input raises `InspectorError`, here and in every method."""

    def __init__(
        self,
        path: PathLike,
        *,
        inputs: InputShapes | None = None,
        outputs: Sequence[str] = (),
        signature: str | None = None,
        weights: PathLike | None = None,
        feed: FeedLike = None,
        image: ImageSettings | None = None,
        target: str = "onnx",
        fp16: bool = False,
    ) -> None:
        choice, settings = _choice(path, weights, signature), Settings(Feed.of(feed).with_image(image))
        self.work = Work(Request(choice, inputs or {}, tuple(outputs), settings, target, fp16), Progress())

    @classmethod
    def _of(cls, work: Work) -> Self:
        front = cls.__new__(cls)
        front.work = work
        return front

    @property
    def steps(self) -> list[Step]:
        return self.work.steps

    @property
    def current(self) -> Step:
        return self.work.current

    @property
    def next_pass(self) -> str | None:
        return self.work.passes.next_pass if self.work.passes else None

    @property
    def tolerance(self) -> float | None:
        return self.work.settings.tolerance

    @tolerance.setter
    def tolerance(self, tolerance: float | None) -> None:
        self.work.settings = replace(self.work.settings, tolerance=tolerance)

    @property
    def _passes(self) -> Passes:
        if self.work.passes is None:
            raise InspectorError("A comparison has no passes.")
        return self.work.passes

    def preview(self, decline: Collection[str] | None = None) -> Step:
        return self._passes.preview(decline)

    def accept(self, step: Step) -> Step:
        return self._passes.accept(step)

    def apply(self, decline: Collection[str] | None = None) -> Step:
        return self._passes.apply(decline)

    def skip(self) -> Step:
        return self._passes.skip()

    def run_all(self, *, skip: Collection[str] = (), until: str | None = None) -> Step:
        self.work.require_runnable()
        return self._passes.run_all(skip=skip, until=until) if self.work.passes or skip or until else self.current

    def edit(self, kind: str, settings: Mapping[str, Any]) -> Step:
        return self.work.edit(kind, settings, Progress())

    def reload(self) -> Step:
        self.work = project.reloaded(self.work, Progress())
        return self.current

    def undo(self) -> bool:
        return self.work.history.undo()

    def redo(self) -> bool:
        return self.work.history.redo()

    def set_target(self, target: str, *, fp16: bool = False) -> Step:
        self.work.set_target(target, fp16, Progress())
        return self.current

    def unsupported(self, step: Step | None = None) -> list[Unsupported]:
        return unsupported_in_step(step or self.current, self.work.target)

    def compare(self, step: Step | None = None) -> Report:
        return self.work.check(step or self.current, Progress())

    def export(
        self,
        path: PathLike,
        step: Step | None = None,
        *,
        verify: bool = True,
        opset: int | None = None,
        keep_unsupported: bool = False,
    ) -> Report:
        step = step or self.current
        return exports.export_model(self.work, Path(path), step, Progress(), verify, opset, keep_unsupported)

    def export_tensors(self, path: PathLike, step: Step | None = None, *, sample: str | None = None) -> None:
        exports.export_tensors(self.work, Path(path), step or self.current, sample, Progress())

    def layer_tensors(
        self, layer: Layer, step: Step | None = None, *, sample: str | None = None, local: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return layer_tensors(self.work.trial(step or self.current, sample or layer.sample, Progress()), layer, local)

    def keep_in_float(self, layers: Sequence[str] | None = None) -> Step:
        return kept_in_float.keep_in_float(self.work, layers, Progress())

    def reach_snr(self, decibels: float) -> Step:
        return kept_in_float.reach_snr(self.work, decibels, Progress())

    def find_breaking_step(self) -> tuple[Step, Site | None] | None:
        return find_breaking_step(self.work, Progress())

    def export_reproduction(self, path: PathLike, layer: Layer, step: Step | None = None) -> None:
        exports.export_reproduction(self.work, Path(path), step or self.current, layer, Progress())


class Comparison(Conversion):
    """A source beside another tool's conversion of it. Its steps are the two, and any repairs."""

    def __init__(
        self,
        path: PathLike,
        converted: PathLike,
        *,
        inputs: InputShapes | None = None,
        outputs: Sequence[str] = (),
        signature: str | None = None,
        weights: PathLike | None = None,
        feed: FeedLike = None,
        image: ImageSettings | None = None,
        tolerance: float | None = None,
    ) -> None:
        choice, settings = _choice(path, weights, signature), Settings(Feed.of(feed).with_image(image), tolerance)
        self.work = Work(Request(choice, inputs or {}, tuple(outputs), settings, converted=Path(converted)), Progress())

    def pin(self, converted_tensor: str, source_tensor: str | None) -> Step:
        return self.work.pin({converted_tensor: source_tensor})

    def repair(self) -> Step:
        return self.work.repair(Progress())


def save_project(conversion: Conversion, path: PathLike) -> None:
    project.save(conversion.work, Path(path))


def open_project(
    path: PathLike,
    *,
    source: PathLike | None = None,
    weights: PathLike | None = None,
    feed: FeedLike = None,
    image: ImageSettings | None = None,
    converted: PathLike | None = None,
) -> Conversion:
    """The other arguments replace the saved files. A model that is named so is used even if it has changed."""
    moved = project.Moved(*(None if each is None else Path(each) for each in (source, weights, converted)))
    work = project.replay(Path(path), moved, Feed.of(feed).paths, Progress())
    if image is not None:
        work.set_feed(work.settings.feed.with_image(image), Progress())
    return (Comparison if work.theirs else Conversion)._of(work)


def _choice(path: PathLike, weights: PathLike | None, signature: str | None) -> Choice:
    return Choice(Path(path), None if weights is None else Path(weights), signature)
