"""Padding and sampling conventions that differ between frameworks."""

import itertools
from functools import partial

import onnx_ir as ir

from inspector.compare.causes.registry import Proposals, Suspect, cause, new_attributes
from inspector.graph.editor import Editor
from inspector.graph.nodes import attribute
from inspector.graph.onnx_ops import CONVOLUTIONS

_GRIDS = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
_ROUNDINGS = ("floor", "round_prefer_floor", "round_prefer_ceil", "ceil")


def _splits(totals: list[int]) -> list[list[int]]:
    """The usual ways to share each axis's padding between its ends."""
    begins = ([t // 2 for t in totals], [t - t // 2 for t in totals], [0] * len(totals), totals)
    return [[*begin, *(total - first for total, first in zip(totals, begin, strict=True))] for begin in begins]


def _other_pads(suspect: Suspect, kernel: list[int]) -> Proposals:
    node, count = suspect.node, len(kernel)
    pads, mode = list(attribute(node, "pads") or [0] * 2 * count), attribute(node, "auto_pad", "NOTSET")
    reach = [(size - 1) * step for size, step in zip(kernel, attribute(node, "dilations") or [1] * count, strict=True)]
    totals = [[a + b for a, b in zip(pads[:count], pads[count:], strict=True)], reach, [max(r - 1, 0) for r in reach]]
    used = mode if mode.startswith("SAME") else pads
    for other in dict.fromkeys(tuple(split) for each in (*totals, [0] * count) for split in _splits(each)):
        if list(other) != used:
            yield (
                f"It pads by {used}; the source pads by {list(other)}",
                new_attributes(pads=list(other), auto_pad=None),
            )
    for other_mode in ("SAME_UPPER", "SAME_LOWER"):
        yield f"It pads by {used}; the source pads as {other_mode}", new_attributes(pads=None, auto_pad=other_mode)


@cause("padding")
def padding(suspect: Suspect) -> Proposals:
    node = suspect.node
    if node.op_type in CONVOLUTIONS and suspect.weights is not None:
        yield from _other_pads(suspect, list(suspect.weights.shape[2:]))
    if node.op_type == "Pad" and (pads := suspect.scope.constants.argument(node, "pads")):
        half, used = len(pads) // 2, attribute(node, "mode", "constant")
        for other in _splits([a + b for a, b in zip(pads[:half], pads[half:], strict=True)]):
            yield f"It pads by {pads}; the source pads by {other}", partial(_set_pads, other)
        for mode in ("constant", "reflect", "edge"):
            yield f"It pads in {used} mode; the source pads in {mode} mode", new_attributes(mode=mode)


def _set_pads(pads: list[int], editor: Editor, node: ir.Node) -> None:
    editor.set_argument(node, "pads", pads)


@cause("pool-padding")
def pool_padding(suspect: Suspect) -> Proposals:
    node = suspect.node
    if node.op_type == "AveragePool":
        counts = attribute(node, "count_include_pad", 0)
        sentence = (
            "It counts its padding in the average; the source does not"
            if counts
            else "It leaves its padding out of the average; the source counts it"
        )
        yield sentence, new_attributes(count_include_pad=1 - counts)
    if node.op_type in ("AveragePool", "MaxPool"):
        yield from _other_pads(suspect, list(attribute(node, "kernel_shape")))
        rounds_up = attribute(node, "ceil_mode", 0)
        yield f"It has ceil_mode {rounds_up}; the source has {1 - rounds_up}", new_attributes(ceil_mode=1 - rounds_up)


@cause("resize-mode")
def resize_mode(suspect: Suspect) -> Proposals:
    node = suspect.node
    if node.op_type != "Resize" or suspect.scope.opset < 11:
        return
    defaults = {"mode": "nearest", "coordinate_transformation_mode": "half_pixel", "nearest_mode": "round_prefer_floor"}
    used = {name: attribute(node, name, default) for name, default in defaults.items()}
    options = [
        {name: value for name, value in zip(used, (mode, grid, rounding), strict=True) if value != used[name]}
        for mode, grid in itertools.product(("nearest", "linear", "cubic"), _GRIDS)
        for rounding in (_ROUNDINGS if mode == "nearest" else [used["nearest_mode"]])
    ]
    for changed in sorted(filter(None, options), key=len):
        has = " and ".join(used[name] for name in changed)
        yield f"It resizes with {has}; the source has {' and '.join(changed.values())}", new_attributes(**changed)
