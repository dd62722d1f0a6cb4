"""The time and memory of whole processes, and the time of a model's run, for the parts of the benchmark."""

import os
import resource
import statistics
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import psutil

INSPECTOR = Path(sys.executable).with_name("inspector")
_RUNS = 41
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


def measure(command: list[object], repeats: int, exit_code: int = 0) -> tuple[float, float]:
    """Median seconds, and the peak megabytes of the process and its workers together."""
    times, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, resident_bytes(process))
            time.sleep(0.05)
        times.append(time.perf_counter() - start)
        if os.waitstatus_to_exitcode(ended[1]) != exit_code:
            raise SystemExit(f"Failed: {' '.join(map(str, command))}")
        if ended[2].ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:  # a child inherits our own peak
            peak = max(peak, ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return statistics.median(times), peak / 1e6


def run_times(files: list[Path], inputs: list[np.ndarray]) -> list[float]:
    """Median milliseconds in ONNX Runtime on one thread. The files take turns in a shuffled order."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    sessions = [onnxruntime.InferenceSession(str(file), options) for file in files]
    runs = [
        partial(each.run, None, {x.name: array for x, array in zip(each.get_inputs(), inputs, strict=True)})
        for each in sessions
    ]
    first, *others = (run()[0] for run in runs)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-4)
    times, random = np.empty((_RUNS, len(runs))), np.random.default_rng(0)
    for row in times:
        for index in random.permutation(len(runs)):
            row[index] = timeit.timeit(runs[index], number=1)
    return list(1000 * np.median(times, axis=0))


def resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def use_scratch_settings(scratch: Path) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "xcb" if os.environ.get("DISPLAY") else "offscreen")
    os.environ["XDG_CONFIG_HOME"] = str(scratch)  # keeps these models out of the recent files
