"""A dump as a backend. Its graph has tensors and no nodes, and its runner cannot be fed."""

from pathlib import Path

import onnx_ir as ir

from inspector.backends.base import Backend, Choice, ModelFile, Reader, model_of
from inspector.backends.dump.worker import read_dump
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

_READER = Worker("The reader of dumps", "inspector.backends.dump.worker")
_TOLERANCE = 5e-4  # errors add up: a right conversion of a deep network reaches half of this
_ONLY_ACCUMULATED = "A dump gives accumulated errors only, so a fault is where the error first shows, and has no cause"


def _read(choice: Choice, progress: Progress) -> ModelFile:
    path, arrays = choice.path, read_dump(choice.path)
    tensors = [ir.Value(name=name) for name in arrays]
    has_halves = any(array.dtype.name == "float16" for array in arrays.values())
    return ModelFile(
        path,
        "Dump",
        model_of(ir.Graph(tensors, tensors, nodes=(), name="dump"), "dump"),
        Runner(_READER, path, can_be_fed=False, tolerance=_TOLERANCE, notes=(_ONLY_ACCUMULATED,)),
        files=tuple(path.rglob("*")),
        precision="float16" if has_halves else None,
    )


BACKEND = Backend("Dumped tensors", (Reader(("*.npz",), _read, Path.is_dir),), roles=("converted",), is_drawn=False)
