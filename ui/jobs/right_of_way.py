"""The window's thread goes before the jobs, and jobs that the user waits for go before those that look ahead.

Qt lets go of the interpreter at many calls, and each time the window must then win it back from every running job.
That made a redraw up to five times as long. So jobs stand still, at their next check for Cancel, while it draws.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT, _SHORT_WAIT = 0.2, 0.02
_SWITCH_SECONDS = 1e-5  # for a job that is between two checks

_is_free = threading.Event()
_is_free.set()
_awaited: set[object] = set()


@contextmanager
def right_of_way() -> Iterator[None]:
    if not _is_free.is_set():
        yield
        return
    usual = sys.getswitchinterval()
    _is_free.clear()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
        _is_free.set()


def give_way() -> None:
    if not _is_free.is_set() and not _is_free.wait(_LONGEST_WAIT):
        _is_free.set()  # the window is in a dialog's own event loop, or waits for this very job


@contextmanager
def awaited() -> Iterator[None]:
    _awaited.add(job := object())
    try:
        yield
    finally:
        _awaited.remove(job)


def give_way_to_all() -> None:
    """Only briefly at each check, since the job may hold a worker that the others need."""
    if _awaited:
        time.sleep(_SHORT_WAIT)
    give_way()
