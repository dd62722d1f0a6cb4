"""The ONNX target, which writes standard ops only."""

from pathlib import Path

import onnx_ir as ir

from inspector.backends.onnx.opsets import NEWEST_EXPORT_OPSET, OLDEST_EXPORT_OPSET
from inspector.backends.onnx.runtime import ONNX_RUNTIME
from inspector.backends.onnx.writing import write_onnx
from inspector.backends.subject import Subject
from inspector.backends.target import Target, Written
from inspector.graph.fused import lacking_in
from inspector.graph.onnx_ops import FUSED_SINCE
from inspector.passes import fuse_activation, plan_memory
from inspector.passes.half_precision import half_precision
from inspector.progress import Progress
from inspector.workers.runner import Runner


def _write(model: ir.Model, path: Path, progress: Progress, opset: int | None = None) -> Written:
    write_onnx(model, path, opset, progress)
    lacking = sorted({node.op_type for node in lacking_in(model, opset or model.opset_imports.get("", 1))})
    note = f"Spelled out, since its opset lacks them: {', '.join(lacking)}. Opset {{}} keeps them whole"
    return Written(path, notes=(note.format(max(map(FUSED_SINCE.__getitem__, lacking))),) if lacking else ())


TARGET = Target(
    "onnx",
    ".onnx",
    _write,
    lambda model, written, progress: Subject(model, Runner(ONNX_RUNTIME, written.path)),
    half_precision=half_precision("everything"),
    optional=(fuse_activation.PASS, plan_memory.IN_BYTES),
    write_at_opset=_write,
    opsets=range(OLDEST_EXPORT_OPSET, NEWEST_EXPORT_OPSET + 1),
    takes_custom_ops=True,
)
TARGETS = (TARGET,)
