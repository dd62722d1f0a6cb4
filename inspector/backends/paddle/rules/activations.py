"""Activations, softmax and dropout."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import dropout_mode, one_to_one, rule
from inspector.backends.paddle.rules.operands import number, operand, per_channel, setting
from inspector.errors import Refused
from inspector.lowering.context import Lowering

one_to_one("relu=Relu sigmoid=Sigmoid tanh=Tanh softsign=Softsign")


@rule("relu6", "Clip")
def relu6(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    return b.op("Clip", x, b.like(x, 0), number(b, x, "threshold", 6))


@rule("clip brelu hardtanh", "Clip")
def clip(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    return b.op("Clip", x, number(b, x, "Min t_min min"), number(b, x, "Max t_max max"))


@rule("leaky_relu", "LeakyRelu")
def leaky_relu(b: Lowering) -> ir.Value:
    return b.op("LeakyRelu", b.inputs[0], alpha=setting(b, "alpha negative_slope", 0.02))


@rule("elu celu", "Elu or Celu")
def elu(b: Lowering) -> ir.Value:
    return b.op(b.source.op_type.title(), b.inputs[0], alpha=b.attr("alpha", 1.0))


@rule("selu", "Selu")
def selu(b: Lowering) -> ir.Value:
    return b.op("Selu", b.inputs[0], alpha=b.attr("alpha"), gamma=b.attr("scale"))


@rule("prelu", "PRelu")
def prelu(b: Lowering) -> ir.Value:
    x, slope, mode = b.inputs[0], operand(b, "Alpha"), b.attr("mode", "all")
    if mode != "element" and b.rank(slope) != 1:
        slope = b.op("Reshape", slope, [-1])
    return b.op("PRelu", x, per_channel(b, slope, x) if mode == "channel" else slope)


@rule("hard_sigmoid hardsigmoid", "HardSigmoid")
def hard_sigmoid(b: Lowering) -> ir.Value:
    return b.op("HardSigmoid", b.inputs[0], alpha=b.attr("slope", 0.2), beta=b.attr("offset", 0.5))


@rule("hard_swish hardswish", "HardSwish")
def hard_swish(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    offset, threshold, scale = b.attr("offset", 3), b.attr("threshold", 6), b.attr("scale", 6)
    if (offset, threshold, scale) == (3, 6, 6):
        return b.op("HardSwish", x)
    gate = b.op("Clip", b.op("Add", x, b.like(x, offset)), b.like(x, 0), b.like(x, threshold))
    return b.op("Div", b.op("Mul", x, gate), b.like(x, scale))


@rule("swish silu", "Sigmoid and Mul")
def swish(b: Lowering) -> ir.Value:
    x, beta = b.inputs[0], b.attr("beta", 1)
    return b.op("Mul", x, b.op("Sigmoid", x if beta == 1 else b.op("Mul", x, b.like(x, beta))))


@rule("gelu", "its formula, with Erf or Tanh")
def gelu(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    if b.attr("approximate", 0):
        cubic = b.op("Add", x, b.op("Mul", b.op("Mul", b.op("Mul", x, x), x), b.like(x, 0.044715)))
        curve = b.op("Tanh", b.op("Mul", cubic, b.like(x, math.sqrt(2 / math.pi))))
    else:
        curve = b.op("Erf", b.op("Div", x, b.like(x, math.sqrt(2))))
    return b.op("Mul", b.op("Mul", x, b.op("Add", curve, b.like(x, 1))), b.like(x, 0.5))


@rule("softplus", "Softplus, and the input itself above the threshold")
def softplus(b: Lowering) -> ir.Value:
    return _softplus(b, b.attr("beta", 1), b.attr("threshold", 20))


@rule("mish", "Softplus, Tanh and Mul")
def mish(b: Lowering) -> ir.Value:
    return b.op("Mul", b.inputs[0], b.op("Tanh", _softplus(b, 1, setting(b, "lambda threshold", 20))))


def _softplus(b: Lowering, beta: float, threshold: float) -> ir.Value:
    x = b.inputs[0]
    scaled = x if beta == 1 else b.op("Mul", x, b.like(x, beta))
    y = b.op("Softplus", scaled)
    y = y if beta == 1 else b.op("Div", y, b.like(x, beta))
    if threshold >= 20 and b.like(x, 0).dtype != np.float64:  # the two sides are then equal after rounding
        return y
    return b.op("Where", b.op("Greater", scaled, b.like(x, threshold)), x, y)


@rule("softmax log_softmax", "Softmax or LogSoftmax")
def softmax(b: Lowering) -> ir.Value:
    return b.op("Softmax" if b.source.op_type == "softmax" else "LogSoftmax", b.inputs[0], axis=b.attr("axis", -1))


@rule("dropout", "nothing, or a Mul by 1 - p if it was not scaled up in training")
def dropout(b: Lowering) -> ir.Value:
    x, share = b.inputs[0], setting(b, "dropout_prob p", 0.5)
    if share and not b.attr("is_test", 0):
        raise Refused("it is in training mode")
    return x if dropout_mode(b.source) == "upscale_in_train" else b.op("Mul", x, b.like(x, 1 - share))
