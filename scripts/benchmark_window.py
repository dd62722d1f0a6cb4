"""The window's speed: the layout beside Netron's dagre, frames a second, moving between steps, and stalls."""

import argparse
import importlib.util
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import onnx
from large_models import generate
from PySide6.QtCore import QEventLoop, QPointF, Qt, QTimer
from PySide6.QtWidgets import QApplication

from inspector.backends.base import Choice
from inspector.conversion.work import Request, Work
from inspector.graph.diff import Diff
from inspector.progress import Progress
from ui.canvas import layout
from ui.canvas.painting import rectangle
from ui.canvas.picture import Picture, picture_of
from ui.canvas.scene import Scene, build_scene
from ui.canvas.view import Canvas
from ui.dialogs.export import ExportDialog
from ui.jobs import interpreter
from ui.main_window import MainWindow
from ui.widgets.theme import apply_theme

SIZES = (5_000, 50_000)
FRAMES = 20
# The settings are those of Netron's grapher.js, which picks its quicker ranker above 3,000 nodes.
DAGRE = """
import fs from 'fs';
import { layout } from './dagre.mjs';
const { boxes, links } = JSON.parse(fs.readFileSync(0));
const nodes = boxes.map((v) => ({ v, width: 220, height: 45 }));
const label = { minlen: 1, weight: 1, width: 0, height: 0, labeloffset: 10, labelpos: 'r' };
const edges = links.map(([v, w]) => ({ v, w, ...label }));
const start = performance.now();
layout(nodes, edges, { nodesep: 20, ranksep: 20, ...(nodes.length > 3000 && { ranker: 'longest-path' }) }, {});
console.log((performance.now() - start) / 1000);
"""


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def head(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def whole_picture(file: Path) -> Picture:
    return picture_of(Work(Request(Choice(file)), Progress()).current.model.graph, None, Diff())


def fresh_scene(picture: Picture) -> Scene:
    layout.forget()
    return build_scene(picture, Progress())


def layout_seconds(picture: Picture, repeats: int) -> float:
    layout.LAYOUT.call("arrange", Progress(), pieces=[])  # node's start is not counted either
    return statistics.median(seconds(lambda: fresh_scene(picture)) for _ in range(repeats))


def beside_dagre(name: str, picture: Picture, repeats: int, scratch: Path) -> None:
    netron = importlib.util.find_spec("netron")
    if netron is None or not shutil.which("node"):
        raise SystemExit("The layout's peer needs the `bench` extra, and node.")
    shutil.copy(Path(netron.origin).with_name("dagre.js"), scratch / "dagre.mjs")
    (scratch / "run.mjs").write_text(DAGRE)
    graph = json.dumps({"boxes": [box.id for box in picture.boxes], "links": picture.links})
    command = ["node", scratch / "run.mjs"]
    peer = statistics.median(float(subprocess.check_output(command, input=graph, text=True)) for _ in range(repeats))
    ours = layout_seconds(picture, repeats)
    head("Layout, expanded", "Boxes", "Netron's dagre", "Ours", "Speed-up")
    row(name, f"{len(picture.boxes):,}", f"{peer:.1f} s", f"{ours:.2f} s", f"{peer / ours:.0f}×")


def growth(pictures: list[Picture], repeats: int) -> None:
    head("Layout, expanded", "Time", "Peak memory")
    costs, rounds = [], [[layout_seconds(picture, 1) for picture in pictures] for _ in range(5 * repeats)]
    for size, picture, duration in zip(SIZES, pictures, map(statistics.median, zip(*rounds, strict=True)), strict=True):
        tracemalloc.start()
        fresh_scene(picture)
        costs.append((duration, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
        row(f"{size:,} nodes", f"{duration:.2f} s", f"{costs[-1][1]:.1f} MB")
    row("Ratio", *(f"{large / small:.1f}×" for small, large in zip(*costs, strict=True)))


def frame_rates(pictures: dict[str, Picture]) -> None:
    """Each frame pans and zooms a little, at places all along the graph."""
    zooms = (3, 1, 0.5, 0.35, 0.25, 0.2, 0.1, 0.01, 0.001, 0)
    head("Frames a second at 1920×1080, by zoom", *(f"{zoom:g}" if zoom else "whole graph" for zoom in zooms))
    for name, picture in pictures.items():
        canvas, scene = Canvas(), fresh_scene(picture)
        canvas.setFixedSize(1920, 1080)
        canvas.show()
        canvas.show_scene(scene)
        canvas.fit()
        QApplication.processEvents()
        least, height, rates = canvas.zoom, rectangle(scene.bounds).height(), []
        for zoom in zooms:
            start = time.perf_counter()
            for frame in range(FRAMES):
                canvas.place(QPointF(frame, height * (frame + 0.5) / FRAMES), max(zoom, least) * (1 + frame / 1000))
                canvas.repaint()
            rates.append(f"{FRAMES / (time.perf_counter() - start):.0f}")
        row(name, *rates)
        canvas.close()


def run(window: MainWindow, action: Callable[[], object]) -> tuple[float, float]:
    """Seconds until the window is idle and painted, and the longest that its event loop took to come round."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer), [time.perf_counter()]
    lanes = window.lanes

    def tick() -> None:
        if not any(lane.is_busy for lane in lanes):
            timer.stop()
            QApplication.processEvents()
            loop.quit()
        ticks.append(time.perf_counter())

    timer.timeout.connect(tick)
    action()
    timer.start()
    loop.exec()
    return ticks[-1] - ticks[0], max(b - a for a, b in itertools.pairwise(ticks))


def work_through(file: Path, scratch: Path) -> MainWindow:
    def export() -> None:
        window.commands["export_model"].trigger()
        dialog = window.findChildren(ExportDialog)[-1]
        dialog.destination.setText(str(scratch / f"{file.stem}_exported.onnx"))
        dialog.export_button.click()

    def fail(error: BaseException) -> None:
        failures.append(str(error))

    window, failures, cells = MainWindow(), [], []
    for lane in window.lanes:
        lane.failed.connect(fail)
    window.resize(1920, 1080)
    window.show()
    QApplication.processEvents()
    jobs = [lambda: window.open_model(file), window.commands["run_all"].trigger, window.compare, export]
    for job in jobs:
        duration, stall = run(window, job)
        cells.append("failed" if failures else f"{stall * 1000:.0f} ms in {duration:.1f} s")
        failures.clear()
    for dialog in window.findChildren(ExportDialog):
        dialog.reject()
    row(file.stem, *cells)
    return window


def between_steps(file: Path) -> None:
    window = MainWindow()
    window.resize(1920, 1080)
    window.show()
    run(window, lambda: window.open_model(file))
    run(window, window.commands["run_all"].trigger)
    workspace = window.workspace
    head(f"Moving between the steps of {file.stem}", "Median", "Slowest")
    for title in ("First visit", "Later visits"):
        times = []
        for step in workspace.work.steps:
            loop, start = QEventLoop(), time.perf_counter()
            workspace.view_changed.connect(loop.quit)
            workspace.show_step(step)
            loop.exec()
            QApplication.processEvents()
            times.append(time.perf_counter() - start)
            run(window, lambda: None)
        row(title, f"{statistics.median(times) * 1000:.0f} ms", f"{max(times) * 1000:.0f} ms")
    window.close_without_asking()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("resnet", type=Path, help="ResNet50.pb")
    parser.add_argument("piper", type=Path, help="a Piper voice, as ONNX")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tables", nargs="+", default=["layout", "frames", "steps", "stalls"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(XDG_CONFIG_HOME=folder, ORT_DISABLE_TELEMETRY="1")
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        application = QApplication(sys.argv[:1])
        apply_theme(application)
        interpreter.keep_responsive()
        generated = [scratch / f"generated{size}.onnx" for size in SIZES]
        for size, file in zip(SIZES, generated, strict=True):
            onnx.save(generate(size), file)
        if {"layout", "frames"} & set(arguments.tables):
            piper, *pictures = map(whole_picture, [arguments.piper, *generated])
            if "layout" in arguments.tables:
                beside_dagre(arguments.piper.stem, piper, arguments.repeats, scratch)
                growth(pictures, arguments.repeats)
            if "frames" in arguments.tables:
                frame_rates({f"{SIZES[1]:,} nodes": pictures[1], arguments.piper.stem: piper})
        if "steps" in arguments.tables:
            between_steps(arguments.resnet)
        if "stalls" in arguments.tables:
            head("Longest stall of the event loop", "Open", "Run all", "Compare", "Export")
            for file in (arguments.resnet, arguments.piper, *generated):
                work_through(file, scratch).close_without_asking()


if __name__ == "__main__":
    main()
