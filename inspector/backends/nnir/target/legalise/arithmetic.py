"""Arithmetic by the few ops that NNIR has: add, sub, mul, exp and log."""

import functools

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.target.legalise.moving import expanded
from inspector.backends.nnir.target.limits import is_plain_gemm, ordered_operands, spread_axes
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, input_of, optional_input, present_inputs, produced_by
from inspector.passes.legalise.spelling import sizes, spelling

_HIGHEST_PRODUCT = 8


def _times(b: Builder, x: ir.Value, factor: float) -> ir.Value:
    return x if factor == 1 else b.op("Mul", x, b.like(x, factor))


def _power(b: Builder, x: ir.Value, exponent: float) -> ir.Value:
    """Right for a base that is not negative, and for a fractional exponent, where a negative base gives NaN anyway."""
    return b.op("Exp", _times(b, b.op("Log", x), exponent))


@spelling("Neg", "It becomes a product with -1.")
def _negative(b: Builder, node: ir.Node) -> ir.Value:
    return _times(b, input_of(node), -1)


@spelling("Sum Mean", "It becomes sums of two.")
def _sum(b: Builder, node: ir.Node) -> ir.Value:
    total = functools.reduce(lambda left, right: b.op("Add", left, right), present_inputs(node))
    return _times(b, total, 1 / len(node.inputs)) if node.op_type == "Mean" else total


def _has_reciprocal(constants: Constants, node: ir.Node) -> bool:
    divisor = input_of(node, len(node.inputs) - 1)
    if (array := constants.get(divisor)) is not None:
        return bool((np.abs(array) >= np.finfo(np.float32).tiny).all())
    return produced_by(divisor, "Sqrt", "Exp", "Sigmoid") is not None


@spelling("Div Reciprocal", "Its divisor is constant or never negative, so it becomes a product.", _has_reciprocal)
def _divide(b: Builder, node: ir.Node) -> ir.Value:
    *dividend, divisor = present_inputs(node)
    array = b.constants.get(divisor)
    if array is not None:
        return b.op("Mul", *dividend, b.like(divisor, 1 / array))
    return b.op("Mul", *dividend, _power(b, divisor, -1)) if dividend else _power(b, divisor, -1)


@spelling("Sqrt Pow", "A whole power becomes products, and a fractional one exp(p · log x).")
def _raise(b: Builder, node: ir.Node) -> ir.Value:
    x, exponent = input_of(node), 0.5 if node.op_type == "Sqrt" else b.constants.scalar(input_of(node, 1))
    if exponent is None or sizes(x) != sizes(node.outputs[0]):
        raise Refused("its exponent is not one constant")
    if exponent % 1:
        return _power(b, x, exponent)
    if not 1 <= exponent <= _HIGHEST_PRODUCT:
        raise Refused(f"its exponent is whole, and not from 1 to {_HIGHEST_PRODUCT}")
    return functools.reduce(lambda left, right: b.op("Mul", left, right), [x] * int(exponent))


@spelling("Elu", "It becomes relu(x) + alpha · (exp(x - relu(x)) - 1).")
def _elu(b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    positive = b.op("Relu", x)
    curve = b.op("Sub", b.op("Exp", b.op("Sub", x, positive)), b.like(x, 1))
    return b.op("Add", positive, _times(b, curve, attribute(node, "alpha", 1.0)))


@spelling("Softplus", "It becomes relu(x) - log(sigmoid(|x|)), which cannot overflow.")
def _softplus(b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    return b.op("Sub", b.op("Relu", x), b.op("Log", b.op("Sigmoid", b.op("Abs", x))))


def _misfits(constants: Constants, node: ir.Node) -> list[ir.Value]:
    (first, second), whole = ordered_operands(constants, node), sizes(node.outputs[0])
    fits = [(first, spread_axes(first, whole) == range(len(whole))), (second, spread_axes(second, whole) is not None)]
    return [value for value, is_fit in fits if not is_fit and not constants.is_constant(value)]


@spelling(
    "Add Sub Mul",
    "NNIR broadcasts only its second operand, and only by channel, so a convolution repeats the values.",
    lambda constants, node: bool(_misfits(constants, node)),
)
def _broadcast(b: Builder, node: ir.Node) -> ir.Value:
    misfits, whole = _misfits(b.constants, node), sizes(node.outputs[0])
    return b.op(node.op_type, *(expanded(b, each, whole) if each in misfits else each for each in present_inputs(node)))


@spelling("Gemm", "It becomes a plain product and a sum.", lambda constants, node: not is_plain_gemm(constants, node))
def _gemm(b: Builder, node: ir.Node) -> ir.Value:
    left, right = (
        b.op("Transpose", value, perm=[1, 0]) if attribute(node, flag) else value
        for value, flag in zip(present_inputs(node), ("transA", "transB"), strict=False)
    )
    product, bias = _times(b, b.op("MatMul", left, right), attribute(node, "alpha", 1.0)), optional_input(node, 2)
    return product if bias is None else b.op("Add", product, _times(b, bias, attribute(node, "beta", 1.0)))


SPELLINGS = (_negative, _sum, _divide, _raise, _elu, _softplus, _broadcast, _gemm)
