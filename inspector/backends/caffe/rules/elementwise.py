"""Activations, and layers that combine or copy their bottoms."""

import functools

import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import blobs, channels_of, choice, lined_up, listed, one_to_one, rule
from inspector.errors import Refused
from inspector.lowering.context import Lowering

one_to_one("Sigmoid TanH=Tanh AbsVal=Abs BNLL=Softplus")


@rule("ReLU", "Relu or LeakyRelu")
def relu(b: Lowering) -> ir.Value:
    slope = b.attr("negative_slope", 0.0)
    return b.op("LeakyRelu", b.inputs[0], alpha=slope) if slope else b.op("Relu", b.inputs[0])


@rule("ReLU6", "Clip")
def relu6(b: Lowering) -> ir.Value:
    return b.op("Clip", b.inputs[0], b.like(b.inputs[0], 0), b.like(b.inputs[0], 6))


@rule("PReLU", "PRelu")
def prelu(b: Lowering) -> ir.Value:
    (slopes,) = blobs(b, [] if b.attr("channel_shared", False) else [channels_of(b.inputs[0])])
    return b.op("PRelu", b.inputs[0], lined_up(b, slopes, 1))


@rule("ELU", "Elu")
def elu(b: Lowering) -> ir.Value:
    return b.op("Elu", b.inputs[0], alpha=b.attr("alpha", 1.0))


@rule("Power", "Mul, Add and Pow, where they change anything")
def power(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    for op, name, neutral in (("Mul", "scale", 1), ("Add", "shift", 0), ("Pow", "power", 1)):
        x = _unless_neutral(b, op, x, b.attr(name, neutral), neutral)
    return x


@rule("Eltwise", "Add, Mul or Max")
def eltwise(b: Lowering) -> ir.Value:
    op = {"SUM": "Add", "PROD": "Mul", "MAX": "Max"}[choice(b, "operation", "SUM", "PROD", "MAX")]
    factors = listed(b, "coeff") if op == "Add" else []
    if factors and len(factors) != len(b.inputs):
        raise Refused(f"it has {len(factors)} coefficients for {len(b.inputs)} bottoms")
    terms = [_unless_neutral(b, "Mul", x, factor, 1) for x, factor in zip(b.inputs, factors, strict=False)]
    return functools.reduce(lambda left, right: b.op(op, left, right), terms or b.inputs)


@rule("Dropout", "Identity; Mul if a fork's scale_train is off")
def dropout(b: Lowering) -> ir.Value:
    kept = 1 if b.attr("scale_train", True) else 1 - b.attr("dropout_ratio", 0.5)
    return _unless_neutral(b, "Mul", b.inputs[0], kept, 1)


@rule("Split", "Identity")
def split(b: Lowering) -> list[ir.Value]:
    return [b.inputs[0]] * len(b.source.outputs)


@rule("Softmax", "Softmax")
@rule("SoftmaxWithLoss", "Softmax of its first bottom")
def softmax(b: Lowering) -> ir.Value:
    return b.op("Softmax", b.inputs[0], axis=b.attr("axis", 1))


def _unless_neutral(b: Lowering, op: str, x: ir.Value, number: float, neutral: float) -> ir.Value:
    return x if number == neutral else b.op(op, x, b.like(x, number))
