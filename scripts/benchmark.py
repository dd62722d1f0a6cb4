"""Time whole processes: `convert` beside tf2onnx, `compare` beside Polygraphy, the window beside TensorFlow's import.

Prints the tables of docs/performance.md. Needs Linux or macOS, and the `bench` extra.
"""

import argparse
import collections
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx
import psutil

MODELS = ["MobileNetV2", "ResNet50", "DenseNet121", "EfficientNetB0", "NASNetMobile"]
INSPECTOR = Path(sys.executable).with_name("inspector")
PARTS = ["convert", "compare", "window"]
OPEN_WINDOW = """
import os, sys
from PySide6.QtCore import QTimer
from ui import app, main_window

def paint_and_leave(window, title):
    if title != main_window.TITLE:
        QTimer.singleShot(0, lambda: (window.repaint(), os._exit(0)))

main_window.MainWindow.setWindowTitle = paint_and_leave
app.main(sys.argv[1:])
"""


def measure(command: list[object], repeats: int) -> tuple[float, float]:
    """Median seconds, and the peak megabytes of the process and its workers together."""
    times, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, resident_bytes(process))
            time.sleep(0.05)
        times.append(time.perf_counter() - start)
        if ended[1]:
            raise SystemExit(f"Failed: {' '.join(map(str, command))}")
        peak = max(peak, ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return statistics.median(times), peak / 1e6


def resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def nodes(path: Path) -> str:
    ops = collections.Counter(node.op_type for node in onnx.load(path).graph.node)
    return f"{ops.total()} ({ops['Transpose']})"


def tf2onnx(peer_python: str, file: Path, out: Path) -> list[object]:
    ends = ["--inputs", "image:0", "--outputs", "Identity:0", "--opset", 18]
    return [peer_python, "-m", "tf2onnx.convert", "--graphdef", file, "--output", out, *ends]


def compare_with_tf2onnx(files: list[Path], peer_python: str, repeats: int, scratch: Path) -> None:
    print("| Model | tf2onnx | `--no-verify` | Speed-up | With the check | tf2onnx's nodes | Our nodes |")
    print("|---|---|---|---|---|---|---|")
    ours, theirs = scratch / "ours.onnx", scratch / "theirs.onnx"
    for file in files:
        peer = measure(tf2onnx(peer_python, file, theirs), repeats)
        convert = [INSPECTOR, "convert", file, ours]
        plain, checked = measure([*convert, "--no-verify"], repeats), measure(convert, repeats)
        costs = [f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in (peer, plain, checked)]
        cells = [file.stem, *costs[:2], f"{peer[0] / plain[0]:.1f}×", costs[2], nodes(theirs), nodes(ours)]
        print(f"| {' | '.join(cells)} |", flush=True)


def compare_with_polygraphy(file: Path, peer_python: str, repeats: int, scratch: Path) -> None:
    """Polygraphy pairs by name, so it gets an ONNX model and a copy. We also get the TensorFlow source."""
    theirs, copy = scratch / "theirs.onnx", scratch / "copy.onnx"
    measure(tf2onnx(peer_python, file, theirs), 1)
    shutil.copy(theirs, copy)
    run, every = [Path(peer_python).with_name("polygraphy"), "run"], ["--onnxrt", "--onnx-outputs", "mark", "all"]
    saved = ["--save-inputs", scratch / "in.json", "--save-outputs", scratch / "out.json"]
    loaded = ["--load-inputs", scratch / "in.json", "--load-outputs", scratch / "out.json"]
    first, second = measure([*run, theirs, *every, *saved], repeats), measure([*run, copy, *every, *loaded], repeats)
    costs = {
        "Polygraphy, all tensors of an ONNX pair (two commands)": (first[0] + second[0], max(first[1], second[1])),
        "`inspector compare`, the same pair": measure([INSPECTOR, "compare", theirs, copy], repeats),
        "`inspector compare`, TensorFlow against tf2onnx's export": measure(
            [INSPECTOR, "compare", file, theirs], repeats
        ),
    }
    print(f"\n| {file.stem} | Time and memory |\n|---|---|")
    for title, (seconds, megabytes) in costs.items():
        print(f"| {title} | {seconds:.1f} s, {megabytes:,.0f} MB |", flush=True)


def time_to_first_picture(files: list[Path], repeats: int, scratch: Path) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "xcb" if os.environ.get("DISPLAY") else "offscreen")
    os.environ["XDG_CONFIG_HOME"] = str(scratch)  # keeps these models out of the recent files
    print("\n| From process start to | Seconds |\n|---|---|")
    print(f"| `import tensorflow` done | {measure([sys.executable, '-c', 'import tensorflow'], repeats)[0]:.1f} |")
    for file in files:
        print(
            f"| {file.stem} on screen | {measure([sys.executable, '-c', OPEN_WINDOW, file], repeats)[0]:.1f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--folder", type=Path, default=Path("build/benchmark"), help="where the frozen models are kept")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has tf2onnx and Polygraphy")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    arguments.folder.mkdir(parents=True, exist_ok=True)
    files = [arguments.folder / f"{name}.pb" for name in arguments.models]
    if missing := [file for file in files if not file.exists()]:
        subprocess.run([sys.executable, Path(__file__).with_name("benchmark_models.py"), *missing], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        if "convert" in arguments.parts:
            compare_with_tf2onnx(files, arguments.peer_python, arguments.repeats, Path(scratch))
        for file in (file for file in files if file.stem == "ResNet50" and "compare" in arguments.parts):
            compare_with_polygraphy(file, arguments.peer_python, arguments.repeats, Path(scratch))
        if "window" in arguments.parts:
            time_to_first_picture(files, arguments.repeats, Path(scratch))


if __name__ == "__main__":
    main()
