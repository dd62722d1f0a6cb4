"""What a check costs: pairing by value beside pairing by origins, and the temporary disk that it takes."""

import sys
import threading
from pathlib import Path

import numpy as np
import onnx
from benchmark_scale import cost_text, real_model
from large_models import Network, generate
from measuring import INSPECTOR, measure
from onnx import helper

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

from planted_faults import scramble

SIZES = (200, 2_000, 20_000)
SIDE, WIDTHS = 812, (16, 32, 64)


def scrambled_names(folder: Path, repeats: int, scratch: Path) -> None:
    files = {f"{size:,} nodes": scratch / f"generated{size}.onnx" for size in SIZES}
    for size, file in zip(SIZES, files.values(), strict=True):
        onnx.save(generate(size), file)
    files |= {name: real_model(name, folder) for name in ("Piper", "Kokoro")}
    print("\n| Model | `convert` with its check | `compare`, names scrambled | Ratio |\n|---|---|---|---|")
    for title, file in files.items():
        converted = measure([INSPECTOR, "convert", file, ours := scratch / "ours.onnx"], repeats)
        scramble(model := onnx.load(ours))
        onnx.save(model, ours)
        compared = measure([INSPECTOR, "compare", file, ours], repeats)
        ratio = compared[0] / converted[0]
        print(f"| {title} | {cost_text(converted)} | {cost_text(compared)} | {ratio:.1f}× |", flush=True)


def u_net() -> onnx.ModelProto:
    network, x, channels, skips = Network(), "image", 3, []

    def block(name: str, x: str, inward: int, outward: int) -> str:
        for index, count in enumerate((inward, outward)):
            kernel = network.uniform(-1, 1, outward, count, 3, 3) / np.float32(count**0.5)
            x = network.op(f"{name}/conv{index}", "Conv", x, kernel, pads=[1] * 4)
            x = network.op(f"{name}/relu{index}", "Relu", x)
        return x

    for width in WIDTHS:
        x = network.op(f"pool{width}", "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]) if skips else x
        skips.append(x := block(f"down{width}", x, channels, width))
        channels = width
    for width, skip in zip(WIDTHS[-2::-1], skips[-2::-1], strict=True):
        x = network.op(f"resize{width}", "Resize", x, "", np.float32([1, 1, 2, 2]))
        x = block(f"up{width}", network.op(f"join{width}", "Concat", x, skip, axis=1), 3 * width, width)
    x = network.op("mask", "Conv", x, network.uniform(-1, 1, 1, WIDTHS[0], 1, 1))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, count, SIDE, SIDE])]
        for name, count in (("image", 3), (x, 1))
    ]
    graph = helper.make_graph(network.nodes, "u_net", *ends, network.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


def peak_disk(command: list[object], folder: Path) -> float:
    """In megabytes."""
    peak, is_over = [0], threading.Event()

    def watch() -> None:
        while not is_over.wait(0.01):
            try:
                peak[0] = max(peak[0], sum(file.stat().st_size for file in folder.rglob("*")))
            except OSError:
                continue

    (watcher := threading.Thread(target=watch)).start()
    try:
        measure(["/usr/bin/env", f"TMPDIR={folder}", *command], 1)
    finally:
        is_over.set()
        watcher.join()
    return peak[0] / 1e6


def temporary_disk(scratch: Path) -> None:
    onnx.save(model := u_net(), file := scratch / "u_net.onnx")
    graph = onnx.shape_inference.infer_shapes(model).graph
    shapes = (value.type.tensor_type.shape.dim for value in (*graph.input, *graph.value_info, *graph.output))
    activations = sum(4 * np.prod([dim.dim_value for dim in shape]) for shape in shapes) / 1e6
    (folder := scratch / "temporary").mkdir()
    print(f"\n| A U-Net at {SIDE} pixels, with {activations:,.0f} MB of activations | Peak disk | Ratio |")
    print("|---|---|---|")
    for command in ("convert", "compare"):
        peak = peak_disk([INSPECTOR, command, file, scratch / "ours.onnx"], folder)
        print(f"| `inspector {command}` | {peak:,.0f} MB | {peak / activations:.2f}× |", flush=True)
