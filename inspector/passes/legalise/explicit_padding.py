"""Padding as an op of its own, for a runtime whose convolutions and pools cannot pad as a node asks."""

import functools
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, input_of
from inspector.passes.legalise.sliding import Slide, slides
from inspector.passes.legalise.spelling import settings_of, spelling

PAD_FIRST = "Its padding becomes a Pad."


def _padded(b: Builder, x: ir.Value, axes: Sequence[Slide], ends: Sequence[int], fill: float = 0.0) -> ir.Value:
    pads = [0, 0, *(each.before for each in axes), 0, 0, *ends]
    if b.editor.opset < 11:
        return b.op("Pad", x, pads=pads, value=fill)
    return b.op("Pad", x, pads, b.like(x, fill) if fill else None)


def _unpadded(b: Builder, node: ir.Node, x: ir.Value, **changes: object) -> ir.Value:
    settings = settings_of(node, without=("pads", "auto_pad", "ceil_mode", "count_include_pad"))
    return b.op(node.op_type, x, *node.inputs[1:], **settings, **changes)


def pad_first(b: Builder, node: ir.Node) -> ir.Value:
    """For a Conv, a MaxPool, or an AveragePool that does not count its padding."""
    x, axes = input_of(node), slides(node)
    fill = -np.inf if node.op_type == "MaxPool" else 0.0
    result = _unpadded(b, node, _padded(b, x, axes, [max(each.overhang, 0) for each in axes], fill))
    if node.op_type != "AveragePool":
        return result
    shares = [each.kernel / each.counted_cells(counts_padding=False) for each in axes]
    return b.op("Mul", result, b.like(x, functools.reduce(np.multiply.outer, shares)))


def counts_padding(constants: Constants, node: ir.Node) -> bool:
    reads_padding = any(each.before or min(each.after, each.overhang) > 0 for each in slides(node))
    return reads_padding and bool(attribute(node, "count_include_pad"))


@spelling("AveragePool", "The padding that it counts becomes a Pad.", counts_padding)
def counted_padding(b: Builder, node: ir.Node) -> ir.Value:
    """What a last window overhangs by rounding up is not counted, so that stays the pool's own."""
    axes = slides(node)
    x = _padded(b, input_of(node), axes, [max(min(each.after, each.overhang), 0) for each in axes])
    return _unpadded(b, node, x, pads=[0] * len(axes) + [max(each.overhang - each.after, 0) for each in axes])
