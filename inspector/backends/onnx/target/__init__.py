"""The ONNX target, which writes standard ops only."""

from pathlib import Path

import onnx_ir as ir

from inspector.backends.onnx.target.writing import write_onnx
from inspector.backends.target import Candidate, Target, Written
from inspector.passes import fuse_activation, plan_memory
from inspector.passes.half_precision import half_precision
from inspector.progress import Progress
from inspector.workers.runner import ONNX_RUNTIME, Runnable


def write(model: ir.Model, path: Path, progress: Progress, opset: int | None = None) -> Written:
    write_onnx(model, path, opset, progress)
    return Written(path)


def in_onnx_runtime(model: ir.Model, file: Path) -> Candidate:
    return Candidate(model, Runnable(ONNX_RUNTIME, file))


TARGET = Target(
    "onnx",
    ".onnx",
    write,
    lambda model, written, folder, progress: in_onnx_runtime(model, written.path),
    half_precision=half_precision("everything"),
    optional=(fuse_activation.PASS, plan_memory.IN_BYTES),
)
