"""Arithmetic, comparison, logic and activations."""

import functools
import math

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import PASS_THROUGH, one_to_one, rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.errors import Refused
from inspector.graph.builder import Operand
from inspector.graph.nodes import element_type, is_float
from inspector.lowering.context import Lowering
from inspector.lowering.division import floored_quotient, floored_remainder, truncated_remainder

one_to_one(
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor Inv=Reciprocal Invert=BitwiseNot IsInf "
    "IsNan=IsNaN Log LogicalNot=Not Neg Reciprocal Relu Rint=Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt "
    "Tan Tanh "
    "Add AddV2=Add BiasAddV1=Add BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterEqual=GreaterOrEqual Less "
    "LessEqual=LessOrEqual LogicalAnd=And LogicalOr=Or Maximum=Max Minimum=Min Mul Pow RealDiv=Div Sub"
)


@rule(f"{PASS_THROUGH} StopGradient", "Identity")
def identity(b: Lowering) -> ir.Value:
    return b.inputs[0]


@rule("IdentityN", "an Identity for each input")
def identities(b: Lowering) -> list[ir.Value]:
    return b.inputs


@rule("Const", "a weight")
def constant(b: Lowering) -> ir.Value:
    return b.weight(b.attr("value").numpy(), f"{b.source.name}/value")


@rule("Cast", "Cast")
def cast(b: Lowering) -> ir.Value:
    target = dtype_named(b.attr("DstT"))
    if b.attr("Truncate", 0) and target.is_floating_point():
        raise Refused("it truncates, and ONNX's Cast rounds")
    return b.op("Cast", b.inputs[0], to=target)


@rule("BiasAdd", "Add")
def bias_add(b: Lowering) -> ir.Value:
    x, bias = b.inputs
    if b.attr("data_format", "NHWC").startswith("NC") and b.rank(x) > 2:
        bias = b.op("Unsqueeze", bias, axes=list(range(1, b.rank(x) - 1)))
    return b.op("Add", x, bias)


@rule("AddN", "Add")
def add_n(b: Lowering) -> ir.Value:
    return functools.reduce(lambda total, term: b.op("Add", total, term), b.inputs)


@rule("Relu6", "Clip")
def relu6(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    return b.op("Clip", x, b.like(x, 0), b.like(x, 6))


@rule("LeakyRelu", "LeakyRelu")
def leaky_relu(b: Lowering) -> ir.Value:
    return b.op("LeakyRelu", b.inputs[0], alpha=b.attr("alpha", 0.2))


@rule("ClipByValue", "Min, Max")
def clip_by_value(b: Lowering) -> ir.Value:
    x, low, high = b.inputs
    return b.op("Max", b.op("Min", x, high), low)


@rule("Round", "Round")
def round_half_even(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    return b.op("Round", x) if is_float(x) else x


@rule("Rsqrt", "Sqrt, Reciprocal")
def rsqrt(b: Lowering) -> ir.Value:
    return b.op("Reciprocal", b.op("Sqrt", b.inputs[0]))


@rule("Square", "Mul")
def square(b: Lowering) -> ir.Value:
    return b.op("Mul", b.inputs[0], b.inputs[0])


@rule("SquaredDifference", "Sub, Mul")
def squared_difference(b: Lowering) -> ir.Value:
    difference = b.op("Sub", *b.inputs)
    return b.op("Mul", difference, difference)


@rule("IsFinite", "IsNaN, IsInf, Or, Not")
def is_finite(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    return b.op("Not", b.op("Or", b.op("IsNaN", x), b.op("IsInf", x)))


@rule("NotEqual", "Equal, Not")
def not_equal(b: Lowering) -> ir.Value:
    return b.op("Not", b.op("Equal", *b.inputs))


@rule("Mod TruncateMod", "Mod; for integers Div, Mul and Sub")
def truncate_mod(b: Lowering) -> ir.Value:
    x, y = b.inputs
    return truncated_remainder(b, x, y)


@rule("FloorMod", "Mod, with the divisor's sign")
def floor_mod(b: Lowering) -> ir.Value:
    x, y = b.inputs
    return floored_remainder(b, x, y)


@rule("FloorDiv", "Div, rounded down")
def floor_div(b: Lowering) -> ir.Value:
    x, y = b.inputs
    return floored_quotient(b, x, y)


@rule("TruncateDiv", "Div, rounded toward zero")
def truncate_div(b: Lowering) -> ir.Value:
    quotient = b.op("Div", *b.inputs)
    if not is_float(quotient):
        return quotient
    return b.op("Mul", b.op("Sign", quotient), b.op("Floor", b.op("Abs", quotient)))


@rule("DivNoNan MulNoNan", "Div or Mul, Equal, Where")
def zero_where_zero(b: Lowering) -> ir.Value:
    x, y = b.inputs
    result = b.op(b.source.op_type.removesuffix("NoNan"), x, y)
    return b.op("Where", b.op("Equal", y, b.like(x, 0)), b.like(x, 0), result)


@rule("Select SelectV2", "Where")
def select(b: Lowering) -> ir.Value:
    condition, x, y = b.inputs
    if b.source.op_type == "Select" and b.rank(condition) == 1 and b.rank(x) > 1:
        condition = b.op("Unsqueeze", condition, axes=list(range(1, b.rank(x))))  # it picks whole rows
    return choose(b, condition, x, y)


def choose(b: Lowering, condition: ir.Value, x: ir.Value, y: Operand) -> ir.Value:
    if element_type(x) == ir.DataType.BOOL:  # ONNX Runtime has no Where on bool
        return b.op("Or", b.op("And", condition, x), b.op("And", b.op("Not", condition), y))
    return b.op("Where", condition, x, y)


@rule("Atan2", "Atan of the ratio, put in its quadrant")
def atan2(b: Lowering) -> ir.Value:
    y, x = b.inputs
    return angle_of(b, y, x)


def angle_of(b: Lowering, y: ir.Value, x: ir.Value) -> ir.Value:
    """As C's atan2, in which the sign of a zero counts."""
    zero, one = b.like(x, 0), b.like(x, 1)

    def is_negative(value: ir.Value) -> ir.Value:
        return b.op("Less", b.op("Add", value, b.op("Reciprocal", value)), zero)

    rise, run = b.op("Abs", y), b.op("Abs", x)
    ratio = b.op("Where", b.op("Equal", rise, run), b.op("Sign", rise), b.op("Div", rise, run))  # 0/0 and ∞/∞
    acute = _arctangent(b, ratio)
    turn = b.op("Where", is_negative(x), b.op("Sub", b.like(x, math.pi), acute), acute)
    return b.op("Mul", turn, b.op("Where", is_negative(y), -one, one))


def _arctangent(b: Lowering, x: ir.Value) -> ir.Value:
    """Of x ≥ 0. ONNX Runtime has Atan in float32 only, so a step of Newton's method supplies float64's digits."""
    if element_type(x) != ir.DataType.DOUBLE:
        return b.op("Atan", x)
    x = b.op("Min", x, b.like(x, 1e150))
    rough = b.cast(b.op("Atan", b.cast(x, ir.DataType.FLOAT)), ir.DataType.DOUBLE)
    sine, cosine = b.op("Sin", rough), b.op("Cos", rough)
    rest = b.op("Div", b.op("Sub", b.op("Mul", x, cosine), sine), b.op("Add", b.op("Mul", x, sine), cosine))
    return b.op("Add", rough, rest)
