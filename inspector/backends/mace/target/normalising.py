"""Norms, softmax and reductions."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, DataFormat, Reduction
from inspector.backends.mace.target.builder import CHANNEL, NetBuilder, order_in, shape_of
from inspector.backends.mace.target.net import View
from inspector.backends.mace.target.registry import rule
from inspector.backends.mace.target.unary import fused_activation
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of


@rule("BatchNormalization")
def batch_norm(b: NetBuilder, node: ir.Node) -> View:
    x = input_of(node)
    gamma, beta, mean, variance = (b.constant(each, "statistics").astype(np.float64) for each in node.inputs[1:])
    if attribute(node, "training_mode") or len(node.outputs) > 1 or gamma.ndim != 1 or len(shape_of(x)) < 2:
        raise Refused("MACE's batch norm has fixed statistics, one for each channel")
    frame, scale = b.frame(x, {CHANNEL: 1}), gamma / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    image, weights = b.image(x, frame), (b.weight(scale, "scale"), b.weight(beta - mean * scale, "offset"))
    return View(b.op("BatchNorm", [image, *weights], image.shape, **fused_activation(node)), order_in(frame))


@rule("LRN")
def local_response_norm(b: NetBuilder, node: ir.Node) -> View:
    size = attribute(node, "size")
    if size % 2 == 0 or len(shape_of(input_of(node))) != 4:
        raise Refused("MACE needs an image, and a window of odd size")
    x, alpha = b.image(input_of(node)), attribute(node, "alpha", 1e-4) / size
    rest = {"beta": attribute(node, "beta", 0.75), "bias": attribute(node, "bias", 1.0)}
    return View(b.op("LocalResponseNorm", [x], x.shape, depth_radius=size // 2, alpha=alpha, **rest), TO_NCHW)


@rule("Softmax LogSoftmax")
def softmax(b: NetBuilder, node: ir.Node) -> View:
    x, is_old, use_log = input_of(node), b.constants.opset < 13, int(node.op_type == "LogSoftmax")
    shape = shape_of(x)
    axis = attribute(node, "axis", 1 if is_old else -1) % len(shape)
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    is_last = is_old or inner == 1  # before opset 13, it runs over all axes from `axis` on
    if is_last and (len(shape) != 4 or inner > 1):
        rows = b.plain(x, (outer, shape[axis] * inner))
        return View.of(b.op("Softmax", [rows], rows.shape, data_format=DataFormat.NONE, use_log=use_log))
    frame = b.frame(x, {CHANNEL: axis})
    image = b.image(x, frame)
    return View(b.op("Softmax", [image], image.shape, use_log=use_log), order_in(frame))


@rule("ReduceMean ReduceMin ReduceMax ReduceProd ReduceSum")
def reduce(b: NetBuilder, node: ir.Node) -> View:
    x, axes = input_of(node), b.constants.argument(node, "axes")
    if axes is None:
        raise Refused("its axes are computed at run time")
    count, frame = len(shape_of(x)), b.frame(x)
    axes = [axis % count for axis in axes or (() if attribute(node, "noop_with_empty_axes") else range(count))]
    places = [place for place, axis in enumerate(frame) if axis in axes]
    if not places:
        return b.view(x)
    image, kind = b.image(x, frame), Reduction[node.op_type.removeprefix("Reduce").upper()]
    shape = tuple(1 if place in places else size for place, size in enumerate(image.shape))
    return View(b.op("Reduce", [image], shape, reduce_type=kind, axis=places, keepdims=1), order_in(frame))
