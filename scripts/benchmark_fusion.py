"""MiniLM beside ONNX Runtime's optimiser and onnxslim: the time to fuse it, and each result's time in ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
from benchmark_scale import real_model
from measuring import INSPECTOR, measure, run_times

SIZES = ((1, 16), (1, 256), (8, 64))
"""Batch and length."""


def beside_optimisers(folder: Path, peer_python: str, repeats: int, scratch: Path) -> None:
    source, out = real_model("MiniLM", folder), scratch / "fused.onnx"
    ours = [INSPECTOR, "convert", source, out, "--no-verify"]
    commands = {
        "Ours, `--opset 23`": [*ours, "--opset", 23],
        "Ours, in the source's opset": ours,
        "ONNX Runtime's optimiser": [
            peer_python,
            "-m",
            "onnxruntime.transformers.optimizer",
            "--input",
            source,
            "--output",
            out,
        ],
        "onnxslim": [Path(peer_python).with_name("onnxslim"), source, out],
    }
    seconds, files = {"Not fused": ""}, [source]
    for title, command in commands.items():
        seconds[title] = f"{measure(command, repeats)[0]:.1f} s"
        files.append(out.rename(scratch / f"fused{len(files)}.onnx"))
    columns = []
    for batch, length in SIZES:
        ids = np.random.default_rng(0).integers(1000, 30_000, (batch, length))
        columns.append(run_times(files, [ids, np.ones_like(ids), np.zeros_like(ids)]))
    titles = " | ".join(f"Running {batch} × {length}" for batch, length in SIZES)
    print(f"\n| MiniLM | Fusing | Nodes | {titles} |\n|---|---|---|{'---|' * len(SIZES)}")
    for (title, cost), file, times in zip(seconds.items(), files, zip(*columns, strict=True), strict=True):
        cells = [title, cost, str(len(onnx.load(file).graph.node)), *(f"{each:.1f} ms" for each in times)]
        print(f"| {' | '.join(cells)} |", flush=True)
