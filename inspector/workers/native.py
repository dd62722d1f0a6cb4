"""A runtime's native code reports on the C-level standard output, and leaves files in the working directory."""

import contextlib
import ctypes
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import TypeVar

_C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
_STDOUT = 1

T = TypeVar("T")


@contextlib.contextmanager
def private_directory() -> Iterator[None]:
    """A runtime gets only plain names in this folder, since it cannot open a non-ASCII path on every system."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.chdir(folder):
        yield


def with_printout(call: Callable[[], T]) -> tuple[T, str]:
    with tempfile.TemporaryFile() as log:
        _C_LIBRARY.fflush(None)
        usual = os.dup(_STDOUT)
        os.dup2(log.fileno(), _STDOUT)
        try:
            result = call()
        finally:
            _C_LIBRARY.fflush(None)
            os.dup2(usual, _STDOUT)
            os.close(usual)
        log.seek(0)
        return result, log.read().decode(errors="replace")
