"""Ops that find a value's place among others."""

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import overload, rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.errors import Refused
from inspector.graph.nodes import element_type, is_float
from inspector.lowering.context import INT64_MAX, Lowering

_T = ir.DataType


def _count(b: Lowering, truths: ir.Value, dtype: ir.DataType) -> ir.Value:
    return b.op("ReduceSum", b.cast(truths, dtype), axes=[-1], keepdims=0)


@rule("Bucketize", "Less with each boundary, ReduceSum")
def bucketize(b: Lowering) -> ir.Value:
    x = b.inputs[0] if is_float(b.inputs[0]) else b.cast(b.inputs[0], _T.FLOAT)  # as TensorFlow compares them
    boundaries = b.like(x, np.array(b.attr("boundaries"), np.float32))
    # NaN is below no boundary, so it falls in the last bucket.
    return _count(b, b.op("Not", b.op("Less", b.op("Unsqueeze", x, axes=[-1]), boundaries)), _T.INT32)


@rule("LowerBound UpperBound", "Less with each entry, ReduceSum")
def search_sorted(b: Lowering) -> ir.Value:
    entries, x = b.op("Unsqueeze", b.inputs[0], axes=[1]), b.op("Unsqueeze", b.inputs[1], axes=[2])
    before = b.op("Less", entries, x) if b.source.op_type == "LowerBound" else b.op("Not", b.op("Less", x, entries))
    return _count(b, before, dtype_named(b.attr("out_type", "int32")))


@rule("Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", "Unique")
def unique(b: Lowering) -> list[ir.Value]:
    x, dtype = b.inputs[0], element_type(b.inputs[0])
    axis = next(iter(b.ints(1, "axis")), None) if len(b.inputs) > 1 else None
    if dtype is None:
        raise Refused(f"the dtype of {x.name} is unknown")
    # ONNX Runtime has it for few dtypes.
    wide = dtype if dtype in (_T.STRING, _T.DOUBLE) else _T.FLOAT if is_float(x) else _T.INT64
    values, _, places, counts = b.node("Unique", b.cast(x, wide), outputs=4, sorted=0, axis=axis).outputs
    index_type = dtype_named(b.attr("out_idx", "int32"))
    return [b.cast(values, dtype), b.cast(places, index_type), b.cast(counts, index_type)][: len(b.source.outputs)]


@overload("Equal NotEqual", [_T.STRING])
def compare_strings(b: Lowering) -> ir.Value:
    """Equal takes strings only from opset 19, so Unique numbers them first."""
    flat = [b.op("Reshape", each, [-1]) for each in b.inputs]
    numbers = b.node("Unique", b.op("Concat", *flat, axis=0), outputs=3).outputs[2]
    middle = b.op("Shape", flat[0])
    sides = b.op("Slice", numbers, [0], middle), b.op("Slice", numbers, middle, [INT64_MAX])
    x, y = (b.op("Reshape", side, b.op("Shape", x), allowzero=1) for side, x in zip(sides, b.inputs, strict=True))
    return b.op("Equal", x, y) if b.source.op_type == "Equal" else b.op("Not", b.op("Equal", x, y))
