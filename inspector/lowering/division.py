"""Division that rounds down, and the remainders of rounding down and of rounding toward zero."""

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.nodes import is_float


def floored_quotient(b: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    quotient = b.op("Div", x, y)
    if is_float(x):
        return b.op("Floor", quotient)
    # The two remainders differ by y where rounding toward zero went up. No step can overflow.
    excess = b.op("Sub", b.op("Mod", x, y), b.op("Sub", x, b.op("Mul", quotient, y)))
    return b.op("Sub", quotient, b.op("Div", excess, y))


def truncated_remainder(b: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    if is_float(x):
        return b.op("Mod", x, y, fmod=1)
    return b.op("Sub", x, b.op("Mul", b.op("Div", x, y), y))  # fmod would take large integers through floats


def floored_remainder(b: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    if not is_float(x):
        return b.op("Mod", x, y)
    remainder = b.op("Mod", x, y, fmod=1)
    has_wrong_sign = b.op("Less", b.op("Mul", b.op("Sign", remainder), y), b.like(x, 0))
    return b.op("Where", has_wrong_sign, b.op("Add", remainder, y), remainder)
