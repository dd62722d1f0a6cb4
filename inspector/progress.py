"""How long work reports itself and learns that it should stop."""

import threading
from collections.abc import Callable

from inspector.errors import Cancelled


class Progress:
    """Passed into a long call. Any thread may cancel it, and the call then raises `Cancelled`."""

    def __init__(self, listener: Callable[[str], None] | None = None) -> None:
        self._listener = listener
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def report(self, activity: str) -> None:
        self.check()
        if self._listener:
            self._listener(activity)
