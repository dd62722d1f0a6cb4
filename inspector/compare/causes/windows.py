"""Padding and sampling conventions that differ between frameworks."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial

import onnx_ir as ir

from inspector.compare.causes.registry import Change, Proposals, Suspect, cause, new_attributes
from inspector.compare.causes.side_by_side import alike, verdict_on
from inspector.graph.editor import Editor
from inspector.graph.nodes import attribute
from inspector.graph.onnx_ops import CONVOLUTIONS
from inspector.graph.settings import Settings

_GRID = "coordinate_transformation_mode"
_GRIDS = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
_ROUNDINGS = ("floor", "round_prefer_floor", "round_prefer_ceil", "ceil")
_SETTLED_OPSET = 11  # before it, Resize has other defaults


def _other_settings(suspect: Suspect, defaults: Settings, guesses: Iterable[Settings]) -> Proposals:
    """The source's own settings come first. Several may give one result, so a guess is never called the source's."""
    used, twin = _settings_of(suspect.node, defaults), _twin(suspect)
    held = _settings_of(twin, defaults) if twin else {}
    own = [*({name: value} for name, value in held.items()), held]
    tried: list[Settings] = [{}]
    for settings in (*own, *guesses):
        if (changed := {name: value for name, value in settings.items() if value != used[name]}) not in tried:
            tried.append(changed)
            has = " and ".join(f"{name} {used[name]}" for name in changed)
            other, is_held = " and ".join(map(str, changed.values())), changed.items() <= held.items()
            yield f"It has {has}; {verdict_on(other, is_held)}", _change(changed)


def _twin(suspect: Suspect) -> ir.Node | None:
    """The source's nearest node of the same op. Another framework's has no settings that can be set beside these."""
    twin = next((each for each in alike(suspect) if each.is_in_the_file), None)
    is_old = twin is not None and suspect.op == "Resize" and twin.constants.opset < _SETTLED_OPSET
    return None if twin is None or is_old else twin.node


def _settings_of(node: ir.Node, defaults: Settings) -> Settings:
    """Here "pads" also stands for `auto_pad`."""
    settings = {name: attribute(node, name, default) for name, default in defaults.items()}
    if "pads" in settings:
        mode = attribute(node, "auto_pad", "NOTSET")
        settings["pads"] = mode if mode.startswith("SAME") else list(settings["pads"] or defaults["pads"])
    return settings


def _change(settings: Settings) -> Change:
    if "pads" not in settings:
        return new_attributes(**settings)
    pads, mode = (None, settings["pads"]) if isinstance(settings["pads"], str) else (settings["pads"], None)
    return new_attributes(**settings | {"pads": pads, "auto_pad": mode})


def _splits(totals: list[int]) -> list[list[int]]:
    """The usual ways to share each axis's padding between its ends."""
    begins = ([t // 2 for t in totals], [t - t // 2 for t in totals], [0] * len(totals), totals)
    return [[*begin, *(total - first for total, first in zip(totals, begin, strict=True))] for begin in begins]


def _usual_pads(node: ir.Node, kernel: list[int]) -> Iterator[Settings]:
    count = len(kernel)
    pads = list(attribute(node, "pads") or [0] * 2 * count)
    reach = [(size - 1) * step for size, step in zip(kernel, attribute(node, "dilations") or [1] * count, strict=True)]
    totals = [[a + b for a, b in zip(pads[:count], pads[count:], strict=True)], reach, [max(r - 1, 0) for r in reach]]
    yield from ({"pads": split} for each in (*totals, [0] * count) for split in _splits(each))
    yield from ({"pads": mode} for mode in ("SAME_UPPER", "SAME_LOWER"))


@cause("padding")
def padding(suspect: Suspect) -> Proposals:
    node = suspect.node
    if suspect.op in CONVOLUTIONS and suspect.weights is not None:
        kernel = list(suspect.weights.shape[2:])
        yield from _other_settings(suspect, {"pads": [0] * 2 * len(kernel)}, _usual_pads(node, kernel))
    if suspect.op == "Pad" and (pads := suspect.scope.constants.argument(node, "pads")):
        half = len(pads) // 2
        for other in _splits([a + b for a, b in zip(pads[:half], pads[half:], strict=True)]):
            yield f"It has pads {pads}; {verdict_on(str(other), False)}", partial(_set_pads, other)
        modes = ({"mode": mode} for mode in ("constant", "reflect", "edge"))
        yield from _other_settings(suspect, {"mode": "constant"}, modes)


def _set_pads(pads: list[int], editor: Editor, node: ir.Node) -> None:
    editor.set_argument(node, "pads", pads)


@cause("pool-padding")
def pool_padding(suspect: Suspect) -> Proposals:
    node = suspect.node
    if suspect.op in ("AveragePool", "MaxPool"):
        kernel = list(attribute(node, "kernel_shape"))
        flags = ["count_include_pad", "ceil_mode"] if suspect.op == "AveragePool" else ["ceil_mode"]
        guesses = [*({flag: 1 - attribute(node, flag, 0)} for flag in flags), *_usual_pads(node, kernel)]
        yield from _other_settings(suspect, {**dict.fromkeys(flags, 0), "pads": [0] * 2 * len(kernel)}, guesses)


@cause("resize-mode")
def resize_mode(suspect: Suspect) -> Proposals:
    if suspect.op != "Resize" or suspect.scope.opset < _SETTLED_OPSET:
        return
    defaults = {"mode": "nearest", _GRID: "half_pixel", "nearest_mode": "round_prefer_floor"}
    used = _settings_of(suspect.node, defaults)
    guesses = [
        dict(zip(used, (mode, grid, rounding), strict=True))
        for mode, grid in itertools.product(("nearest", "linear", "cubic"), _GRIDS)
        for rounding in (_ROUNDINGS if mode == "nearest" else [used["nearest_mode"]])
    ]
    yield from _other_settings(suspect, defaults, sorted(guesses, key=lambda each: len(each.items() - used.items())))
