"""Time whole processes: `convert` beside tf2onnx, `compare` beside Polygraphy, the window beside TensorFlow's import.

Prints the tables of docs/performance.md. Needs Linux or macOS, and the `bench` extra.
"""

import argparse
import collections
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import benchmark_check
import benchmark_formats
import benchmark_fusion
import benchmark_precision
import benchmark_recurrent
import benchmark_scale
import onnx
from measuring import INSPECTOR, OPEN_WINDOW, measure, use_scratch_settings

MODELS = ["MobileNetV2", "ResNet50", "DenseNet121", "EfficientNetB0", "NASNetMobile"]
PARTS = [
    "convert",
    "compare",
    "formats",
    "pairing",
    "disk",
    "precision",
    "recurrent",
    "fusion",
    "window",
    "growth",
    "real",
    "memory",
    "canvas",
]


def nodes(path: Path) -> str:
    ops = collections.Counter(node.op_type for node in onnx.load(path).graph.node)
    return f"{ops.total()} ({ops['Transpose']})"


def tf2onnx(peer_python: str, file: Path, out: Path) -> list[object]:
    ends = ["--inputs", "image:0", "--outputs", "Identity:0", "--opset", 18]
    return [peer_python, "-m", "tf2onnx.convert", "--graphdef", file, "--output", out, *ends]


def compare_with_tf2onnx(files: list[Path], peer_python: str, repeats: int, scratch: Path) -> None:
    print("| Model | tf2onnx | `--no-verify` | Speed-up | With the check | Speed-up | tf2onnx's nodes | Our nodes |")
    print("|---|---|---|---|---|---|---|---|")
    ours, theirs = scratch / "ours.onnx", scratch / "theirs.onnx"
    for file in files:
        peer = measure(tf2onnx(peer_python, file, theirs), repeats)
        convert = [INSPECTOR, "convert", file, ours]
        plain, checked = measure([*convert, "--no-verify"], repeats), measure(convert, repeats)
        costs = [f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in (peer, plain, checked)]
        gains = [f"{peer[0] / seconds:.1f}×" for seconds, _ in (plain, checked)]
        cells = [file.stem, *costs[:2], gains[0], costs[2], gains[1], nodes(theirs), nodes(ours)]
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
    use_scratch_settings(scratch)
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
    parser.add_argument("--folder", type=Path, default=Path("build/benchmark"), help="where the models are kept")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for package in ("inspector", "ui"):  # as pip did for the peers
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    files = [arguments.folder / f"{name}.pb" for name in arguments.models]
    if set(arguments.parts) - {"recurrent", "fusion"} and (missing := [file for file in files if not file.exists()]):
        subprocess.run([sys.executable, Path(__file__).with_name("benchmark_models.py"), *missing], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        if "convert" in arguments.parts:
            compare_with_tf2onnx(files, arguments.peer_python, arguments.repeats, Path(scratch))
        for file in (file for file in files if file.stem == "ResNet50" and "compare" in arguments.parts):
            compare_with_polygraphy(file, arguments.peer_python, arguments.repeats, Path(scratch))
        if "formats" in arguments.parts:
            benchmark_formats.beside_exporters(
                files, arguments.folder, arguments.peer_python, arguments.repeats, Path(scratch)
            )
        if "pairing" in arguments.parts:
            benchmark_check.scrambled_names(arguments.folder, arguments.repeats, Path(scratch))
        if "disk" in arguments.parts:
            benchmark_check.temporary_disk(Path(scratch))
        if "precision" in arguments.parts:
            benchmark_precision.spoilt_ranges(arguments.folder, Path(scratch))
        if "recurrent" in arguments.parts:
            benchmark_recurrent.beside_tf2onnx(
                arguments.folder, arguments.peer_python, arguments.repeats, Path(scratch)
            )
        if "fusion" in arguments.parts:
            benchmark_fusion.beside_optimisers(
                arguments.folder, arguments.peer_python, arguments.repeats, Path(scratch)
            )
        if "window" in arguments.parts:
            time_to_first_picture(files, arguments.repeats, Path(scratch))
        if "growth" in arguments.parts:
            benchmark_scale.growth(arguments.repeats, Path(scratch))
        if "real" in arguments.parts:
            benchmark_scale.beside_onnxslim(arguments.folder, arguments.peer_python, arguments.repeats, Path(scratch))
            benchmark_scale.verdicts(arguments.folder, Path(scratch))
        for file in (file for file in files if file.stem == "ResNet50" and "canvas" in arguments.parts):
            piper = benchmark_scale.real_model("Piper", arguments.folder)
            script = Path(__file__).with_name("benchmark_window.py")  # in a process of its own, since it needs Qt
            subprocess.run([sys.executable, script, file, piper, "--repeats", str(arguments.repeats)], check=True)
        if "memory" in arguments.parts:
            benchmark_scale.external_weights(arguments.repeats, Path(scratch))
            for file in (file for file in files if file.stem == "ResNet50"):
                benchmark_scale.history(file)


if __name__ == "__main__":
    main()
