"""Activations and other ops of one operand. All run on images, since MACE's GPU kernels take nothing else."""

import math
from typing import Any

import onnx_ir as ir

from inspector.backends.mace.format import Eltwise
from inspector.backends.mace.target.builder import CHANNEL, NetBuilder, order_in, shape_of
from inspector.backends.mace.target.net import View
from inspector.backends.mace.target.registry import LEGALISE, rule
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of

_POWERS = {"Sqrt": 0.5, "Reciprocal": -1.0}


def fused_activation(node: ir.Node) -> dict[str, Any]:
    kind = attribute(node, "activation")
    return {"activation": "RELUX", "max_limit": 6.0} if kind == "Relu6" else {"activation": kind and kind.upper()}


def any_image(b: NetBuilder, value: ir.Value) -> View:
    """For an op that treats all elements alike."""
    view = b.view(value)
    if len(view.perm) == 4:
        return view
    shape, extra = view.tensor.shape, 4 - len(view.perm)
    if extra < 0:
        return View.of(b.arranged(view, (*shape[:3], math.prod(shape[3:]))))
    image = b.arranged(View.of(view.tensor), (1,) * extra + shape)
    return View(image, (*range(extra), *(axis + extra for axis in view.perm)))


def _unary(b: NetBuilder, node: ir.Node, op: str, **arguments: Any) -> View:
    x, perm = any_image(b, input_of(node))
    return View(b.op(op, [x], x.shape, **arguments), perm)


@rule("Relu Sigmoid Tanh")
def activation(b: NetBuilder, node: ir.Node) -> View:
    return _unary(b, node, "Activation", activation=node.op_type.upper())


@rule("LeakyRelu Elu")
def activation_with_slope(b: NetBuilder, node: ir.Node) -> View:
    alpha = attribute(node, "alpha", 1.0 if node.op_type == "Elu" else 0.01)
    return _unary(b, node, "Activation", activation=node.op_type.upper(), activation_coefficient=alpha)


@rule("HardSigmoid")
def hard_sigmoid(b: NetBuilder, node: ir.Node) -> View:
    if b.net.is_gpu:
        raise Refused(f"MACE's GPU has no hard sigmoid; {LEGALISE}")
    alpha, beta = attribute(node, "alpha", 0.2), attribute(node, "beta", 0.5)
    return _unary(b, node, "Activation", activation="HARDSIGMOID", hardsigmoid_alpha=alpha, hardsigmoid_beta=beta)


@rule("Clip")
def clip(b: NetBuilder, node: ir.Node) -> View:
    low, high = b.constants.clip_bounds(node)
    if low is None or high is None:
        raise Refused("its bounds are computed at run time")
    low, high = float(low), float(high)  # an int would be written as an integer argument
    if low >= high:
        raise Refused("its minimum is not below its maximum")
    if math.isinf(low) or math.isinf(high):
        kind, bound = (Eltwise.MIN, high) if math.isinf(low) else (Eltwise.MAX, low)
        return _unary(b, node, "Eltwise", type=kind, scalar_input=bound)
    if low == 0:
        return _unary(b, node, "Activation", activation="RELUX", max_limit=high)
    return _unary(b, node, "Eltwise", type=Eltwise.CLIP, coeff=[low, high])


@rule("Neg Abs")
def sign_change(b: NetBuilder, node: ir.Node) -> View:
    return _unary(b, node, "Eltwise", type=Eltwise[node.op_type.upper()])


@rule("Sqrt Reciprocal")
def power(b: NetBuilder, node: ir.Node) -> View:
    return _unary(b, node, "Eltwise", type=Eltwise.POW, scalar_input=_POWERS[node.op_type])


@rule("Exp")
def exponential(b: NetBuilder, node: ir.Node) -> View:
    return _unary(b, node, "Eltwise", type=Eltwise.POW, scalar_input=math.e, scalar_input_index=0)


@rule("PRelu")
def prelu(b: NetBuilder, node: ir.Node) -> View:
    x, slope = input_of(node), b.constant(node.inputs[1], "slope")
    if slope.size == 1:
        return _unary(b, node, "Activation", activation="LEAKYRELU", activation_coefficient=float(slope.item()))
    if slope.size not in slope.shape:
        raise Refused("its slope varies along several axes, and MACE has one for each channel")
    frame = b.frame(x, {CHANNEL: len(shape_of(x)) - slope.ndim + slope.shape.index(slope.size)})
    image, slopes = b.image(x, frame), b.weight(slope.ravel(), "slope")
    return View(b.op("Activation", [image, slopes], image.shape, activation="PRELU"), order_in(frame))
