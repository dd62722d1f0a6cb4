"""Ops on each element, and on sizes. The operands are first brought to the type that PyTorch computes in."""

import math
from functools import partial

import onnx_ir as ir

from inspector.backends.pytorch.kinds import CASTS, COPIES
from inspector.backends.pytorch.rules.dialect import Number, result_type, rule, typed
from inspector.errors import Refused
from inspector.graph.nodes import is_float, rank
from inspector.lowering.context import Lowering
from inspector.lowering.division import floored_quotient, floored_remainder, truncated_remainder

BOOL = ir.DataType.BOOL
_UNARY = "abs acos acosh asin asinh atan atanh cos cosh erf exp log neg reciprocal sigmoid sign sin sinh sqrt tan tanh"
_COMPARISONS = {
    "eq": "Equal",
    "ne": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}
_ON_TRUTHS = {"Add": "Or", "Max": "Or", "Mul": "And", "Min": "And"}


def _unary(op: str, b: Lowering, x: ir.Value) -> ir.Value:
    return b.op(op, typed(b, x))


def _binary(op: str, b: Lowering, x: Number, other: Number) -> ir.Value:
    return b.op(_ON_TRUTHS[op] if result_type(b) == BOOL else op, typed(b, x), typed(b, other))


def _logical(op: str, b: Lowering, x: Number, other: Number) -> ir.Value:
    return b.op(op if result_type(b) == BOOL else f"Bitwise{op}", typed(b, x), typed(b, other))


for _name in _UNARY.split():
    rule(_name, _name.title())(partial(_unary, _name.title()))
for _name, _op in {"mul multiply": "Mul", "maximum sym_max": "Max", "minimum sym_min": "Min"}.items():
    rule(_name, _op)(partial(_binary, _op))
for _name in ("and", "or", "xor"):
    rule(f"logical_{_name} bitwise_{_name} __{_name}__ {_name}_", f"{_name.title()} or Bitwise{_name.title()}")(
        partial(_logical, _name.title())
    )
rule("sym_sqrt", "Sqrt")(partial(_unary, "Sqrt"))


def common_type(*operands: Number) -> ir.DataType:
    """Floats win over integers, and those over truths. Within one of these, tensors with axes win over scalars."""

    def weight(operand: Number) -> tuple[int, int, int, ir.DataType]:
        is_tensor, plain = (
            isinstance(operand, ir.Value),
            ir.DataType.FLOAT if isinstance(operand, float) else ir.DataType.INT64,
        )
        dtype = (operand.dtype if isinstance(operand, ir.Value) else None) or plain
        has_axes = isinstance(operand, ir.Value) and bool(rank(operand))
        return 2 if dtype.is_floating_point() else dtype != BOOL, is_tensor + has_axes, dtype.bitwidth, dtype

    return max(map(weight, operands))[-1]


@rule(" ".join(_COMPARISONS), "the same comparison")
def compare(b: Lowering, x: Number, other: Number) -> ir.Value:
    op, dtype = _COMPARISONS[b.source.op_type], common_type(x, other)
    if not dtype.is_floating_point() and dtype.bitwidth < 32 and (dtype, op) != (BOOL, "Equal"):
        dtype = ir.DataType.INT32
    result = b.op(op, typed(b, x, dtype), typed(b, other, dtype))
    return b.op("Not", result) if b.source.op_type == "ne" else result


@rule("logical_not bitwise_not sym_not", "Not or BitwiseNot")
def negation(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Not" if result_type(b) == BOOL else "BitwiseNot", typed(b, x))


def scaled(b: Lowering, x: Number, factor: Number) -> ir.Value:
    return typed(b, x) if factor == 1 else b.op("Mul", typed(b, x), typed(b, factor))


@rule("add", "Add")
def add(b: Lowering, x: Number, other: Number, alpha: Number = 1) -> ir.Value:
    return _binary("Add", b, x, scaled(b, other, alpha))


@rule("sub rsub", "Sub")
def subtract(b: Lowering, x: Number, other: Number, alpha: Number = 1) -> ir.Value:
    x, other = (other, x) if b.source.op_type == "rsub" else (x, other)
    return b.op("Sub", typed(b, x), scaled(b, other, alpha))


@rule("div true_divide truediv floor_divide floordiv", "Div, and what rounds it")
def divide(b: Lowering, x: Number, other: Number, rounding_mode: str = "") -> ir.Value:
    x, other = typed(b, x), typed(b, other)
    if rounding_mode == "floor" or "floor" in b.source.op_type:
        return floored_quotient(b, x, other)
    quotient = b.op("Div", x, other)
    return _truncated(b, quotient) if rounding_mode and is_float(x) else quotient


def _truncated(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Mul", b.op("Sign", x), b.op("Floor", b.op("Abs", x)))


@rule("remainder mod fmod", "Mod")
def remainder(b: Lowering, x: Number, other: Number) -> ir.Value:
    return (truncated_remainder if b.source.op_type == "fmod" else floored_remainder)(b, typed(b, x), typed(b, other))


@rule("ceil floor round trunc", "Ceil, Floor or Round")
def rounded(b: Lowering, x: ir.Value) -> ir.Value:
    if not is_float(x):
        return x
    return _truncated(b, x) if b.source.op_type == "trunc" else b.op(b.source.op_type.title(), x)


@rule("pow square", "Pow")
def power(b: Lowering, x: Number, exponent: Number = 2, other: Number | None = None) -> ir.Value:
    return b.op("Pow", typed(b, x), typed(b, exponent if other is None else other))


@rule("rsqrt", "Sqrt, Reciprocal")
def reciprocal_root(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Reciprocal", b.op("Sqrt", typed(b, x)))


@rule("log2 log10", "Log, Div")
def logarithm(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Div", b.op("Log", typed(b, x)), typed(b, math.log(int(b.source.op_type[3:]))))


@rule("log1p", "Add, Log")
def log_of_one_more(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Log", add(b, x, 1))


@rule("expm1", "Exp, Sub")
def exp_less_one(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Sub", _unary("Exp", b, x), typed(b, 1))


@rule("erfc", "Erf, Sub")
def error_complement(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Sub", typed(b, 1), _unary("Erf", b, x))


@rule("isnan isinf isfinite", "IsNaN, IsInf")
def classify(b: Lowering, x: ir.Value) -> ir.Value:
    x = x if x.dtype == ir.DataType.DOUBLE else b.cast(x, ir.DataType.FLOAT)
    if b.source.op_type == "isfinite":
        return b.op("Not", b.op("Or", b.op("IsNaN", x), b.op("IsInf", x)))
    return b.op("IsNaN" if b.source.op_type == "isnan" else "IsInf", x)


@rule("nan_to_num", "IsNaN, IsInf, Where")
def finite(
    b: Lowering, x: ir.Value, nan: float = 0, posinf: float | None = None, neginf: float | None = None
) -> ir.Value:
    most = float(result_type(b).max)
    for is_low, number in enumerate((most if posinf is None else posinf, -most if neginf is None else neginf)):
        x = where(b, b.op("IsInf", x, detect_negative=is_low, detect_positive=1 - is_low), number, x)
    return where(b, b.op("IsNaN", x), nan, x)


@rule("where", "Where")
def where(b: Lowering, condition: ir.Value, x: Number, other: Number) -> ir.Value:
    condition, x, other = b.cast(condition, BOOL), typed(b, x), typed(b, other)
    if result_type(b) == BOOL:  # ONNX Runtime has no Where for truths
        return b.op("Or", b.op("And", condition, x), b.op("And", b.op("Not", condition), other))
    return b.op("Where", condition, x, other)


@rule("masked_fill", "Where")
def masked_fill(b: Lowering, x: ir.Value, mask: ir.Value, value: Number) -> ir.Value:
    return where(b, mask, value, x)


@rule("clamp clip clamp_min clamp_max", "Clip; Max and Min where a bound has axes")
def clamp(b: Lowering, x: ir.Value, low: Number | None = None, high: Number | None = None) -> ir.Value:
    x, bounds = typed(b, x), [None if each is None else typed(b, each) for each in (low, high)]
    if not any(each is not None and rank(each) != 0 for each in bounds):
        return b.op("Clip", x, *bounds)
    for op, bound in zip(("Max", "Min"), bounds, strict=True):
        x = x if bound is None else b.op(op, x, bound)
    return x


@rule("lerp", "Sub, Mul, Add")
def blend(b: Lowering, x: ir.Value, end: ir.Value, weight: Number) -> ir.Value:
    return add(b, x, b.op("Sub", end, x), weight)


@rule("addcmul addcdiv", "Mul or Div, Add")
def add_product(b: Lowering, x: ir.Value, tensor1: ir.Value, tensor2: ir.Value, value: Number = 1) -> ir.Value:
    return add(b, x, _binary(b.source.op_type[-3:].title(), b, tensor1, tensor2), value)


@rule(COPIES, "nothing")
def unchanged(b: Lowering, x: ir.Value, p: float = 0, train: bool = False, requires_grad: bool = False) -> ir.Value:
    if train and p:
        raise Refused("it was exported in training mode")
    return x


@rule(CASTS, "Cast")
def cast(b: Lowering, x: ir.Value, other: ir.Value | None = None, src: ir.Value | None = None) -> ir.Value:
    if src is not None:
        return typed(b, src) if b.shape(src) == b.shape(x) else b.op("Expand", *_fitted(b, typed(b, src), x))
    return typed(b, b.op("Squeeze", x) if rank(x) and rank(b.source.outputs[0]) == 0 else x)


def _fitted(b: Lowering, src: ir.Value, x: ir.Value) -> tuple[ir.Value, ir.Value]:
    extra = b.rank(src) - b.rank(x)
    return b.op("Squeeze", src, axes=range(extra)) if extra > 0 else src, b.op("Shape", x)
