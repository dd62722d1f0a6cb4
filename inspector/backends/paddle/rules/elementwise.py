"""Arithmetic, comparisons and logic."""

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import one_to_one, rule
from inspector.backends.paddle.rules.operands import aligned, dtype_setting, number, operand
from inspector.graph.nodes import element_type
from inspector.lowering.context import Lowering
from inspector.lowering.division import floored_quotient, floored_remainder

one_to_one(
    "abs=Abs acos=Acos asin=Asin assign=Identity atan=Atan ceil=Ceil cos=Cos cosh=Cosh erf=Erf exp=Exp floor=Floor "
    "log=Log reciprocal=Reciprocal share_data=Identity sign=Sign sin=Sin sinh=Sinh sqrt=Sqrt tan=Tan add_n=Sum"
)

_BINARY = {
    "elementwise_add add": "Add",
    "elementwise_sub subtract": "Sub",
    "elementwise_mul multiply": "Mul",
    "elementwise_div divide": "Div",
    "elementwise_pow": "Pow",
    "elementwise_max maximum": "Max",
    "elementwise_min minimum": "Min",
    "equal": "Equal",
    "greater_than": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less_than": "Less",
    "less_equal": "LessOrEqual",
}


def _pair(b: Lowering) -> tuple[ir.Value, ir.Value]:
    """With an `axis`, the operand of lower rank starts at that axis of the other."""
    x, y, axis = operand(b, "X"), operand(b, "Y"), b.attr("axis", -1)
    if axis == -1:
        return x, y
    total = max(b.rank(x), b.rank(y))
    if axis < 0:
        axis += abs(b.rank(x) - b.rank(y)) + 1
    return aligned(b, x, axis, total), aligned(b, y, axis, total)


def _register_binary(ops: str, onnx_op: str) -> None:
    rule(ops, onnx_op)(lambda b: b.op(onnx_op, *_pair(b)))


for _ops, _onnx_op in _BINARY.items():
    _register_binary(_ops, _onnx_op)


@rule("not_equal", "Equal and Not")
def not_equal(b: Lowering) -> ir.Value:
    return b.op("Not", b.op("Equal", *_pair(b)))


@rule("logical_and logical_or logical_xor logical_not", "And, Or, Xor or Not")
def logical(b: Lowering) -> ir.Value:
    op = b.source.op_type.removeprefix("logical_").title()
    return b.op(op, *(b.cast(value, ir.DataType.BOOL) for value in b.inputs))


@rule("elementwise_floordiv floor_divide", "a division that rounds down")
def floor_divide(b: Lowering) -> ir.Value:
    return floored_quotient(b, *_pair(b))


@rule("elementwise_mod remainder", "Mod, with the divisor's sign")
def remainder(b: Lowering) -> ir.Value:
    return floored_remainder(b, *_pair(b))


@rule("scale", "Mul and Add")
def scale(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    steps = [("Mul", number(b, x, "ScaleTensor scale", 1), 1), ("Add", number(b, x, "BiasTensor bias", 0), 0)]
    for op, amount, neutral in steps if b.attr("bias_after_scale", 1) else steps[::-1]:
        if not isinstance(amount, np.ndarray) or amount != neutral:
            x = b.op(op, x, amount)
    return x


@rule("pow", "Pow")
def power(b: Lowering) -> ir.Value:
    return b.op("Pow", b.inputs[0], number(b, b.inputs[0], "FactorTensor y factor", 1))


@rule("square", "Mul")
def square(b: Lowering) -> ir.Value:
    return b.op("Mul", b.inputs[0], b.inputs[0])


@rule("rsqrt", "Sqrt and Reciprocal")
def reciprocal_root(b: Lowering) -> ir.Value:
    return b.op("Reciprocal", b.op("Sqrt", b.inputs[0]))


@rule("cast", "Cast")
def cast(b: Lowering) -> ir.Value:
    return b.op("Cast", b.inputs[0], to=dtype_setting(b, "out_dtype dtype") or element_type(b.inputs[0]))


@rule("where", "Where")
def where(b: Lowering) -> ir.Value:
    return b.op("Where", operand(b, "Condition"), operand(b, "X"), operand(b, "Y"))
