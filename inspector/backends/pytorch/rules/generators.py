"""Tensors that are made from sizes and numbers."""

from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.pytorch.rules.arithmetic import common_type
from inspector.backends.pytorch.rules.dialect import Integer, Number, result_type, rule, typed, vector
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Results

_FILLED = " ".join(f"{name} {name}_like new_{name}" for name in ("empty", "full", "ones", "zeros"))


def _sizes(b: Lowering, x: ir.Value | None, size: Sequence[Integer] | None) -> ir.Value:
    return b.op("Shape", x) if size is None else vector(b, size)


@rule(f"{_FILLED} empty_strided fill zero", "Expand of a number")
def filled(
    b: Lowering,
    x: ir.Value | None = None,
    size: Sequence[Integer] | None = None,
    fill_value: Number = 0,
    value: Number = 0,
    stride: Sequence[Integer] = (),
) -> ir.Value:
    return b.op("Expand", typed(b, 1 if "ones" in b.source.op_type else fill_value or value), _sizes(b, x, size))


@rule("scalar_tensor", "a weight")
def scalar(b: Lowering, s: Number) -> ir.Value:
    return typed(b, s)


@rule("arange", "Range")
def arange(b: Lowering, end: Number, start: Number = 0, step: Number = 1) -> ir.Value:
    dtype = ir.DataType.DOUBLE if common_type(start, end, step).is_floating_point() else ir.DataType.INT64
    return b.op("Range", *(typed(b, each, dtype) for each in (start, end, step)))


@rule("linspace", "Range, Mul, Add")
def evenly_spaced(b: Lowering, start: Number, end: Number, steps: Integer) -> ir.Value:
    first, last, count, one = (typed(b, each, ir.DataType.DOUBLE) for each in (start, end, steps, 1))
    step = b.op("Div", b.op("Sub", last, first), b.op("Max", b.op("Sub", count, one), one))
    return b.op("Add", first, b.op("Mul", b.cast(b.op("Range", 0, steps, 1), ir.DataType.DOUBLE), step))


@rule("eye", "Range, Equal")
def identity_matrix(b: Lowering, n: Integer, m: Integer | None = None) -> ir.Value:
    return b.op(
        "Equal", b.op("Unsqueeze", b.op("Range", 0, n, 1), axes=[1]), b.op("Range", 0, n if m is None else m, 1)
    )


@rule("rand rand_like randn randn_like", "RandomUniformLike or RandomNormalLike")
def random(b: Lowering, x: ir.Value | None = None, size: Sequence[Integer] | None = None) -> ir.Value:
    op = "RandomNormalLike" if "randn" in b.source.op_type else "RandomUniformLike"
    return b.op(op, b.op("ConstantOfShape", _sizes(b, x, size)), dtype=result_type(b))


@rule("native_dropout", "RandomUniformLike, Less, Where")
def dropout(b: Lowering, x: ir.Value, p: float, train: bool = True) -> Results:
    if not train:
        return x
    is_kept = b.op("GreaterOrEqual", b.op("RandomUniformLike", x), typed(b, p))
    return [b.op("Where", is_kept, b.op("Mul", x, typed(b, 1 / (1 - p) if p < 1 else 0)), typed(b, 0)), is_kept]
