"""Activations."""

import onnx_ir as ir

from inspector.backends.pytorch.rules.arithmetic import clamp, scaled, where
from inspector.backends.pytorch.rules.dialect import rule, typed
from inspector.graph.fused import add_op
from inspector.lowering.context import Lowering

_SAME = {"relu": "Relu", "selu": "Selu", "hardswish": "HardSwish", "mish": "Mish", "silu": "Swish"}


@rule(" ".join(_SAME), "Relu, Selu, HardSwish, Mish or Swish")
def plain(b: Lowering, x: ir.Value) -> ir.Value:
    return add_op(b, _SAME[b.source.op_type], x).outputs[0]


@rule("relu6", "Clip")
def relu6(b: Lowering, x: ir.Value) -> ir.Value:
    return clamp(b, x, 0, 6)


@rule("hardtanh", "Clip")
def hard_tanh(b: Lowering, x: ir.Value, min_val: float = -1, max_val: float = 1) -> ir.Value:
    return clamp(b, x, min_val, max_val)


@rule("hardsigmoid", "HardSigmoid")
def hard_sigmoid(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)


@rule("gelu", "Gelu")
def gelu(b: Lowering, x: ir.Value, approximate: str = "none") -> ir.Value:
    return add_op(b, "Gelu", x, approximate=None if approximate == "none" else approximate).outputs[0]


@rule("leaky_relu", "LeakyRelu")
def leaky_relu(b: Lowering, x: ir.Value, negative_slope: float = 0.01) -> ir.Value:
    return b.op("LeakyRelu", x, alpha=float(negative_slope))


@rule("prelu", "PRelu")
def prelu(b: Lowering, x: ir.Value, weight: ir.Value) -> ir.Value:
    return b.op("PRelu", x, b.op("Reshape", weight, [-1] + [1] * (b.rank(x) - 2)) if b.rank(x) > 2 else weight)


@rule("elu celu", "Elu or Celu")
def elu(b: Lowering, x: ir.Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> ir.Value:
    return scaled(
        b,
        b.op(b.source.op_type.title(), scaled(b, x, input_scale), alpha=alpha * input_scale * 1.0),
        scale / input_scale,
    )


@rule("softplus", "Softplus")
def softplus(b: Lowering, x: ir.Value, beta: float = 1, threshold: float = 20) -> ir.Value:
    steep = scaled(b, x, beta)
    result = scaled(b, b.op("Softplus", steep), 1 / beta)
    is_exact = threshold >= 20  # past that, the two agree in float32
    return result if is_exact else where(b, b.op("Greater", steep, typed(b, threshold)), x, result)


@rule("log_sigmoid", "Neg, Softplus, Neg")
def log_sigmoid(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Neg", b.op("Softplus", b.op("Neg", x)))


@rule("threshold", "LessOrEqual, Where")
def cut_off(b: Lowering, x: ir.Value, threshold: float, value: float) -> ir.Value:
    return where(b, b.op("LessOrEqual", x, typed(b, threshold)), value, x)


@rule("glu", "Split, Sigmoid, Mul")
def gated(b: Lowering, x: ir.Value, dim: int = -1) -> ir.Value:
    value, gate = b.node("Split", x, outputs=2, num_outputs=2, axis=dim).outputs
    return b.op("Mul", value, b.op("Sigmoid", gate))


@rule("softmax _softmax _safe_softmax log_softmax _log_softmax", "Softmax or LogSoftmax")
def softmax(b: Lowering, x: ir.Value, dim: int) -> ir.Value:
    result = b.op("LogSoftmax" if "log" in b.source.op_type else "Softmax", typed(b, x), axis=dim)
    return where(b, b.op("IsNaN", result), 0, result) if "safe" in b.source.op_type else result
