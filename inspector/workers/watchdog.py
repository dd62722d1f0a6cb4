"""Tells when a worker's call has hung."""

import contextlib
import os
import time

TIME_LIMIT_VARIABLE = "INSPECTOR_TIME_LIMIT"
USUAL_TIME_LIMIT = 900.0
IDLE_SECONDS = 30.0
"""A framework at work uses the processor, so one that has not for this long is stuck."""

_LEAST_CPU_SHARE = 0.01


class Watchdog:
    def __init__(self, pid: int) -> None:
        self._pid, self._start = pid, time.monotonic()
        self._looked_at, self._cpu_seconds = self._start, -1.0
        self._limit = USUAL_TIME_LIMIT
        with contextlib.suppress(ValueError):
            self._limit = float(os.environ.get(TIME_LIMIT_VARIABLE, USUAL_TIME_LIMIT))

    def why_hung(self) -> str | None:
        now = time.monotonic()
        if now - self._start > self._limit:
            return f"did not finish in {self._limit:g} seconds. Set {TIME_LIMIT_VARIABLE} to allow more"
        if now - self._looked_at < IDLE_SECONDS / (1 if self._cpu_seconds >= 0 else 10):
            return None
        import psutil  # few calls last this long

        with contextlib.suppress(psutil.Error):  # a process that has ended is noticed by its pipe
            process = psutil.Process(self._pid)
            used = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))
            if self._cpu_seconds >= 0 and used - self._cpu_seconds < _LEAST_CPU_SHARE * IDLE_SECONDS:
                return "stopped responding"
            self._looked_at, self._cpu_seconds = now, used
        return None
