"""A two-layer bidirectional LSTM beside tf2onnx: the time to convert it, and the exports' time in ONNX Runtime."""

import collections
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from measuring import INSPECTOR, measure, run_times

FEATURES, UNITS = 80, 256
SIZES = ((1, 200), (16, 100))
"""Batch and length."""
_LIBRARIES = {"Keras 2": "tf_keras", "Keras 3": "keras"}


def save_model(library: str, folder: str) -> None:
    """Run in a process of its own, so that TensorFlow stays out of the one that measures."""
    keras = __import__(library)
    keras.utils.set_random_seed(0)
    x = y = keras.Input((None, FEATURES), name="x")
    for _ in range(2):
        y = keras.layers.Bidirectional(keras.layers.LSTM(UNITS, return_sequences=True))(y)
    keras.Model(x, y).export(folder)


def _nodes(file: Path) -> str:
    ops = collections.Counter(node.op_type for node in onnx.load(file).graph.node)
    return f"{ops.total()} ({ops['LSTM']} LSTM, {ops['Loop']} Loop)"


def beside_tf2onnx(folder: Path, peer_python: str, repeats: int, scratch: Path) -> None:
    files = [scratch / "ours.onnx", scratch / "theirs.onnx"]
    for title, library in _LIBRARIES.items():
        model = folder / f"bidirectional_lstm_{library}"
        if not model.exists():
            subprocess.run([sys.executable, __file__, library, model], check=True, capture_output=True)
        ours = [INSPECTOR, "convert", model, files[0], "--signature", "serving_default"]
        theirs = [peer_python, "-m", "tf2onnx.convert", "--saved-model", model, "--output", files[1], "--opset", 18]
        plain, checked, peer = (measure(each, repeats)[0] for each in ([*ours, "--no-verify"], ours, theirs))
        print(f"\n| Two bidirectional LSTM layers, a SavedModel of {title} | Ours | tf2onnx |\n|---|---|---|")
        print(f"| Converting | {plain:.1f} s; {checked:.1f} s with the check | {peer:.1f} s |")
        print(f"| Nodes | {' | '.join(map(_nodes, files))} |")
        for batch, length in SIZES:
            x = np.random.default_rng(0).standard_normal((batch, length, FEATURES), np.float32)
            cells = " | ".join(f"{each:.1f} ms" for each in run_times(files, [x]))
            print(f"| Running {batch} × {length} steps | {cells} |", flush=True)


if __name__ == "__main__":
    save_model(*sys.argv[1:])
