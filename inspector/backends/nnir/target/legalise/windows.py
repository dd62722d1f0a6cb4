"""Convolutions, pools and reductions in the forms that MIVisionX's kernels read rightly."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.target.legalise.linear_maps import reshaped, sampled, zero_weights
from inspector.backends.nnir.target.limits import is_plain_transposed, misread_strides
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, input_of, present_inputs
from inspector.passes.legalise.sliding import slides
from inspector.passes.legalise.spelling import sizes, spelling


@spelling(
    "Conv MaxPool AveragePool",
    "MIVisionX would derive a wrong stride from its shapes, so it runs at stride 1 and a Conv picks the cells.",
    lambda constants, node: misread_strides(node) is not None,
)
def _at_stride_one(b: Builder, node: ir.Node) -> ir.Value:
    axes = slides(node)
    pads = [max(each.before, each.overhang) for each in axes]
    kept = {name: attribute(node, name) for name in ("kernel_shape", "dilations", "group")}
    dense = b.op(node.op_type, *node.inputs, pads=pads * 2, **kept)
    starts = [pad - each.before for pad, each in zip(pads, axes, strict=True)]
    grid = [range(at, at + each.windows * each.stride, each.stride) for at, each in zip(starts, axes, strict=True)]
    return sampled(b, dense, grid)


@spelling(
    "ConvTranspose",
    "Zeros in its kernel stand for groups, dilation and output padding, and a crop for uneven padding.",
    lambda constants, node: not is_plain_transposed(node),
)
def _plain_transposed(b: Builder, node: ir.Node) -> ir.Value:
    (x, kernel, *bias), axes, groups = present_inputs(node), slides(node), attribute(node, "group", 1)
    weights = b.constants.get(kernel)
    if weights is None:
        raise Refused("its weights are computed at run time")
    inward, outward = len(weights) // groups, weights.shape[1]
    dense = zero_weights(len(weights), outward * groups, *(each.extent + max(-each.overhang, 0) for each in axes))
    taps = [slice(0, each.extent, each.dilation) for each in axes]
    for group, block in enumerate(np.split(weights, groups)):
        dense[(slice(group * inward, (group + 1) * inward), slice(group * outward, (group + 1) * outward), *taps)] = (
            block
        )
    pads = [min(each.before, max(each.overhang, 0)) for each in axes]
    y = b.op("ConvTranspose", x, dense, *bias, strides=[each.stride for each in axes], pads=pads * 2)
    if sizes(y) == sizes(node.outputs[0]):
        return y
    starts = [each.before - pad for each, pad in zip(axes, pads, strict=True)]
    ends = [start + each.length for start, each in zip(starts, axes, strict=True)]
    return b.op("Slice", y, starts=starts, ends=ends, axes=list(range(2, 2 + len(axes))))


@spelling("DepthToSpace SpaceToDepth", "It becomes a strided convolution whose weights move each value.")
def _blocks(b: Builder, node: ir.Node) -> ir.Value:
    side, is_growing = attribute(node, "blocksize"), node.op_type == "DepthToSpace"
    deep = sizes(input_of(node) if is_growing else node.outputs[0])[1]
    moves = zero_weights(deep, deep)
    np.fill_diagonal(moves, 1)
    if attribute(node, "mode") == "CRD":
        weights = moves.reshape(deep, -1, side, side)
    else:
        weights = moves.reshape(deep, side, side, -1).transpose(0, 3, 1, 2)
    return b.op("ConvTranspose" if is_growing else "Conv", input_of(node), weights, strides=[side, side])


def _has_fixed_axes(constants: Constants, node: ir.Node) -> bool:
    return constants.argument(node, "axes") is not None and not attribute(node, "noop_with_empty_axes")


@spelling("ReduceMean ReduceSum ReduceMax", "It becomes a pool over the axes that it reduces.", _has_fixed_axes)
def _reduce(b: Builder, node: ir.Node) -> ir.Value:
    x, shape = input_of(node), sizes(input_of(node))
    axes = sorted(axis % len(shape) for axis in b.constants.argument(node, "axes") or range(len(shape)))
    pool, count = "MaxPool" if node.op_type == "ReduceMax" else "AveragePool", math.prod(shape[axis] for axis in axes)
    if len(shape) > 2 and axes == list(range(2, len(shape))):
        x = b.op(f"Global{pool}", x)
    else:
        for axis in axes:
            column = reshaped(b, x, [1, math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])])
            x, shape[axis] = b.op(pool, column, kernel_shape=[shape[axis], 1]), 1
    return reshaped(b, b.op("Mul", x, b.like(x, count)) if node.op_type == "ReduceSum" else x, sizes(node.outputs[0]))


SPELLINGS = (_at_stride_one, _plain_transposed, _blocks, _reduce)
