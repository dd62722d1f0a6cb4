"""How long work reports itself and learns that it should stop."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

from inspector.errors import Cancelled

T = TypeVar("T")

_POLL_SECONDS = 0.05


class Progress:
    """Passed into a long call. Any thread may cancel it, and the call then raises `Cancelled`."""

    def __init__(self, listener: Callable[[str], None] | None = None, pause: Callable[[], None] | None = None) -> None:
        """`pause` is called at every check, and may hold the work up."""
        self._listener, self._pause = listener, pause
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check(self) -> None:
        if self._pause:
            self._pause()
        if self.cancelled:
            raise Cancelled

    def through(self, items: Iterable[T]) -> Iterator[T]:
        """The items, with a check before each."""
        for item in items:
            self.check()
            yield item

    def report(self, activity: str) -> None:
        self.check()
        if self._listener:
            self._listener(activity)

    def wait_for(self, work: Callable[[], T]) -> T:
        """For work that cannot `check` often enough, such as a library's. It must change nothing that others see.

        Cancel ends the wait at once, and leaves the work to run on to its next check.
        """
        self.check()
        if threading.current_thread() is threading.main_thread():
            return work()  # Ctrl+C stops it anywhere
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return self.result_of(result)

    @contextmanager
    def holding(self, lock: "threading.Lock") -> Iterator[None]:
        """Cancel ends the wait for the lock."""
        while not lock.acquire(timeout=_POLL_SECONDS):
            self.check()
        try:
            yield
        finally:
            lock.release()

    def result_of(self, future: Future[T]) -> T:
        while not wait([future], _POLL_SECONDS).done:
            self.check()
        return future.result()
