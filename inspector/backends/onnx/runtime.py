"""ONNX Runtime, which also runs our own steps."""

import onnx_ir as ir

from inspector.backends.onnx.writing import write_onnx
from inspector.workers.runner import Runner, written_when_needed
from inspector.workers.worker import Worker

ONNX_RUNTIME = Worker("ONNX Runtime", "inspector.backends.onnx.worker", ORT_DISABLE_TELEMETRY="1")


def runner_of(model: ir.Model) -> Runner:
    """The model is written when it is first run, to a file that lasts for as long as the runner."""
    file, scratch, prepare = written_when_needed(
        "model.onnx", lambda file, progress: write_onnx(model, file, progress=progress)
    )
    return Runner(ONNX_RUNTIME, file, scratch=scratch, prepare=prepare)
