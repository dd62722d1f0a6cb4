"""Run a model in its framework, in a worker process: compute these tensors, with those others fed."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import Crashed
from inspector.files import ScratchFolder, reporting_a_full_disk
from inspector.progress import Progress
from inspector.workers.crashes import tensor_at_crash
from inspector.workers.expectations import Expectation
from inspector.workers.measure import Difference
from inspector.workers.sketch import Sketch
from inspector.workers.tensor_files import Stored
from inspector.workers.worker import Worker

_MOST_CRASHES = 8


class Failure(NamedTuple):
    """Why a tensor was not computed."""

    reason: str
    is_models_fault: bool
    """False if the framework merely lacks the op, or if the failure is further up."""


@dataclass(frozen=True)
class Run:
    """What one run of a model gave."""

    engine: str
    """The framework and its version."""
    shapes: dict[str, tuple[int, ...]]
    """Of every tensor that was computed."""
    dtypes: dict[str, np.dtype]
    files: dict[str, Path]
    differences: list[Difference | None]
    """One for each expectation."""
    sketches: dict[str, Sketch]
    failures: dict[str, Failure]
    outputs: list[str] | None
    """The outputs that the file declares, where its worker knows."""
    whole_run_error: str | None


@dataclass(frozen=True)
class Runner:
    """A model's file, and the worker that runs it."""

    worker: Worker
    file: Path
    settings: Mapping[str, Any] = field(default_factory=dict)
    scratch: ScratchFolder | None = None
    """Holds what `prepare` writes."""
    can_be_fed: bool = True
    """False if its tensors were computed elsewhere."""
    tolerance: float = 0.0
    """The least that its tensors need, where its kernels are only approximate."""
    notes: tuple[str, ...] = ()
    """What a report should say about this way of running."""
    prepare: Callable[[Progress], None] = lambda progress: None
    """Writes what it needs, if that is put off until the first run."""
    has_defaults: bool = False
    """Whether its runtime is less exact with its default settings than as we run it."""
    drops_unit_axes: bool = False
    """Whether its tensors may lack, or have more, axes of size 1 than those that they stand for."""
    other_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Where the file does not say how it is meant to be run, the other ways, each under its description."""

    def run(
        self,
        feeds: Mapping[str, Stored],
        fetch: Iterable[str],
        progress: Progress,
        *,
        folder: Path | None = None,
        expectations: Sequence[Expectation] = (),
        sketches: bool = False,
        as_written: bool = False,
    ) -> Run:
        """Compute the tensors in `fetch`, which must be in running order. They are stored only if there is a `folder`.

        Any tensor can be fed. Its readers then see the fed value, while fetching it gives what its producer computes.
        With `as_written`, the file must also run whole and untouched.
        """
        self.prepare(progress)
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        reply = self._capture(
            progress,
            model=self.file.resolve(),
            feeds=dict(feeds),
            fetch=list(dict.fromkeys(fetch)),
            folder=folder,
            expectations=expectations,
            sketches=sketches,
            as_written=as_written,
        )
        return Run(
            reply["engine"],
            {name: tuple(shape) for name, (shape, _) in reply["arrays"].items()},
            {name: np.dtype(dtype) for name, (_, dtype) in reply["arrays"].items()},
            {name: Path(folder or "", file) for name, file in reply["files"].items()},
            [each and Difference(*each) for each in reply["differences"]],
            {name: Sketch.unpacked(packed) for name, packed in reply["sketches"].items()},
            {name: Failure(*failure) for name, failure in reply["failures"].items()},
            reply["outputs"],
            reply["whole_run_error"],
        )

    def _capture(self, progress: Progress, **arguments: Any) -> dict[str, Any]:
        """If the worker dies at a tensor that it has named, it runs again, and that one fails."""
        crashed: list[str] = []
        while True:
            try:
                return self.worker.call("capture", progress, crashed=crashed, **arguments, **self.settings)
            except Crashed as crash:
                if (name := tensor_at_crash(crash.details)) is None or len(crashed) == _MOST_CRASHES:
                    raise
                crashed.append(name)


def written_when_needed(
    name: str, write: Callable[[Path, Progress], object]
) -> tuple[Path, ScratchFolder, Callable[[Progress], None]]:
    """A temporary file, the folder that holds it, and a runner's `prepare` for it."""
    scratch = ScratchFolder()
    file, written = scratch.path / name, threading.Event()
    lock = threading.Lock()

    def prepare(progress: Progress) -> None:
        with progress.holding(lock), reporting_a_full_disk():
            if not written.is_set():
                write(file, progress)
                written.set()

    return file, scratch, prepare
