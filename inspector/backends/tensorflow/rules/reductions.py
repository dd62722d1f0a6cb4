"""Ops that summarise an axis."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.lowering.context import Lowering

_REDUCERS = {"All": "Min", "Any": "Max", "EuclideanNorm": "L2"}


@rule("All Any EuclideanNorm Max Mean Min Prod Sum", "the matching Reduce op")
def reduce(b: Lowering) -> ir.Value:
    x, axes = b.inputs
    op, is_logical = b.source.op_type, b.source.op_type in ("All", "Any")
    known = b.constants.ints(axes)
    if known == []:
        return b.op("Abs", x) if op == "EuclideanNorm" else x
    result = b.op(
        f"Reduce{_REDUCERS.get(op, op)}",
        b.cast(x, ir.DataType.INT32) if is_logical else x,
        b.as_vector(axes),
        keepdims=b.attr("keep_dims", 0),
        noop_with_empty_axes=1 if known is None else None,
    )
    # Over no elements the minimum is the largest integer and the maximum the smallest, which this reads rightly.
    return b.op("Greater", result, b.like(result, 0)) if is_logical else result


@rule("ArgMax ArgMin", "the same op")
def arg_extreme(b: Lowering) -> ir.Value:
    index = b.op(b.source.op_type, b.inputs[0], axis=b.ints(1, "axis")[0], keepdims=0)
    return b.cast(index, dtype_named(b.attr("output_type", "int64")))


@rule("TopKV2", "TopK")
def top_k(b: Lowering) -> list[ir.Value]:
    values, indices = b.node("TopK", b.inputs[0], b.as_vector(b.inputs[1]), outputs=2, axis=-1).outputs
    return [values, b.cast(indices, dtype_named(b.attr("index_type", "int32")))]


@rule("Cumsum", "CumSum")
def cumulative_sum(b: Lowering) -> ir.Value:
    return b.op("CumSum", *b.inputs, exclusive=b.attr("exclusive", 0), reverse=b.attr("reverse", 0))
