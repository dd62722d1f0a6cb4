"""TensorList and TensorArray ops. A TensorArray's items travel with its flow, and its handle is not needed."""

import json

import onnx_ir as ir

from inspector.backends.tensorflow.lists import (
    JOINS,
    WRITES,
    Listed,
    blank,
    item_result,
    list_input,
    list_result,
    listed,
    with_room,
    written,
)
from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.types import dtype_named
from inspector.errors import Refused
from inspector.graph.nodes import dims, rank
from inspector.graph.shapes import set_shape
from inspector.lowering.context import Lowering

_ANY_RANK = (0,)


def _is_array(b: Lowering) -> bool:
    return b.source.op_type.startswith("TensorArray")


def _rows(b: Lowering, shape_index: int) -> ir.Value:
    """The list that is read. An item that was never written is zeros of the shape that the reader gives."""
    rows = list_input(b, -1 if _is_array(b) else 0)
    given = None if _is_array(b) else b.constants.get(b.inputs[shape_index])
    if given is None or given.ndim != 1 or (given < 0).any():
        return rows
    sizes, known = [int(size) for size in given], dims(rows)
    if known is None or list(known[1:]) != sizes:
        rows = with_room(b, rows, b.vector([0]), b.vector(sizes))
        set_shape(rows, [known[0] if known else None, *sizes])
    return rows


@rule("TensorListReserve EmptyTensorList", "Expand: a list is a tensor with a row for each item")
def reserve(b: Lowering) -> ir.Value:
    shape, length = b.inputs
    if b.source.op_type == "EmptyTensorList":
        length = b.weight(b.like(length, 0), f"{b.source.name}/length")
    known = b.constants.ints(shape)
    item = _ANY_RANK if b.rank(shape) == 0 else b.op("Max", b.int64(shape), 0) if known is None else known
    return list_result(b, blank(b, length, item, dtype_named(b.attr("element_dtype"))), Listed(is_blank=True))


@rule("TensorArrayV3", "Expand: a list is a tensor with a row for each item")
def array(b: Lowering) -> list[ir.Value]:
    shape = b.attr("element_shape", "unknown")
    rows = blank(b, b.inputs[0], _ANY_RANK if shape == "unknown" else json.loads(shape), dtype_named(b.attr("dtype")))
    return [list_result(b, b.inputs[0], Listed()), list_result(b, rows, Listed(is_blank=True), 1)]


@rule("TensorListFromTensor", "Identity")
def from_tensor(b: Lowering) -> ir.Value:
    return list_result(b, b.inputs[0], Listed(is_even=True))


@rule("TensorListStack", "Identity")
def stack(b: Lowering) -> ir.Value:
    return item_result(b, _rows(b, 1))


@rule("TensorListGetItem TensorListGather TensorArrayReadV3 TensorArrayGatherV3", "Gather")
def read(b: Lowering) -> ir.Value:
    return b.op("Gather", _rows(b, 2), b.inputs[1], axis=0)


@rule("TensorListLength TensorArraySizeV3", "Shape, Gather")
def length(b: Lowering) -> ir.Value:
    return b.cast(b.op("Gather", b.op("Shape", list_input(b, -1)), 0), ir.DataType.INT32)


@rule(" ".join(WRITES), "a scan output of the Loop, or else ScatterND")
def write(b: Lowering) -> ir.Value:
    rows, index, item = WRITES[b.source.op_type]
    items = b.op("Unsqueeze", b.inputs[item], axes=[0])
    return list_result(b, written(b, list_input(b, rows), b.as_vector(b.inputs[index]), items), Listed())


@rule("TensorListScatterIntoExistingList TensorArrayScatterV3", "ScatterND")
def scatter(b: Lowering) -> ir.Value:
    rows, indices, items = (3, 1, 2) if _is_array(b) else (0, 2, 1)
    result = written(b, list_input(b, rows), b.int64(b.inputs[indices]), b.inputs[items])
    return list_result(b, result, Listed(is_even=listed(b.inputs[rows]) == Listed(is_blank=True)))


@rule("TensorListScatter TensorListScatterV2", "Expand, ScatterND")
def scatter_anew(b: Lowering) -> ir.Value:
    items, indices = b.inputs[0], b.int64(b.inputs[1])
    count = b.op("Max", b.int64(b.inputs[3]), 0) if len(b.inputs) > 3 else b.op("Identity", 0)
    rows = blank(b, count, _ANY_RANK, dtype_named(b.attr("element_dtype")))
    return list_result(b, written(b, rows, indices, items), Listed(is_even=True))


@rule("TensorListPushBack", "ScatterND")
def push(b: Lowering) -> ir.Value:
    rows, items = list_input(b, 0), b.op("Unsqueeze", b.inputs[1], axes=[0])
    return list_result(b, written(b, rows, b.op("Shape", rows, end=1), items), Listed())


@rule("TensorListPopBack", "Slice, Gather")
def pop(b: Lowering) -> list[ir.Value]:
    rows = _rows(b, 1)
    last = b.op("Gather", rows, -1, axis=0)
    return [list_result(b, b.op("Slice", rows, [0], [-1], [0]), Listed()), last]


@rule(" ".join(JOINS), "Concat inside the Loop, or else Reshape")
def join(b: Lowering) -> ir.Value:
    rows = list_input(b, JOINS[b.source.op_type])
    facts, shape = listed(rows) or Listed(), dims(rows)
    if facts.is_joined:
        return item_result(b, rows)
    if shape is None or len(shape) < 2 or not (facts.is_even or (isinstance(shape[1], int) and shape[1])):
        raise Refused("its items may differ in length, and are not written one in each iteration of a loop")
    count = b.op("ReduceProd", b.op("Shape", rows, end=2))
    joined = b.op("Reshape", rows, b.op("Concat", count, b.op("Shape", rows, start=2), axis=0), allowzero=1)
    if rank(joined) is None:
        set_shape(joined, [None, *shape[2:]])
    return joined
