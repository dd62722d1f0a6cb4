"""The Pads that MNN gets wrong: with `axes`, with negative amounts, along many axes, or of the first two."""

import itertools
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import OPEN_SIZE, TO_THE_END, Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, element_type, input_of, optional_input, rank
from inspector.passes.legalise.spelling import settings_of

_MOST_RUNS = 3
"""MNN fills borders in three loops. Each padded axis takes one, and so does each run of other axes."""
_IS_SOUND = "pads_are_sound"
"""In the meta of a Pad made here, since its amounts and its input's layout cannot be seen to be fit."""


def pad(scope: Scope, node: ir.Node) -> Flaw | None:
    count, axes = rank(input_of(node)), scope.constants.argument(node, "axes")
    if attribute(node, "mode") == "wrap":
        return Flaw("MNN has no padding that wraps around")
    if axes is None:
        return Flaw("MNN ignores the axes of a Pad, and these are computed")
    if node.meta.get(_IS_SOUND):
        return None
    given = scope.constants.argument(node, "pads") or scope.constants.entries(input_of(node, 1))
    if count is None and (axes or given is None):
        return Flaw(f"MNN pads only some tensors rightly, {OPEN_SIZE}")
    count = count or len(given or ()) // 2
    listed = [axis % count for axis in axes] or list(range(count))
    places = {axis + side * count: at + side * len(listed) for at, axis in enumerate(listed) for side in (0, 1)}
    known = [each if isinstance(each, int) else None for each in given or [None] * len(places)]
    amounts = [known[places[end]] if end in places else 0 for end in range(2 * count)]
    padded = [axis for axis in range(count) if any(each is None or each > 0 for each in amounts[axis::count])]
    is_whole = _runs(padded, count) <= _MOST_RUNS
    rewrite = partial(_rebuild, amounts, places, [padded] if is_whole else [[axis] for axis in padded])
    if any(each is None or each < 0 for each in amounts):
        return Flaw("MNN cannot pad by a negative amount", "A Slice does the cropping.", rewrite)
    if not is_whole:
        return Flaw("MNN fills the borders of this many axes wrongly", "It pads one axis at a time.", rewrite)
    if _reaches_packed_axes(node, padded, count):
        return Flaw("MNN pads the batch or the channels of a packed tensor wrongly", "It is unpacked first.", rewrite)
    return Flaw("MNN ignores the axes of a Pad", "It gets amounts for every axis.", rewrite) if axes else None


def unpacked(b: Builder, x: ir.Value, count: int) -> ir.Value:
    """`x`, of `count` axes, out of MNN's packed layout. A reduction takes and gives the plain one."""
    return b.op("ReduceMax", b.op("Unsqueeze", x, axes=[count]), axes=[count], keepdims=0)


def _reaches_packed_axes(node: ir.Node, padded: Collection[int], count: int) -> bool:
    is_float = element_type(input_of(node)) in (ir.DataType.FLOAT, ir.DataType.FLOAT16)
    return is_float and count > 1 and min(padded, default=count) < 2


def _runs(padded: Collection[int], count: int) -> int:
    return sum(1 for _ in itertools.groupby(range(count), lambda axis: axis if axis in padded else None))


def _rebuild(
    amounts: list[int | None], places: dict[int, int], rounds: list[list[int]], b: Builder, node: ir.Node
) -> ir.Value:
    x, count = input_of(node), len(amounts) // 2
    growth: Any
    cuts: Any
    if None in amounts:
        with_zero = b.op("Concat", input_of(node, 1), [0], axis=0)
        signed = b.op("Gather", with_zero, [places.get(end, len(places)) for end in range(2 * count)])
        growth = b.op("Div", b.op("Add", b.op("Abs", signed), signed), 2)  # Max takes no integers in opset 11
        cuts = b.op("Sub", growth, signed)
    else:
        growth, cuts = np.maximum(np.array(amounts, np.int64), 0), np.maximum(-np.array(amounts, np.int64), 0)
    # The other modes repeat what the crop leaves. A constant may fill an axis of which it leaves nothing.
    is_constant = attribute(node, "mode", "constant") == "constant"
    x = x if is_constant else _cropped(b, x, cuts, count)
    for axes in filter(None, rounds):
        if _reaches_packed_axes(node, axes, count):
            x = unpacked(b, x, count)
        mask = [int(end % count in axes) for end in range(2 * count)]
        pads = b.op("Mul", growth, mask) if isinstance(growth, ir.Value) else (growth * mask).tolist()
        made = b.node("Pad", x, pads=pads, constant_value=optional_input(node, 2), **settings_of(node, ["pads"]))
        x, made.meta[_IS_SOUND] = made.outputs[0], True
    x = _cropped(b, x, cuts, count) if is_constant else x
    return b.op("Identity", x) if x is input_of(node) else x


def _cropped(b: Builder, x: ir.Value, cuts: ir.Value | np.ndarray, count: int) -> ir.Value:
    if isinstance(cuts, ir.Value):
        starts, behind = (b.op("Gather", cuts, range(first, first + count)) for first in (0, count))
        return b.op("Slice", x, starts, b.op("Sub", b.op("Shape", x), behind), range(count))
    before, after = cuts.reshape(2, -1)
    axes = np.flatnonzero(before + after).tolist()
    ends = [-int(after[axis]) or TO_THE_END for axis in axes]
    return b.op("Slice", x, starts=before[axes].tolist(), ends=ends, axes=axes) if axes else x
