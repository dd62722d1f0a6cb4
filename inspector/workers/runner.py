"""Run a model in its framework, in a worker process, and capture its tensors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from inspector.files import ScratchFolder
from inspector.progress import Progress
from inspector.workers.worker import Worker

ONNX_RUNTIME = Worker("ONNX Runtime", "inspector.backends.onnx.worker")
CAFFE_INTERPRETER = Worker("our NumPy interpreter of Caffe", "inspector.backends.caffe.worker")
PADDLE = Worker("Paddle", "inspector.backends.paddle.worker")
MNN = Worker("MNN", "inspector.backends.mnn.worker")
TENSORFLOW = Worker("TensorFlow", "inspector.backends.tensorflow.worker")


class NoFramework(NamedTuple):
    """A model whose own framework is not at hand. Its freshly lowered graph stands in, so no verdict is `match`."""

    reason: str
    """A sentence that says what is missing, and what to do about it."""
    engine: Worker = ONNX_RUNTIME


class Stored(NamedTuple):
    """A tensor in a .npy file, to be read in this axis order and dtype."""

    file: Path
    axes: Sequence[int] | None = None
    dtype: str | None = None


class Failure(NamedTuple):
    reason: str
    is_models_fault: bool
    """False if the framework merely lacks the op, or if the failure is further up."""


@dataclass(frozen=True)
class Capture:
    engine: str
    """The framework and its version."""
    files: dict[str, Path]
    failures: dict[str, Failure]
    outputs: list[str]
    """The outputs that the file declares, where its format does."""
    whole_run_error: str | None


@dataclass(frozen=True)
class Runnable:
    engine: Worker
    file: Path
    settings: Mapping[str, Any] = field(default_factory=dict)
    scratch: ScratchFolder | None = None
    """Holds `file`, if that is temporary."""

    def capture(self, feeds: Mapping[str, Stored], fetch: Iterable[str], folder: Path, progress: Progress) -> Capture:
        """Compute the tensors in `fetch`, which must be in running order, into `folder`.

        Any tensor can be fed. Its readers then see the fed value, while fetching it gives what its producer computes.
        """
        folder.mkdir(parents=True, exist_ok=True)
        reply = self.engine.call(
            "capture",
            progress,
            model=str(self.file.resolve()),
            feeds={name: [str(stored.file), stored.axes, stored.dtype] for name, stored in feeds.items()},
            fetch=list(dict.fromkeys(fetch)),
            folder=str(folder),
            **self.settings,
        )
        return Capture(
            reply["engine"],
            {name: folder / file for name, file in reply["files"].items()},
            {name: Failure(*failure) for name, failure in reply["failures"].items()},
            reply.get("outputs", []),
            reply.get("whole_run_error"),
        )
