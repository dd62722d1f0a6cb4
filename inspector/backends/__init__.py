"""One folder for each framework or runtime, with all that we know about it.

Each is loaded on first use, since workers and `--help` come by here too.
"""

import functools
import importlib
from typing import TYPE_CHECKING

from inspector.errors import InspectorError

if TYPE_CHECKING:
    import onnx_ir as ir

    from inspector.backends.base import Backend
    from inspector.backends.target import Target
    from inspector.workers.runner import Runner

# Each folder, with the names and titles of its targets.
_FOLDERS: dict[str, dict[str, str]] = {
    "onnx": {"onnx": "ONNX"},
    "mnn": {"mnn": "MNN"},
    "mace": {"mace-cpu": "MACE CPU", "mace-gpu": "MACE GPU"},
    "nnir": {"nnir": "NNIR"},
    "tensorflow": {},
    "caffe": {},
    "paddle": {},
    "tflite": {},
    "pytorch": {},
    "openvino": {},
    "ncnn": {},
    "dump": {},
}
TARGET_TITLES = {name: title for targets in _FOLDERS.values() for name, title in targets.items()}
TARGET_NAMES = tuple(TARGET_TITLES)
DEFAULT_TARGET = TARGET_NAMES[0]


@functools.cache
def all_backends() -> tuple["Backend", ...]:
    return tuple(importlib.import_module(f"{__name__}.{folder}.backend").BACKEND for folder in _FOLDERS)


def onnx_backend() -> "Backend":
    """That of the ops which all others are lowered to."""
    return importlib.import_module(f"{__name__}.onnx.backend").BACKEND


def onnx_runner(model: "ir.Model") -> "Runner":
    return importlib.import_module(f"{__name__}.onnx.runtime").runner_of(model)


def target_named(name: str) -> "Target":
    for folder, titles in _FOLDERS.items():
        if name in titles:
            targets = importlib.import_module(f"{__name__}.{folder}.target").TARGETS
            return next(target for target in targets if target.name == name)
    raise InspectorError(f"There is no target named {name}. The targets: {', '.join(TARGET_NAMES)}.")
