"""The window's thread goes before the jobs.

Qt lets go of the interpreter at many calls, and each time the window must then win it back from every running job.
That made a redraw up to five times as long. So jobs stand still, at their next check for Cancel, while it draws.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT = 0.2
_SWITCH_SECONDS = 1e-5  # for a job that is between two checks

_is_free = threading.Event()
_is_free.set()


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
