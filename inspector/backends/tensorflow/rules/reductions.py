"""Ops that summarise an axis."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.errors import Refused
from inspector.graph.nodes import element_type, is_float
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


@rule("Cumprod", "Mul with ever further shifted copies; on a dynamic axis, CumSum of logarithms in float64")
def cumulative_product(b: Lowering) -> ir.Value:
    x, axis = b.inputs[0], b.ints(1, "axis")[0] % b.rank(b.inputs[0])
    length, is_exclusive, is_reverse = b.shape(x)[axis], b.attr("exclusive", 0), b.attr("reverse", 0)
    if not isinstance(length, int):
        return _product_by_logarithms(b, x, axis=b.inputs[1], exclusive=is_exclusive, reverse=is_reverse)

    def shifted(value: ir.Value, by: int) -> ir.Value:
        pads, start = ([0, by], by) if is_reverse else ([by, 0], 0)
        return b.op("Slice", b.op("Pad", value, pads, b.like(x, 1), [axis]), [start], [start + length], [axis])

    x = shifted(x, 1) if is_exclusive else x
    for step in range(max(length - 1, 0).bit_length()):
        x = b.op("Mul", x, shifted(x, 2**step))
    return x


def _product_by_logarithms(b: Lowering, x: ir.Value, **settings: ir.Value | int) -> ir.Value:
    if element_type(x) in (ir.DataType.INT64, ir.DataType.UINT64):
        raise Refused("a running product of 64-bit integers needs an axis of fixed length; give it with --input")
    wide = b.cast(x, ir.DataType.DOUBLE)
    zero, one, two = (b.like(wide, each) for each in range(3))
    size = b.op("Exp", b.op("CumSum", b.op("Log", b.op("Abs", wide)), **settings))
    negatives = b.op("CumSum", b.cast(b.op("Less", wide, zero), ir.DataType.DOUBLE), **settings)
    product = b.op("Mul", size, b.op("Sub", one, b.op("Mul", b.op("Mod", negatives, two, fmod=1), two)))
    return b.cast(product if is_float(x) else b.op("Round", product), element_type(x))
