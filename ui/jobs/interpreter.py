"""Keeps Python itself from holding up the window while jobs run on other threads."""

import gc
import sys
import time

from PySide6.QtCore import QTimer
from PySide6.QtGui import QCursor, QGuiApplication
from PySide6.QtWidgets import QWidget

from ui.jobs.lane import Lane

_NEVER = 2**31 - 1
_LOOK_EVERY_MILLISECONDS = 2000
_REST_PER_SECOND_OF_PAUSE = 30


def keep_responsive() -> None:
    # Jobs are Python too. One that lets go of the interpreter and takes it back within this time can starve the window.
    sys.setswitchinterval(1e-4)
    # A collection stops every thread. Those of young objects are short. A full one walks every step's graph.
    gc.freeze()
    gc.set_threshold(10_000, 3, _NEVER)


class RestingCollector(QTimer):
    """Runs the full collections, which free dropped graphs, while neither a job nor the user is at work.
    The longer the last one took, the longer a rest it waits for."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window, interval=_LOOK_EVERY_MILLISECONDS)
        self._lanes, self._pointer = window.findChildren(Lane), QCursor.pos()
        self._resting_since, self._pause = time.monotonic(), 0.0
        for lane in self._lanes:
            lane.changed.connect(self._wake)
        self.timeout.connect(self._collect_if_resting)

    def _wake(self) -> None:
        self._resting_since = time.monotonic()
        self.start()

    def _collect_if_resting(self) -> None:
        now, has_moved, self._pointer = time.monotonic(), QCursor.pos() != self._pointer, QCursor.pos()
        if (has_moved and QGuiApplication.focusWindow()) or any(lane.is_busy for lane in self._lanes):
            self._resting_since = now
        elif now - self._resting_since > self._pause * _REST_PER_SECOND_OF_PAUSE:
            self.stop()
            if gc.get_count()[2]:
                gc.collect()
                self._pause = time.monotonic() - now
