"""What the terminal and the window do before they load the graph libraries."""

import importlib
import sys
from types import ModuleType
from typing import Any

# onnx_ir imports these for arithmetic on symbolic dimensions, which we never ask of it. They are half of a start.
_DEFERRED = ("sympy", "onnx_ir._symbolic_shapes")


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
