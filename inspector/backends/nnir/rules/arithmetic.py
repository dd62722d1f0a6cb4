"""Activations, sums and products, and norms."""

import math

import onnx_ir as ir

from inspector.backends.nnir.rules.dialect import declared, image, printed, reshaped, rule, setting, sizes
from inspector.errors import Refused
from inspector.lowering.context import Lowering


def _unary(op: str, onnx_op: str) -> None:
    rule(op, onnx_op)(lambda b: b.op(onnx_op, b.inputs[0]))


def _binary(op: str, onnx_op: str) -> None:
    rule(op, onnx_op, (2,))(lambda b: b.op(onnx_op, b.inputs[0], _operand(b, 1)))


for _op in ("relu", "sigmoid", "exp", "log"):
    _unary(_op, _op.title())
_unary("copy", "Identity")
for _op in ("add", "sub", "mul"):
    _binary(_op, _op.title())
_binary("sum", "Add")


def _operand(b: Lowering, index: int) -> ir.Value:
    whole, shape = image(b), sizes(b, index)
    per_channel = [1, whole[1], 1, 1]
    if shape not in (whole, per_channel, per_channel[:2]):
        raise Refused(f"{b.inputs[index].name} has neither the first input's shape nor one value a channel")
    return b.inputs[index] if len(shape) == 4 else reshaped(b, b.inputs[index], per_channel)


@rule("muladd", "Mul and Add", (3,))
def muladd(b: Lowering) -> ir.Value:
    return b.op("Add", b.op("Mul", b.inputs[0], _operand(b, 1)), _operand(b, 2))


@rule("leaky_relu", "LeakyRelu, with its slope in six decimals")
def leaky_relu(b: Lowering) -> ir.Value:
    return b.op("LeakyRelu", b.inputs[0], alpha=printed(b, "alpha"))


@rule("gemm", "Gemm between reshapes", (2, 3))
def gemm(b: Lowering) -> ir.Value:
    if setting(b, "alpha") != 1 or setting(b, "transA") or setting(b, "beta") != len(b.inputs) - 2:
        raise Refused("the generator needs alpha 1, transA 0, and beta 1 with a bias or 0 without")
    (rows, *rest), outputs = image(b), sizes(b, 1)[0]
    x, weights = (reshaped(b, b.inputs[i], [count, math.prod(rest)]) for i, count in enumerate((rows, outputs)))
    bias = [reshaped(b, each, [outputs]) for each in b.inputs[2:]]
    return reshaped(b, b.op("Gemm", x, weights, *bias, transB=1), [rows, outputs, 1, 1])  # whatever transB says


@rule("softmax", "Softmax")
def softmax(b: Lowering) -> ir.Value:
    if setting(b, "axis") not in (0, 1, 2):
        raise Refused("its axis is neither 1 nor 2")
    return b.op("Softmax", b.inputs[0], axis=setting(b, "axis") or 1)


@rule("batch_norm", "BatchNormalization", (5,))
def batch_norm(b: Lowering) -> ir.Value:
    statistics = [reshaped(b, each, image(b)[1:2]) for each in b.inputs[1:]]
    return b.op("BatchNormalization", b.inputs[0], *statistics, epsilon=setting(b, "epsilon"))


@rule("lrn", "LRN, across channels")
def lrn(b: Lowering) -> ir.Value:
    if setting(b, "mode") != 1 or setting(b, "size") % 2 == 0 or len(declared(b)) != 4:
        raise Refused("only an odd window across the channels (mode=1) of an image has a known meaning")
    return b.op("LRN", b.inputs[0], **{name: setting(b, name) for name in ("size", "alpha", "beta", "bias")})
