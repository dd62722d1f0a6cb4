"""MNN's runtime and converter, in their worker."""

from pathlib import Path

from inspector.backends.base import why_not_installed
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

MNN = Worker("MNN", "inspector.backends.mnn.worker")

_TOLERANCE = 1e-4  # its exp, sigmoid and tanh are approximations


def why_unavailable() -> str:
    return why_not_installed("MNN", "MNN")


def runner_of(file: Path, dtypes: dict[str, str] | None = None) -> Runner:
    return Runner(MNN, file, {"dtypes": dtypes}, tolerance=_TOLERANCE, has_defaults=True)
