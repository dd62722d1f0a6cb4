"""ONNX Runtime, which also runs our own steps."""

import threading

import onnx_ir as ir

from inspector.backends.onnx.writing import write_onnx
from inspector.files import ScratchFolder, in_temporary_folder
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

ONNX_RUNTIME = Worker("ONNX Runtime", "inspector.backends.onnx.worker")


def runner_of(model: ir.Model) -> Runner:
    """The model is written when it is first run, to a file that lasts for as long as the runner."""
    with in_temporary_folder():
        scratch = ScratchFolder()
    file, written = scratch.path / "model.onnx", threading.Event()

    def write(progress: Progress) -> None:
        if not written.is_set():
            with in_temporary_folder():
                write_onnx(model, file, progress=progress)
            written.set()

    return Runner(ONNX_RUNTIME, file, scratch=scratch, prepare=write)
