"""The time and memory of whole processes, for the parts of the benchmark."""

import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

INSPECTOR = Path(sys.executable).with_name("inspector")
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


def resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def use_scratch_settings(scratch: Path) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "xcb" if os.environ.get("DISPLAY") else "offscreen")
    os.environ["XDG_CONFIG_HOME"] = str(scratch)  # keeps these models out of the recent files
