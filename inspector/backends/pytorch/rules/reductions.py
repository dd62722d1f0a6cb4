"""Reductions, running sums and sorting."""

import math

import onnx_ir as ir

from inspector.backends.pytorch.rules.dialect import FUNCTIONS, Axes, Integer, axes_of, axis_of, rule, typed, vector
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Results

_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "prod": "Prod", "amax": "Max", "amin": "Min", "logsumexp": "LogSumExp"}


def _reduced(b: Lowering, op: str, x: ir.Value, dim: Axes, keepdim: bool) -> ir.Value:
    x = b.cast(x, ir.DataType.INT32) if x.dtype == ir.DataType.BOOL else x
    return b.op(f"Reduce{op}", x, axes=axes_of(b, x, dim) or None, keepdims=int(keepdim))


@rule(" ".join(_REDUCTIONS), "the same reduction")
def reduce(b: Lowering, x: ir.Value, dim: Axes = None, keepdim: bool = False) -> ir.Value:
    return _reduced(b, _REDUCTIONS[b.source.op_type], typed(b, x), dim, keepdim)


@rule("all any", "Cast, ReduceSum, a comparison")
def truth(b: Lowering, x: ir.Value, dim: Axes = None, keepdim: bool = False) -> ir.Value:
    x, is_all = b.cast(x, ir.DataType.BOOL), b.source.op_type == "all"
    count = _reduced(b, "Sum", b.op("Not", x) if is_all else x, dim, keepdim)
    return b.op("Equal" if is_all else "Greater", count, b.like(count, 0))


@rule("argmax argmin", "ArgMax or ArgMin")
def place_of_extreme(b: Lowering, x: ir.Value, dim: int | None = None, keepdim: bool = False) -> ir.Value:
    op, x = f"Arg{b.source.op_type[-3:].title()}", b.cast(x, ir.DataType.INT32) if x.dtype == ir.DataType.BOOL else x
    if dim is not None:
        return b.op(op, x, axis=axis_of(b, x, dim), keepdims=int(keepdim))
    place = b.op(op, b.op("Reshape", x, [-1]), keepdims=0)
    return b.op("Reshape", place, [1] * b.rank(x)) if keepdim else place


@rule("max min", "ReduceMax and ArgMax, or the same for the least")
def extreme(
    b: Lowering, x: ir.Value, dim: int | None = None, keepdim: bool = False, other: ir.Value | None = None
) -> Results:
    if other is not None:
        return FUNCTIONS[f"{b.source.op_type}imum"](b, x, other)
    places = place_of_extreme(b, x, dim, keepdim) if b.wants(1) else None
    return [_reduced(b, b.source.op_type.title(), x, dim, keepdim), places]


@rule("var std var_mean", "ReduceMean, Sub, ReduceSumSquare, Div")
def variance(
    b: Lowering,
    x: ir.Value,
    dim: Axes = None,
    unbiased: bool = True,
    correction: float | None = None,
    keepdim: bool = False,
) -> Results:
    squares = _reduced(b, "SumSquare", b.op("Sub", x, _reduced(b, "Mean", x, dim, True)), dim, keepdim)
    count = b.op("ReduceProd", b.vector([b.size(x, axis) for axis in axes_of(b, x, dim)]), keepdims=0)
    result = b.op(
        "Div", squares, b.op("Sub", typed(b, count), typed(b, int(unbiased) if correction is None else correction))
    )
    return [
        b.op("Sqrt", result) if b.source.op_type == "std" else result,
        _reduced(b, "Mean", x, dim, keepdim) if b.wants(1) else None,
    ]


@rule("linalg_vector_norm norm", "ReduceL2, or what another order needs")
def length(
    b: Lowering, x: ir.Value, ord: float = 2, dim: Axes = None, keepdim: bool = False, p: float | None = None
) -> ir.Value:
    x, order = typed(b, x), ord if p is None else p
    if order in (1, 2):
        return _reduced(b, f"L{order:.0f}", x, dim, keepdim)
    if math.isinf(order):
        return _reduced(b, "Max" if order > 0 else "Min", b.op("Abs", x), dim, keepdim)
    if not order:
        return _reduced(b, "Sum", b.cast(x, ir.DataType.BOOL), dim, keepdim)
    return b.op(
        "Pow", _reduced(b, "Sum", b.op("Pow", b.op("Abs", x), typed(b, order)), dim, keepdim), typed(b, 1 / order)
    )


@rule("cumsum", "CumSum")
def running_sum(b: Lowering, x: ir.Value, dim: int) -> ir.Value:
    return b.op("CumSum", typed(b, x), dim)


@rule("topk", "TopK")
def best(b: Lowering, x: ir.Value, k: Integer, dim: int = -1, largest: bool = True, sorted: bool = True) -> Results:
    return b.node("TopK", x, vector(b, [k]), outputs=2, axis=dim, largest=int(largest)).outputs


@rule("sort argsort", "TopK")
def sort(b: Lowering, x: ir.Value, dim: int = -1, descending: bool = False, stable: bool = False) -> Results:
    results = b.node("TopK", x, b.vector([b.size(x, dim)]), outputs=2, axis=dim, largest=int(descending)).outputs
    return results[b.source.op_type == "argsort" :]
