"""Small fixes made by hand. Each is a pass with one use, so it has a diff, undo and a comparison like any step."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec

from inspector.conversion.edits import ends, nodes, split
from inspector.errors import InspectorError
from inspector.passes.base import Findings, Pass

# A kind's title, what it takes, and how it finds its sites given those settings and the step.
_KINDS: dict[str, tuple[str, type, Callable[..., Findings]]] = {
    "set-attribute": ("Edit attribute", nodes.Attribute, nodes.set_attribute),
    "bypass": ("Bypass node", nodes.Bypass, nodes.bypass),
    "cut": ("Cut", ends.Cut, ends.cut),
    split.NAME: ("Split", split.Split, split.split),
    "fix-shape": ("Fix shape", ends.Shape, ends.fix_shape),
    "switch-layout": ("Switch layout", ends.Layout, ends.switch_layout),
}


def checked_settings(kind: str, settings: Mapping[str, Any]) -> Any:
    if kind not in _KINDS:
        raise InspectorError(f"There is no edit named {kind}. The edits: {', '.join(_KINDS)}.")
    try:
        return msgspec.convert(settings, _KINDS[kind][1])
    except msgspec.ValidationError as error:
        raise InspectorError(f"The settings of {kind} do not fit: {error}.") from error


def edit_pass(kind: str, settings: Mapping[str, Any]) -> Pass:
    checked = checked_settings(kind, settings)
    title, _, find = _KINDS[kind]
    return Pass(kind, title, "A change made by hand.", partial(find, checked), settings=msgspec.to_builtins(checked))
