"""A TensorList or a TensorArray is lowered to one tensor, with a row for each item.

Sizes of the items that are not known before the first write are 0 until then.
"""

from collections.abc import Sequence
from typing import NamedTuple

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.loops import uncopied
from inspector.graph.nodes import Dim, dims, input_of, produced_by
from inspector.graph.origins import set_origin
from inspector.graph.shapes import set_shape
from inspector.lowering.context import Lowering

WRITES = {"TensorListSetItem": (0, 1, 2), "TensorArrayWriteV3": (3, 1, 2)}
"""Which inputs are the list, the index and the item."""
JOINS = {"TensorListConcat": 0, "TensorListConcatV2": 0, "TensorArrayConcatV3": 1}


class Listed(NamedTuple):
    """What is known of a tensor that stands for a list."""

    is_blank: bool = False
    """Nothing has been written to it. It is then an Expand, whose shape starts with the list's length."""
    is_even: bool = False
    """Its items surely have one shape."""
    is_joined: bool = False
    """Its items are already concatenated, since nothing else is done with them."""


def listed(value: ir.Value) -> Listed | None:
    while "list" not in value.meta and (copy := produced_by(value, "Identity")):
        value = input_of(copy)
    return value.meta.get("list")


def list_input(b: Lowering, index: int) -> ir.Value:
    if listed(b.inputs[index]) is None:
        raise Refused("its list comes from an op that is not lowered")
    return b.inputs[index]


def mark(value: ir.Value, facts: Listed | None) -> ir.Value:
    value.meta["list"] = facts
    return value


def list_result(b: Lowering, value: ir.Value, facts: Listed | None, index: int = 0) -> ir.Value:
    """The source's tensor is only a handle, so the rows are not claimed to hold it."""
    if facts is None:
        return value
    set_origin(b.source.outputs[index], None)
    return mark(value if value.producer() in b.created else b.op("Identity", value), facts)


def item_result(b: Lowering, rows: ir.Value) -> ir.Value:
    """The rows as a plain tensor."""
    return mark(b.op("Identity", rows), None)


def blank(b: Lowering, length: ir.Value, item: ir.Value | Sequence[Dim], dtype: ir.DataType) -> ir.Value:
    sizes = item if isinstance(item, ir.Value) else [max(size, 0) if isinstance(size, int) else 0 for size in item]
    shape = b.op("Concat", b.op("Unsqueeze", b.int64(length), axes=[0]), sizes, axis=0)
    return mark(b.op("Expand", dtype.numpy().type(0), shape), Listed(is_blank=True))


def blank_length(value: ir.Value) -> ir.Value:
    """The length that `blank` was given."""
    for index in (1, 0, 0):
        node = uncopied(value).producer()
        assert node is not None
        value = input_of(node, index)
    return value


def with_room(b: Lowering, rows: ir.Value, length: ir.Value, item: ir.Value) -> ir.Value:
    """At least `length` rows. If the list holds no numbers yet, they take the shape `item`."""
    count, shape = b.op("Size", rows), b.op("Shape", rows)
    rank = b.op("Shape", item)
    start = b.op("Where", b.op("Equal", count, 0), 0, rank)
    either = b.op("Concat", item, b.op("Shape", rows, start=1), axis=0)
    length = b.op("Max", b.op("Gather", shape, [0]), length)
    sizes = b.op("Gather", either, b.op("Add", start, b.op("Range", 0, b.op("Size", item), 1)))
    target = b.op("Concat", length, sizes, axis=0)
    missing = b.op("Sub", b.op("ReduceProd", target), count)
    flat = b.op("Concat", b.op("Reshape", rows, [-1]), b.op("Expand", b.like(rows, 0), missing), axis=0)
    return b.op("Reshape", flat, target, allowzero=1)


def written(b: Lowering, rows: ir.Value, indices: ir.Value, items: ir.Value) -> ir.Value:
    """`indices` is an int64 vector, and `items` has a row for each."""
    before, new, facts = dims(rows), dims(items), listed(rows)
    if before and new and facts and not facts.is_blank:
        pairs = zip(before[1:], new[1:], strict=False)
        if len(before) != len(new) or any(isinstance(x, int) and isinstance(y, int) and 0 != x != y for x, y in pairs):
            raise Refused("the items of its list differ in shape")
    length = b.op("Add", b.op("ReduceMax", b.op("Concat", indices, [-1], axis=0)), 1)
    roomy = with_room(b, rows, length, b.op("Shape", items, start=1))
    set_shape(roomy, None if new is None else [None, *new[1:]])
    return b.op("ScatterND", roomy, b.op("Unsqueeze", indices, axes=[1]), items)
