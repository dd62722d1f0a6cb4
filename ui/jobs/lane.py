"""Long work runs on a thread, and its result comes back on the window's."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from inspector.errors import Cancelled
from inspector.progress import Progress
from ui.jobs.right_of_way import awaited, give_way, give_way_to_all, right_of_way


@dataclass(eq=False)
class _Job:
    progress: Progress
    done: Callable[[Any], None]
    stopped: Callable[[], None] | None
    result: Any = None
    error: Exception | None = None


class Lane(QObject):
    """Runs jobs one after another."""

    changed = Signal()
    failed = Signal(Exception)
    _reported = Signal(str)
    _ended = Signal(object)

    def __init__(self, parent: QObject, looks_ahead: bool = False) -> None:
        super().__init__(parent)
        self._pause = give_way_to_all if looks_ahead else give_way
        self._running: Callable[[], AbstractContextManager[None]] = nullcontext if looks_ahead else awaited
        self.activity, self._is_closed = "", False
        self._thread = ThreadPoolExecutor(1)
        self._jobs: list[_Job] = []
        self._reported.connect(self._show_activity, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def submit(
        self, work: Callable[[Progress], Any], done: Callable[[Any], None], stopped: Callable[[], None] | None = None
    ) -> None:
        """`done` gets the result. If the job fails or is cancelled, `stopped` is called instead."""
        if self._is_closed:  # a timer can still fire while the window goes
            return
        job = _Job(Progress(self._reported.emit, self._pause), done, stopped)
        self._jobs.append(job)
        self._thread.submit(self._run, work, job)
        self.changed.emit()

    def replace(self, work: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
        """For work of which only the latest matters."""
        self.cancel()
        self.submit(work, done)

    def cancel(self) -> None:
        for job in self._jobs:
            job.progress.cancel()

    def close(self) -> None:
        self.cancel()
        self._jobs.clear()
        self._is_closed = True
        self._thread.shutdown(cancel_futures=True)

    def _run(self, work: Callable[[Progress], Any], job: _Job) -> None:
        try:
            with self._running():
                job.progress.check()
                job.result = work(job.progress)
        except Exception as error:
            job.error = error
        self._ended.emit(job)

    def _show_activity(self, activity: str) -> None:
        self.activity = activity
        self.changed.emit()

    @right_of_way()
    def _deliver(self, job: _Job) -> None:
        if job not in self._jobs:
            return
        self._jobs.remove(job)
        self.activity = ""
        if job.error is None and not job.progress.cancelled:
            job.done(job.result)
        else:
            if job.error is not None and not isinstance(job.error, Cancelled):
                self.failed.emit(job.error)
            if job.stopped:
                job.stopped()
        self.changed.emit()
