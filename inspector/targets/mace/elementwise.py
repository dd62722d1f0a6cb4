"""Activations, arithmetic and normalisation. All run on images, since MACE's GPU kernels take nothing else."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.formats.mace import TO_NCHW, DataFormat, Eltwise, Reduction
from inspector.graph.nodes import attribute, input_of, present_inputs, shape_text
from inspector.graph.permutations import inverse, permute
from inspector.targets.mace.builder import CHANNEL, Frame, NetBuilder, framed, order_in, shape_of
from inspector.targets.mace.net import Shape, Tensor, View
from inspector.targets.mace.registry import LEGALISE, rule

_BINARY = {"Add": "SUM", "Sum": "SUM", "Mean": "SUM", "Mul": "PROD"}
_POWERS = {"Sqrt": 0.5, "Reciprocal": -1.0}

Operand = Tensor | np.ndarray


def fused_activation(node: ir.Node) -> dict[str, Any]:
    kind = attribute(node, "activation")
    return {"activation": "RELUX", "max_limit": 6.0} if kind == "Relu6" else {"activation": kind and kind.upper()}


def _any_image(b: NetBuilder, value: ir.Value) -> View:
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
    x, perm = _any_image(b, input_of(node))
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


@rule("Add Sub Mul Div Pow Min Max Sum Mean")
def arithmetic(b: NetBuilder, node: ir.Node) -> View:
    shape, values = shape_of(node.outputs[0]), present_inputs(node)
    kind = Eltwise[_BINARY.get(node.op_type, node.op_type.upper())]
    computed = [value for value in values if not b.constants.is_constant(value)]
    lead = max(computed, key=lambda value: math.prod(shape_of(value)))
    if math.prod(shape_of(lead)) != math.prod(shape):
        raise Refused(f"MACE cannot broadcast {lead.name} up to {shape_text(shape)}")
    if len(values) == 2 and len(computed) == 1:
        index = values.index(lead)
        if (number := b.constants.scalar(values[1 - index])) is not None and node.op_type != "Mean":
            x, perm = _any_image(b, lead)
            return View(_with_scalar(b, kind, x, number, is_left=bool(index)), perm)
    extra = len(shape) - len(shape_of(lead))
    frame = tuple(axis if axis is None else axis + extra for axis in b.frame(lead))
    result, *others = (_operand(b, value, frame, len(shape)) for value in values)
    for other in others:
        result = _combined(b, kind, result, other, framed(shape, frame))
    assert isinstance(result, Tensor)
    if node.op_type == "Mean":
        result = _with_scalar(b, Eltwise.DIV, result, len(values))
    return View(result, order_in(frame))


def _operand(b: NetBuilder, value: ir.Value, frame: Frame, rank: int) -> Operand:
    if not b.constants.is_constant(value):
        return b.image(value, frame, (1,) * (rank - len(shape_of(value))) + shape_of(value))
    array, order = b.constant(value, "operand").astype(np.float32, copy=False), order_in(frame)
    sizes = framed((1,) * (rank - array.ndim) + array.shape, frame)
    return array.reshape(permute(sizes, order)).transpose(inverse(order))


def _with_scalar(b: NetBuilder, kind: Eltwise, x: Tensor, number: float, is_left: bool = False) -> Tensor:
    return b.op("Eltwise", [x], x.shape, type=kind, scalar_input=float(number), scalar_input_index=int(not is_left))


def _combined(b: NetBuilder, kind: Eltwise, left: Operand, right: Operand, shape: Shape) -> Tensor:
    """The first operand must be a computed tensor of the result's shape, so the two may have to swap."""
    if not isinstance(left, Tensor) or left.shape != shape:
        left, right = right, left
        if not isinstance(left, Tensor) or left.shape != shape or kind == Eltwise.POW:
            raise Refused("MACE needs its first operand to be computed, and to have the result's shape")
        if kind == Eltwise.SUB:
            kind, left = Eltwise.SUM, _with_scalar(b, Eltwise.PROD, left, -1)
        elif kind == Eltwise.DIV:
            kind, left = Eltwise.PROD, _with_scalar(b, Eltwise.DIV, left, 1, is_left=True)
    if isinstance(right, Tensor):
        right = right if _broadcasts(b, right.shape, shape) else _stretched(b, right, shape)
        return b.op("Eltwise", [left, right], shape, type=kind)
    array = right if _broadcasts(b, right.shape, shape) else np.broadcast_to(right, shape)
    is_vector = array.shape == (1, 1, 1, shape[CHANNEL])
    return b.op("Eltwise", [left, b.weight(array.ravel() if is_vector else array, "operand")], shape, type=kind)


def _broadcasts(b: NetBuilder, operand: Shape, shape: Shape) -> bool:
    batch, height, width, channels = shape
    on_gpu = (shape, (1, 1, 1, channels), (batch, 1, 1, channels), (batch, height, width, 1))
    return not b.net.is_gpu or operand in on_gpu


def _stretched(b: NetBuilder, operand: Tensor, shape: Shape) -> Tensor:
    """Resizing repeats it along the height and the width, and Concat along the batch."""
    if operand.shape[1:3] != shape[1:3]:
        wider = (operand.shape[0], *shape[1:3], operand.shape[CHANNEL])
        operand = b.op("ResizeNearestNeighbor", [operand], wider, size=shape[1:3])
    if operand.shape[0] != shape[0]:
        operand = b.op("Concat", [operand] * shape[0], (shape[0], *operand.shape[1:]), axis=0)
    return operand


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
