"""The converter on large models: how its cost grows, real models beside onnxslim, and the memory that weights take."""

import gc
import json
import multiprocessing
import shutil
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import psutil
from large_models import generate
from measuring import INSPECTOR, OPEN_WINDOW, measure, use_scratch_settings
from onnx import helper

from inspector import Conversion

SIZES = (5_000, 50_000)
REAL_MODELS = {
    "MiniLM": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "Piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "Kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
WIDTH, LAYERS = 4096, 45  # 3.02 GB of float32
HISTORY_STEPS = 20

WHOLE, RESIDENT = "All of them, and the memory that stays resident", "resident"

Costs = dict[str, float]
"""CPU seconds or megabytes, by stage."""


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def resident_megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def stage_costs(file: Path, traces_memory: bool) -> Costs:
    """Tracing is slow, so it gets a run of its own. Resident memory will not do for a stage of a few megabytes, which
    mostly takes what earlier ones have freed."""
    gc.disable()  # as `inspector convert` does
    costs: Costs = {}

    def stage(title: str, work: Callable[[], Any]) -> Any:
        start = time.process_time()
        if traces_memory:
            tracemalloc.start()
        result = work()
        costs.setdefault(
            title, tracemalloc.get_traced_memory()[1] / 1e6 if traces_memory else time.process_time() - start
        )
        tracemalloc.stop()
        return result

    seconds, megabytes = time.process_time(), resident_megabytes()
    conversion = stage("Opening", lambda: Conversion(file))
    while not conversion.work.passes.is_through:
        stage(f"`{conversion.next_pass}`", conversion.apply)
    stage("Writing", lambda: conversion.export(file.with_name("out.onnx"), verify=False))
    return (
        costs
        if traces_memory
        else costs | {WHOLE: time.process_time() - seconds, RESIDENT: resident_megabytes() - megabytes}
    )


def growth(repeats: int, scratch: Path) -> None:
    small, large = files = [scratch / f"generated{size}.onnx" for size in SIZES]
    for size, file in zip(SIZES, files, strict=True):
        onnx.save(generate(size), file)
    runs: dict[Path, list[Costs]] = {file: [] for file in files}
    for file in (small, large, small) * repeats:  # in turn, since a shared machine's speed drifts
        runs[file].append(in_new_process(stage_costs, file, False))
    times = [{title: statistics.median(run[title] for run in each) for title in each[0]} for each in runs.values()]
    memory = [
        in_new_process(stage_costs, file, True) | {WHOLE: each.pop(RESIDENT)}
        for file, each in zip(files, times, strict=True)
    ]
    print(f"\n| CPU time, memory | {SIZES[0]:,} nodes | {SIZES[1]:,} nodes | Time | Memory |\n|---|---|---|---|---|")
    for title in times[0]:
        cells = [f"{times[size][title]:.2f} s, {memory[size][title]:,.0f} MB" for size in (0, 1)]
        ratios = [f"{many[title] / few[title]:.1f}×" for few, many in (times, memory)]
        print(f"| {' | '.join([title, *cells, *ratios])} |", flush=True)


def real_model(name: str, folder: Path) -> Path:
    file = folder / f"{name.lower()}.onnx"
    if not file.exists():
        from huggingface_hub import hf_hub_download  # only a first run needs it

        shutil.copy(hf_hub_download(*REAL_MODELS[name]), file)
    return file


def cost_text(cost: tuple[float, float]) -> str:
    return f"{cost[0]:.1f} s, {cost[1]:,.0f} MB"


def beside_onnxslim(folder: Path, peer_python: str, repeats: int, scratch: Path) -> None:
    print("\n| Model | onnxslim | `--no-verify` | Speed-up | onnxslim's nodes | Our nodes |\n|---|---|---|---|---|---|")
    ours, theirs = scratch / "ours.onnx", scratch / "theirs.onnx"
    for name in ("MiniLM", "Piper"):
        file = real_model(name, folder)
        peer = measure([Path(peer_python).with_name("onnxslim"), file, theirs], repeats)
        plain = measure([INSPECTOR, "convert", file, ours, "--no-verify"], repeats)
        counts = [f"{len(onnx.load(each).graph.node):,}" for each in (theirs, ours)]
        cells = [name, cost_text(peer), cost_text(plain), f"{peer[0] / plain[0]:.1f}×", *counts]
        print(f"| {' | '.join(cells)} |", flush=True)


def verdicts(folder: Path, scratch: Path) -> None:
    """Random input tells Piper that it has one phoneme, so it is also fed a sentence's worth and its usual scales."""
    phonemes = np.random.default_rng(0).integers(1, 100, (1, 40))
    sentence = scratch / "sentence.npz"
    np.savez(sentence, input=phonemes, input_lengths=[40], scales=np.float32([0.667, 1, 0.8]))
    runs = [(name, "Random", []) for name in REAL_MODELS] + [("Piper", "40 phonemes", ["--feed", sentence])]
    print("\n| Model | Input | With the check | Verdict | Layers | Unchecked | Largest local error |")
    print("|---|---|---|---|---|---|---|")
    for name, feed, flags in runs:
        file = scratch / "report.json"
        cost = measure(
            [INSPECTOR, "convert", real_model(name, folder), scratch / "ours.onnx", "--report", file, *flags], 1
        )
        report = json.loads(file.read_text())
        layers = report["layers"]
        unchecked = sum(layer["status"] == "unchecked" for layer in layers)
        worst = max(layer["local_error"] or 0 for layer in layers)
        cells = [name, feed, cost_text(cost), report["verdict"], f"{len(layers):,}", str(unchecked), f"{worst:.1e}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def save_with_external_weights(file: Path) -> None:
    """Dense layers, each with weights of its own."""
    random, nodes, weights, x = np.random.default_rng(0), [], [], "x"
    matrix = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32(WIDTH**0.5)
    with file.with_suffix(".data").open("wb") as data:
        for index in range(LAYERS):
            weight = onnx.TensorProto(name=f"w{index}", data_type=onnx.TensorProto.FLOAT, dims=matrix.shape)
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in (("location", Path(data.name).name), ("offset", data.tell()), ("length", matrix.nbytes)):
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            np.roll(matrix, index, 0).tofile(data)
            nodes.append(helper.make_node("MatMul", [x, weight.name], [f"dense{index}"]))
            nodes.append(helper.make_node("Tanh", [f"dense{index}"], [x := f"tanh{index}"]))
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, WIDTH])] for name in ("x", x)]
    graph = helper.make_graph(nodes, "dense", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8), file)


def external_weights(repeats: int, scratch: Path) -> None:
    save_with_external_weights(file := scratch / "external.onnx")
    use_scratch_settings(scratch)
    convert = [INSPECTOR, "convert", file, scratch / "exported.onnx"]
    commands = {
        "`inspector info`": [INSPECTOR, "info", file],
        "The window, until the graph is on screen": [sys.executable, "-c", OPEN_WINDOW, file],
        "`inspector convert --no-verify`": [*convert, "--no-verify"],
        "`inspector convert`": convert,
    }
    gigabytes = file.with_suffix(".data").stat().st_size / 1e9
    print(f"\n| {gigabytes:.1f} GB of external weights | Time and memory |\n|---|---|")
    for title, command in commands.items():
        print(f"| {title} | {cost_text(measure(command, repeats))} |", flush=True)


def history_cost(file: Path) -> tuple[float, float]:
    """The recipe, and then edits that each make a new graph. Returns the weights' megabytes, and all that is held."""
    start = resident_megabytes()
    conversion = Conversion(file)
    graph = conversion.run_all().model.graph
    while len(conversion.steps) <= HISTORY_STEPS:
        layout = ("NCHW", "NHWC")[sum(step.is_edit for step in conversion.steps) % 2]
        conversion.edit("switch-layout", {"tensors": [graph.inputs[0].name], "to": layout})
    gc.collect()
    weights = sum(tensor.nbytes for tensor in conversion.work.file.model.graph.initializers.tensors())
    return weights / 1e6, resident_megabytes() - start


def history(file: Path) -> None:
    weights, held = in_new_process(history_cost, file)
    print(f"\n| Model | Weights | Memory added by opening and {HISTORY_STEPS} steps | Ratio |\n|---|---|---|---|")
    print(f"| {file.stem} | {weights:,.0f} MB | {held:,.0f} MB | {held / weights:.1f}× |", flush=True)
