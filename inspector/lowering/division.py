"""Division that rounds down, and its remainder, which has the divisor's sign."""

import onnx_ir as ir

from inspector.graph.nodes import is_float
from inspector.lowering.context import Lowering


def floored_quotient(b: Lowering, x: ir.Value, y: ir.Value) -> ir.Value:
    if is_float(x):
        return b.op("Floor", b.op("Div", x, y))
    return b.op("Div", b.op("Sub", x, b.op("Mod", x, y)), y)


def floored_remainder(b: Lowering, x: ir.Value, y: ir.Value) -> ir.Value:
    if not is_float(x):
        return b.op("Mod", x, y)
    remainder = b.op("Mod", x, y, fmod=1)
    has_wrong_sign = b.op("Less", b.op("Mul", b.op("Sign", remainder), y), b.like(x, 0))
    return b.op("Where", has_wrong_sign, b.op("Add", remainder, y), remainder)
