"""A graph becomes a runtime's files."""

import importlib
from typing import TYPE_CHECKING

from inspector.errors import InspectorError

if TYPE_CHECKING:
    from inspector.backends.target import Target

# Each is loaded on first use, so that a start pays for one only.
_HOMES = {
    "onnx": ("ONNX", "onnx", "TARGET"),
    "mnn": ("MNN", "mnn", "TARGET"),
    "mace-cpu": ("MACE CPU", "mace", "CPU"),
    "mace-gpu": ("MACE GPU", "mace", "GPU"),
    "nnir": ("NNIR", "nnir", "TARGET"),
}
TARGET_TITLES = {name: home[0] for name, home in _HOMES.items()}
TARGET_NAMES = tuple(_HOMES)


def target_named(name: str) -> "Target":
    if name not in _HOMES:
        raise InspectorError(f"There is no target named {name}. The targets: {', '.join(TARGET_NAMES)}.")
    _, module, member = _HOMES[name]
    return getattr(importlib.import_module(f"{__name__}.{module}.target"), member)
