"""The exact rewrites of what MACE lacks."""

import math
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.target.windows import (
    dilates_and_strides,
    has_unequal_strides,
    padding_values,
    pads_pointwise,
    spread,
)
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, input_of, rank
from inspector.passes.base import Findings, Pass
from inspector.passes.legalise.clipping import ramp
from inspector.passes.legalise.explicit_padding import PAD_FIRST, counted_padding, pad_first
from inspector.passes.legalise.groups import SPLIT_GROUPS, split_groups
from inspector.passes.legalise.outputs import find_read_outputs
from inspector.passes.legalise.sliding import is_padded, slides
from inspector.passes.legalise.spelling import FUSED_OPS, Spelling, find_spellings, settings_of, sizes, spelling
from inspector.passes.linear_layers import constant_or_refuse


def _changed(b: Builder, conv: ir.Node, kernel: ir.Value | np.ndarray, **changes: object) -> ir.Value:
    """Its padding is made explicit, so that it does not follow the change."""
    axes = slides(conv)
    pads = [each.before for each in axes] + [each.after for each in axes]
    settings = settings_of(conv) | {"auto_pad": None, "pads": pads}
    return b.op("Conv", input_of(conv), kernel, *conv.inputs[2:], **settings | changes)


@spelling("Conv", "Its dilation becomes zeros in its filter.", lambda _, node: dilates_and_strides(slides(node)))
def _spread_filter(b: Builder, node: ir.Node) -> ir.Value:
    kernel = spread(constant_or_refuse(b.constants, input_of(node, 1), "its filter"), slides(node))
    return _changed(b, node, b.like(input_of(node), kernel), dilations=None, kernel_shape=None)


@spelling(
    "Conv", "It takes equal strides, and a pool picks from them.", lambda _, node: has_unequal_strides(slides(node))
)
def _equal_strides(b: Builder, node: ir.Node) -> ir.Value:
    strides = [each.stride for each in slides(node)]
    common, count = math.gcd(*strides), len(strides)
    dense = _changed(b, node, input_of(node, 1), strides=[common] * count)
    return b.op("MaxPool", dense, kernel_shape=[1] * count, strides=[stride // common for stride in strides])


def _pads_unevenly(constants: Constants, node: ir.Node) -> bool:
    axes, roundings = slides(node), (False,) if node.op_type == "Conv" else (False, True)
    return is_padded(axes) and all(padding_values(axes, rounds_up) is None for rounds_up in roundings)


_pad_pointwise = spelling("Conv", PAD_FIRST, lambda _, node: pads_pointwise(slides(node)))(pad_first)


def _has_groups(is_gpu: bool, constants: Constants, node: ir.Node) -> bool:
    count, (first, second, *_) = attribute(node, "group", 1), sizes(input_of(node, 1))
    may_multiply = node.op_type == "Conv" and not is_gpu
    return count > 1 and (second > 1 or (first > count and not may_multiply))


def _has_statistics(constants: Constants, node: ir.Node) -> bool:
    return attribute(node, "epsilon", 1e-5) != 0 and not attribute(node, "training_mode") and len(node.outputs) == 1


@spelling("BatchNormalization", "Its statistics are folded into a scale and an offset.", _has_statistics)
def _scale_and_offset(b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    gamma, beta, mean, variance = (constant_or_refuse(b.constants, input_of(node, i), "a weight") for i in range(1, 5))
    if gamma.ndim != 1:
        raise Refused("it has statistics for each cell")
    scale = gamma / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    weights = scale, beta - mean * scale, np.zeros_like(scale), np.ones_like(scale)
    return b.op("BatchNormalization", x, *(b.like(x, each) for each in weights), epsilon=0.0)


def _is_dense_layer(constants: Constants, node: ir.Node) -> bool:
    return rank(input_of(node)) == rank(input_of(node, 1)) == 2 and constants.is_constant(input_of(node, 1))


@spelling("MatMul", "It becomes a Gemm, which is written as FullyConnected.", _is_dense_layer)
def _fully_connected(b: Builder, node: ir.Node) -> ir.Value:
    bias = b.like(input_of(node), np.zeros(sizes(node.outputs[0])[1]))
    return b.op("Gemm", *node.inputs, bias if b.editor.opset < 11 else None)


@spelling("HardSigmoid", "It becomes a product, a sum and a Clip.")
def _hard_sigmoid(b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    low, high = (0.0, 1.0) if b.editor.opset < 11 else (b.like(x, 0), b.like(x, 1))
    return b.op("Clip", ramp(b, node), min=low, max=high)


def _find(spellings: list[Spelling], scope: Scope) -> Findings:
    yield from find_spellings(spellings, scope)
    yield from find_read_outputs(scope, "MACE would reuse its memory", lambda b, value: b.op("Identity", value))


def legalise(is_gpu: bool) -> Pass:
    spellings = [
        *([_equal_strides, _pad_pointwise, _hard_sigmoid] if is_gpu else []),
        _spread_filter,
        counted_padding,
        spelling("Conv MaxPool AveragePool", PAD_FIRST, _pads_unevenly)(pad_first),
        spelling("Conv ConvTranspose", SPLIT_GROUPS, partial(_has_groups, is_gpu))(split_groups),
        _scale_and_offset,
        _fully_connected,
        FUSED_OPS,
    ]
    summary = "Rewrites what MACE lacks in ops that it has, with the same results."
    return Pass("legalise", "Legalise", summary, partial(_find, spellings))
