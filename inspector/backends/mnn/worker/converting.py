"""Drive MNN's converter, which always returns True."""

import contextlib
import re
from pathlib import Path

import _tools
import numpy as np

from inspector.backends.mnn.format.kernels import kernel_of
from inspector.backends.mnn.format.net import Net
from inspector.errors import InspectorError
from inspector.workers.native import with_printout

_COMPLAINT = re.compile(r"error|not support|can't|cannot|invalid|don't support", re.IGNORECASE)


def convert(folder: str, source: str, result: str, half: bool = False, options: tuple[str, ...] = ()) -> int:
    """`source` and `result` are plain names in a private folder. Returns how many ops hold half weights."""
    with contextlib.chdir(folder):
        _convert("ONNX", source, result, "--useGeluApproximation=0", *options)
        return _store_halves(Path(result)) if half else 0


def onnx_ops() -> list[str]:
    return _run("-f", "ONNX", "--OP").partition("Ops")[2].partition("Total")[0].split()


def _run(*arguments: str) -> str:
    return with_printout(lambda: _tools.mnnconvert(["mnnconvert", *arguments]))[1]


def _convert(framework: str, source: str, result: str, *options: str) -> None:
    Path(result).unlink(missing_ok=True)
    said = _run("-f", framework, "--modelFile", source, "--MNNModel", result, "--bizCode", "graph-inspector", *options)
    if "Converted Success!" not in said or not Path(result).is_file():
        complaints = dict.fromkeys(line.strip() for line in said.splitlines() if _COMPLAINT.search(line))
        raise InspectorError(f"MNN's converter failed: {'; '.join(complaints)[:400] or 'it wrote no file'}.")


def _store_halves(file: Path) -> int:
    """`--fp16` rounds every constant and clips the large ones, so keep its work only where it loses nothing."""
    wide = Net(file.read_bytes())
    _convert("MNN", file.name, "half.mnn", "--optimizeLevel=0", "--fp16")
    half = Net(Path("half.mnn").read_bytes())
    if half.tensors != wide.tensors or [op.outputs for op in half.ops] != [op.outputs for op in wide.ops]:
        raise InspectorError("MNN's converter changed the graph while it stored the weights as float16.")
    exact = {}
    for index, ops in enumerate(zip(wide.ops, half.ops, strict=True)):
        before, after = (kernel_of(op) if op.settings and op.settings.name == "Convolution" else None for op in ops)
        if before and after and after.array.dtype == np.float16 and np.array_equal(before.array, after.array):
            exact[index] = ops[1].table.position
    Path("mixed.mnn").write_bytes(wide.with_ops_from(half.data, exact))
    _convert("MNN", "mixed.mnn", file.name, "--optimizeLevel=0")  # drops the bytes that nothing points to
    return len(exact)
