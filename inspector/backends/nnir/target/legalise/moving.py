"""Padding, picking, repeating and joining."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.format import MOST_TENSORS
from inspector.backends.nnir.target.legalise.linear_maps import gathered, reshaped, sampled
from inspector.backends.nnir.target.limits import sliced_cells
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.nodes import attribute, input_of, optional_input
from inspector.passes.legalise.spelling import sizes, spelling


@spelling(
    "Concat",
    f"NNIR joins at most {MOST_TENSORS} tensors, so it becomes several Concats.",
    lambda constants, node: len(node.inputs) > MOST_TENSORS,
)
def _long_concat(b: Builder, node: ir.Node) -> ir.Value:
    groups = [node.inputs[start : start + MOST_TENSORS] for start in range(0, len(node.inputs), MOST_TENSORS)]
    axis = attribute(node, "axis")
    return b.op("Concat", *(b.op("Concat", *each, axis=axis) if each[1:] else each[0] for each in groups), axis=axis)


@spelling("Pad", "It becomes a convolution that copies each value to its place.")
def _pad(b: Builder, node: ir.Node) -> ir.Value:
    x, amounts, given = input_of(node), b.constants.pad_amounts(node), optional_input(node, 2)
    fill = attribute(node, "value", 0.0) if given is None else b.constants.scalar(given)
    mode: Any = attribute(node, "mode", "constant")
    if amounts is None or fill is None:
        raise Refused("its amounts or its value are computed at run time")
    shape = sizes(x)
    sides = list(zip(amounts[: len(shape)], amounts[len(shape) :], strict=True))
    places = []
    for length, (before, after) in zip(shape, sides, strict=True):
        kept = np.arange(max(-before, 0), length + min(after, 0))
        places.append(np.pad(kept + 1, (max(before, 0), max(after, 0)), mode) - 1)
    if mode == "constant" and len(shape) in (3, 4) and sides[:2] == [(0, 0)] * 2:
        x = sampled(b, x, [range(-before, n + after) for n, (before, after) in zip(shape, sides, strict=True)][2:])
    else:
        for axis, each in enumerate(places):
            x = gathered(b, x, axis, each)
    if mode != "constant" or fill == 0:
        return x
    border = np.full(sizes(x), fill, np.float32)
    border[np.ix_(*(each >= 0 for each in places))] = 0
    return b.op("Add", x, border)


@spelling(
    "Slice",
    "NNIR's crop has no steps, so a convolution picks the values.",
    lambda constants, node: any(cells.step != 1 for cells in sliced_cells(constants, node)),
)
def _stepped_slice(b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    for axis, cells in enumerate(sliced_cells(b.constants, node)):
        x = gathered(b, x, axis, np.array(cells))
    return x


@spelling(
    "Gather",
    "Its indices are constant, so a convolution picks the values.",
    lambda constants, node: constants.get(input_of(node, 1)) is not None,
)
def _gather(b: Builder, node: ir.Node) -> ir.Value:
    x, places = input_of(node), np.array(b.constants.ints(input_of(node, 1)))
    axis = attribute(node, "axis", 0) % len(sizes(x))
    return reshaped(b, gathered(b, x, axis, places % sizes(x)[axis]), sizes(node.outputs[0]))


def expanded(b: Builder, x: ir.Value, shape: list[int]) -> ir.Value:
    x = reshaped(b, x, [1] * (len(shape) - len(sizes(x))) + sizes(x))
    for axis, length in enumerate(shape):
        x = gathered(b, x, axis, np.arange(length) % sizes(x)[axis])
    return x


@spelling("Expand Tile", "A convolution repeats the values.")
def _repeat(b: Builder, node: ir.Node) -> ir.Value:
    return expanded(b, input_of(node), sizes(node.outputs[0]))


SPELLINGS = (_long_concat, _pad, _stepped_slice, _gather, _repeat)
