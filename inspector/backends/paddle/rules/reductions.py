"""Reductions, running sums and the search for the largest elements."""

import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import dtype_setting, integers, setting, size_vector
from inspector.errors import Refused
from inspector.graph.nodes import element_type
from inspector.lowering.context import Lowering

_T = ir.DataType


def _reduce(b: Lowering, op: str, x: ir.Value) -> ir.Value:
    axes = None if setting(b, "reduce_all asvector", 0) else integers(b, "Axis dim axis")
    return b.op(op, x, axes=axes or None, keepdims=setting(b, "keep_dim keepdim", 0))


@rule("reduce_mean reduce_max reduce_min reduce_prod mean max min prod", "the Reduce op of that name")
def reduction(b: Lowering) -> ir.Value:
    return _reduce(b, f"Reduce{b.source.op_type.removeprefix('reduce_').title()}", b.inputs[0])


@rule("reduce_sum sum", "ReduceSum; ProgramDesc's sum adds its inputs, and becomes Sum")
def total(b: Lowering) -> ir.Value:
    if b.source.op_type == "sum" and "keepdim" not in b.source.attributes:
        return b.op("Sum", *b.inputs)
    x = b.inputs[0]
    widened = _T.INT64 if element_type(x) in (_T.BOOL, _T.INT32) else None
    return _reduce(b, "ReduceSum", b.cast(x, dtype_setting(b, "out_dtype dtype") or widened))


@rule("reduce_all reduce_any all any", "ReduceMin or ReduceMax of the truth values")
def truth(b: Lowering) -> ir.Value:
    flags = b.cast(b.cast(b.inputs[0], _T.BOOL), _T.INT32)
    return b.cast(_reduce(b, "ReduceMin" if b.source.op_type.endswith("all") else "ReduceMax", flags), _T.BOOL)


@rule("p_norm", "ReduceL1 or ReduceL2")
def p_norm(b: Lowering) -> ir.Value:
    order = b.attr("porder", 2)
    if order not in (1, 2):
        raise Refused(f"its order is {order:g}, and only 1 and 2 are supported")
    return _reduce(b, f"ReduceL{order:g}", b.inputs[0])


@rule("arg_max arg_min argmax argmin", "ArgMax or ArgMin")
def arg_extreme(b: Lowering) -> ir.Value:
    x, op, keeps = b.inputs[0], "ArgMax" if b.source.op_type.endswith("max") else "ArgMin", b.attr("keepdims", 0)
    if b.attr("flatten", 0):
        y = b.op(op, b.op("Reshape", x, [-1]), axis=0, keepdims=0)
        y = b.op("Reshape", y, [1] * b.rank(x)) if keeps else y
    else:
        y = b.op(op, x, axis=setting(b, "Axis axis"), keepdims=keeps)
    return b.cast(y, dtype_setting(b, "dtype"))


@rule("top_k top_k_v2 topk", "TopK")
def top_k(b: Lowering) -> list[ir.Value]:
    settings = {"axis": b.attr("axis", -1), "largest": b.attr("largest", 1)}
    return list(b.node("TopK", b.inputs[0], size_vector(b, "K k"), outputs=2, **settings).outputs)


@rule("cumsum", "CumSum")
def running_sum(b: Lowering) -> ir.Value:
    x = b.op("Reshape", b.inputs[0], [-1]) if b.attr("flatten", 0) else b.inputs[0]
    return b.op(
        "CumSum", x, setting(b, "Axis axis", -1), exclusive=b.attr("exclusive", 0), reverse=b.attr("reverse", 0)
    )
