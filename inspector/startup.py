"""What the terminal and the window do before they load the graph libraries."""

import importlib
import signal
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from inspector.leftovers import sweep

# onnx_ir imports these for arithmetic on symbolic dimensions, which we never ask of it. They are half of a start.
_DEFERRED = ("sympy", "onnx_ir._symbolic_shapes")


def leave_nothing_behind(end: Callable[..., object]) -> None:
    """Remove what killed runs left, and have a signal call `end`, so that this run's workers and files go with it."""
    sweep()
    signal.signal(signal.SIGTERM, end)

    def hang_up(*arguments: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a closing terminal sends a second, which would stop the tidying
        end(*arguments)

    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, hang_up)


class _Deferred(ModuleType):
    """Imports the real module on first use. `LazyLoader` will not do: an import statement already sets it off."""

    def __getattr__(self, name: str) -> Any:
        _withdraw()
        return getattr(importlib.import_module(self.__name__), name)


def import_onnx_ir_quickly() -> None:
    for name in _DEFERRED:
        sys.modules.setdefault(name, _Deferred(name))
    try:
        importlib.import_module("onnx_ir")
    finally:
        _withdraw()


def _withdraw() -> None:
    """Whoever imports them later gets the real ones."""
    for name in _DEFERRED:
        if isinstance(sys.modules.get(name), _Deferred):
            del sys.modules[name]
