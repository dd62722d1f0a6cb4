"""MNN's runtime and converter, in their worker."""

from importlib.util import find_spec
from pathlib import Path

from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

MNN = Worker("MNN", "inspector.backends.mnn.worker")

_WINOGRAD = "MNN ran in float32 without its Winograd convolutions, which are on by default and round more coarsely"
_TOLERANCE = 1e-4  # its exp, sigmoid and tanh are approximations


def why_unavailable() -> str | None:
    is_there = find_spec("MNN") is not None
    return None if is_there else "MNN is not installed. Install it with: pip install 'graph-inspector[mnn]'"


def runner_of(file: Path, has_convolutions: bool, dtypes: dict[str, str] | None = None) -> Runner:
    return Runner(MNN, file, {"dtypes": dtypes}, tolerance=_TOLERANCE, notes=(_WINOGRAD,) if has_convolutions else ())
