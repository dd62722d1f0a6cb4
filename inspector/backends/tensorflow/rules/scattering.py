"""Ops that add into, or write to, the places that indices name: scatters, segment reductions and counts."""

import re

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.errors import Refused
from inspector.graph.nodes import element_type, is_float, numpy_type
from inspector.lowering.context import Lowering, Size

_REDUCTIONS = {"Max": "max", "Min": "min", "Prod": "mul"}


def _scatter(b: Lowering, table: ir.Value, rows: ir.Value, updates: ir.Value, reduction: str) -> ir.Value:
    """`table[rows[i]] += updates[i]`, or another reduction.

    ONNX Runtime's ScatterND shares the rows among threads, which then race where a row comes twice.
    """
    dtype = element_type(table)
    if dtype == ir.DataType.BOOL:
        raise Refused("ONNX does not reduce bool in a scatter")
    if dtype == ir.DataType.FLOAT16:  # nor does ONNX Runtime float16
        table, updates = b.cast(table, ir.DataType.FLOAT), b.cast(updates, ir.DataType.FLOAT)
    if trailing := list(range(1, b.rank(updates))):
        rows = b.op("Expand", b.op("Unsqueeze", rows, axes=trailing), b.op("Shape", updates))
    return b.cast(b.op("ScatterElements", table, rows, updates, axis=0, reduction=reduction), dtype)


def _sizes(b: Lowering, x: ir.Value, start: int = 0) -> list[Size]:
    return [b.size(x, axis) for axis in range(start, b.rank(x))]


def _merged(b: Lowering, x: ir.Value, count: int) -> ir.Value:
    """With its first `count` axes as one."""
    return x if count == 1 else b.op("Reshape", x, b.vector([-1, *_sizes(b, x, count)]))


def _scatter_nd(b: Lowering, x: ir.Value, indices: ir.Value, updates: ir.Value, reduction: str) -> ir.Value:
    indices = b.op("Unsqueeze", indices, axes=[1]) if b.rank(indices) == 1 else indices
    # Whatever the last size of the indices is declared to be, the ranks tell it.
    depth = b.rank(x) - b.rank(updates) + b.rank(indices) - 1
    indices, updates = (_merged(b, each, b.rank(indices) - 1) for each in (b.int64(indices), updates))
    rows = b.op("Gather", indices, 0, axis=1)
    for axis in range(1, depth):
        rows = b.op("Add", b.op("Mul", rows, b.size(x, axis)), b.op("Gather", indices, axis, axis=1))
    result = _scatter(b, _merged(b, x, depth), rows, updates, reduction)
    return result if depth == 1 else b.op("Reshape", result, b.op("Shape", x), allowzero=1)


@rule("TensorScatterUpdate", "ScatterND")
def scatter_update(b: Lowering) -> ir.Value:
    x, indices, updates = b.inputs
    indices = b.op("Unsqueeze", indices, axes=[1]) if b.rank(indices) == 1 else indices
    return b.op("ScatterND", x, b.int64(indices), updates)


@rule("TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub", "ScatterElements with a reduction")
def scatter_reduce(b: Lowering) -> ir.Value:
    (x, indices, updates), how = b.inputs, b.source.op_type.removeprefix("TensorScatter")
    return _scatter_nd(b, x, indices, b.op("Neg", updates) if how == "Sub" else updates, _REDUCTIONS.get(how, "add"))


@rule("ScatterNd", "ScatterElements into zeros")
def scatter_into_zeros(b: Lowering) -> ir.Value:
    indices, updates, shape = b.inputs
    if element_type(updates) == ir.DataType.BOOL:
        updates = b.cast(updates, ir.DataType.INT32)
    zeros = b.op("Expand", b.like(updates, 0), b.int64(shape))
    return b.cast(_scatter_nd(b, zeros, indices, updates, "add"), element_type(b.inputs[1]))


def _by_segment(b: Lowering, data: ir.Value, ids: ir.Value, count: ir.Value, how: str) -> ir.Value:
    """A row whose id is out of range goes to a spare segment, which is then cut off."""
    dtype = numpy_type(data) or np.dtype(np.float32)
    limits = np.finfo(dtype) if is_float(data) else np.iinfo(dtype)
    start = {"Max": limits.min, "Min": limits.max, "Prod": 1}.get(how, 0)
    table = b.op("Expand", b.like(data, start), b.vector([b.op("Add", count, 1), *_sizes(b, data, 1)]))
    rows = b.op("Where", b.op("Less", ids, 0), count, b.op("Min", ids, count))
    return b.op("Slice", _scatter(b, table, rows, data, _REDUCTIONS.get(how, "add")), [0], count, [0])


def _ones(b: Lowering, like: ir.Value, ids: ir.Value) -> ir.Value:
    return b.op("Expand", b.like(like, 1), b.op("Shape", ids))


def _segments(b: Lowering, data: ir.Value, ids: ir.Value, given: ir.Value | None) -> ir.Value:
    how = re.findall("Max|Mean|Min|Prod|SqrtN|Sum", b.source.op_type)[0]
    data, ids = (_merged(b, each, b.rank(ids)) for each in (data, b.int64(ids)))
    if given is None:  # the ids are sorted, and may be none
        count = b.op("Add", b.op("Gather", b.op("Concat", [-1], ids, axis=0), [-1]), 1)
    else:
        count = b.as_vector(given)
    result = _by_segment(b, data, ids, count, how)
    if how in ("Sum", "Prod") or (how in ("Max", "Min") and given is not None):
        return result
    members = _by_segment(b, _ones(b, data, ids), ids, count, "Sum")
    if trailing := list(range(1, b.rank(data))):
        members = b.op("Unsqueeze", members, axes=trailing)
    if how in ("Max", "Min"):
        return b.op("Where", b.op("Equal", members, b.like(data, 0)), b.like(data, 0), result)
    members = b.op("Max", members, b.like(data, 1))
    return b.op("Div", result, b.op("Sqrt", members) if how == "SqrtN" else members)


@rule(
    "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum "
    "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
    "ScatterElements with a reduction",
)
def segment_reduction(b: Lowering) -> ir.Value:
    data, ids, *count = b.inputs
    return _segments(b, data, ids, next(iter(count), None))


@rule(
    "SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments "
    "SparseSegmentSum SparseSegmentSumWithNumSegments",
    "Gather, ScatterElements with a reduction",
)
def sparse_segment_reduction(b: Lowering) -> ir.Value:
    data, indices, ids, *count = b.inputs
    return _segments(b, b.op("Gather", data, b.int64(indices)), ids, next(iter(count), None))


@rule("Bincount DenseBincount", "ScatterElements with a reduction")
def count_values(b: Lowering) -> ir.Value:
    values, size, weights = b.int64(b.inputs[0]), b.as_vector(b.inputs[1]), b.inputs[2]
    is_by_row = b.source.op_type == "DenseBincount" and b.rank(values) == 2
    count, ids = size, values
    if is_by_row:
        count = b.op("Mul", size, b.size(values, 0))
        starts = b.op("Mul", b.op("Unsqueeze", b.count_to(b.size(values, 0)), axes=[1]), size)
        ids = b.op("Where", b.op("Less", values, size), b.op("Add", values, starts), count)
    ids = b.op("Reshape", ids, [-1])
    amounts, is_binary = _ones(b, weights, ids), b.attr("binary_output", 0)
    if 0 not in b.shape(weights) and not is_binary:  # weights that turn out to be empty count as ones
        both = b.op("Concat", b.op("Reshape", weights, [-1]), amounts, axis=0)
        amounts = b.op("Slice", both, [0], b.op("Shape", ids))
    counts = _by_segment(b, amounts, ids, count, "Sum")
    counts = b.op("Min", counts, b.like(counts, 1)) if is_binary else counts
    return b.op("Reshape", counts, b.vector([b.size(values, 0), size]), allowzero=1) if is_by_row else counts
