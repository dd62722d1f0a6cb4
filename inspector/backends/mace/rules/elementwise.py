"""Activations, arithmetic and normalisation."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, TO_NHWC, Eltwise, Reduction
from inspector.backends.mace.rules.dialect import argument, axis_of, image_of, is_gpu, listed, rule, speaks_nhwc
from inspector.errors import Refused
from inspector.graph.nodes import shape_text
from inspector.graph.permutations import permute
from inspector.lowering.context import Lowering

_BINARY = {"SUM": "Add", "SUB": "Sub", "PROD": "Mul", "DIV": "Div", "MIN": "Min", "MAX": "Max", "POW": "Pow"}


def activated(b: Lowering, x: ir.Value) -> ir.Value:
    """Applies the op's `activation` argument."""
    kind = argument(b, "activation", "NOOP")
    if kind in ("RELU", "TANH", "SIGMOID"):
        return b.op(kind.capitalize(), x)
    if kind == "RELUX":
        return b.op("Clip", x, np.float32(0), np.float32(argument(b, "max_limit", 0.0)))
    if kind in ("LEAKYRELU", "ELU"):
        return b.op("Elu" if kind == "ELU" else "LeakyRelu", x, alpha=argument(b, "activation_coefficient", 0.0))
    if kind == "HARDSIGMOID" and not is_gpu(b):
        alpha, beta = (argument(b, f"hardsigmoid_{name}", 0.0) for name in ("alpha", "beta"))
        return b.op("HardSigmoid", x, alpha=alpha, beta=beta)
    if kind != "NOOP" or b.source.op_type == "Activation":
        raise Refused(f"MACE cannot apply the activation {kind} here")
    return x


def _per_channel(b: Lowering, vector: ir.Value) -> ir.Value:
    return b.op("Reshape", vector, [b.shape(b.inputs[0])[1], 1, 1])


@rule("Activation", "Relu, Clip, PRelu, LeakyRelu, Elu, Tanh, Sigmoid or HardSigmoid")
def activation(b: Lowering) -> ir.Value:
    if argument(b, "activation", "NOOP") == "PRELU":
        return b.op("PRelu", image_of(b), _per_channel(b, b.inputs[1]))
    return activated(b, b.inputs[0])


@rule("BatchNorm", "BatchNormalization")
def batch_norm(b: Lowering) -> ir.Value:
    x, count = image_of(b), b.static_shape(b.inputs[1], "scale")
    if len(b.inputs) == 5:
        return activated(b, b.op("BatchNormalization", *b.inputs, epsilon=argument(b, "epsilon", 1e-4)))
    neutral = np.zeros(count, np.float32), np.ones(count, np.float32)
    return activated(b, b.op("BatchNormalization", x, b.inputs[1], b.inputs[2], *neutral, epsilon=0.0))


@rule("BiasAdd", "Add")
def bias_add(b: Lowering) -> ir.Value:
    x, bias = b.inputs
    return b.op("Add", x, _per_channel(b, bias) if speaks_nhwc(b, b.rank(x)) else bias)


@rule("AddN", "Sum")
def add_n(b: Lowering) -> ir.Value:
    return b.op("Sum", *b.inputs)


@rule("Eltwise", "the arithmetic op of its type")
def eltwise(b: Lowering) -> ir.Value:
    kind, weights = Eltwise(argument(b, "type", -1)).name, listed(b, "coeff", float)
    if kind in ("NEG", "ABS"):
        return b.op(kind.capitalize(), b.inputs[0])
    if kind == "CLIP":
        if len(weights) != 2 or weights[0] >= weights[1]:
            raise Refused("its coeff is not a minimum and a larger maximum")
        return b.op("Clip", b.inputs[0], *map(np.float32, weights))
    left, right = _operands(b)[:: 1 if argument(b, "scalar_input_index", 1) else -1]
    if kind == "SQR_DIFF":
        difference = b.op("Sub", left, right)
        return b.op("Mul", difference, difference)
    if kind not in _BINARY:
        raise Refused(f"its type {kind} is not supported")
    if kind == "SUM" and weights:
        left, right = b.op("Mul", left, np.float32(weights[0])), b.op("Mul", right, np.float32(weights[1]))
    return b.op(_BINARY[kind], left, right)


def _operands(b: Lowering) -> list[ir.Value]:
    if len(b.inputs) == 1:
        scalar = np.array(argument(b, "scalar_input", 1.0), np.float32)
        return [b.inputs[0], b.weight(scalar, f"{b.source.name}/scalar")]
    count = max(map(b.rank, b.inputs))
    if not speaks_nhwc(b, count):
        if count == 4 and {2, 3} & set(map(b.rank, b.inputs)):
            raise Refused("MACE lines its operands up from the front, which is not supported")
        return b.inputs
    if is_gpu(b) and set(map(b.rank, b.inputs)) <= {1, 4}:  # a weight of another rank takes the op to the CPU
        _check_gpu_broadcast(b)
    return [_lined_up(b, value) for value in b.inputs]


def _check_gpu_broadcast(b: Lowering) -> None:
    """The smaller operand is a vector of channels if it has one pixel. Else it is one for each image, or a plane."""
    shapes = []
    for value in b.inputs:
        shape = b.static_shape(value, "input")
        shapes.append(tuple(shape if value.is_initializer() or len(shape) == 1 else permute(shape, TO_NHWC)))
    small, large = sorted(shapes, key=lambda shape: (len(shape), math.prod(shape)))
    if math.prod(small[:-1]) == 1:
        fits = small[-1] == large[-1]
    else:
        fits = small in (large, (large[0], 1, 1, large[3]), (*large[:3], 1))
    if not fits:
        raise Refused(f"the GPU cannot broadcast {shape_text(small)} against {shape_text(large)}")


def _lined_up(b: Lowering, value: ir.Value) -> ir.Value:
    if b.rank(value) in (2, 3):
        raise Refused("MACE only broadcasts a vector or a 4-D tensor against an image")
    if b.rank(value) == 1:
        return b.op("Reshape", value, [-1, 1, 1])
    return b.reordered(value, TO_NCHW) if value.is_initializer() and b.rank(value) else value


@rule("Softmax", "Softmax or LogSoftmax")
def softmax(b: Lowering) -> ir.Value:
    x, op = b.inputs[0], "LogSoftmax" if argument(b, "use_log", 0) else "Softmax"
    if b.rank(x) in (2, 3):
        return b.op(op, x, axis=-1)
    if argument(b, "axis", 1) != 1 or not speaks_nhwc(b, b.rank(x)):
        raise Refused("only a softmax over an image's channels, or the last of 2 or 3 axes, is supported")
    return b.op(op, x, axis=1)


@rule("Reduce", "ReduceMean, ReduceMin, ReduceMax, ReduceProd or ReduceSum")
def reduce(b: Lowering) -> ir.Value:
    op, axes = Reduction(argument(b, "reduce_type", 0)).name.capitalize(), listed(b, "axis")
    axes = [axis_of(b, axis) for axis in axes]
    return b.op(f"Reduce{op}", b.inputs[0], axes=axes or None, keepdims=argument(b, "keepdims", 0))


@rule("LocalResponseNorm", "LRN")
def local_response_norm(b: Lowering) -> ir.Value:
    size = 2 * argument(b, "depth_radius", 5) + 1
    alpha, beta, bias = argument(b, "alpha", 1.0), argument(b, "beta", 0.5), argument(b, "bias", 1.0)
    return b.op("LRN", image_of(b), size=size, alpha=alpha * size, beta=beta, bias=bias)
