"""What can be told of a loop's counters and sizes without running it."""

from typing import Any

import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, dims, element_type, input_of, is_op, produced_by
from inspector.graph.shape_values import INDEX_TYPES


def uncopied(value: ir.Value) -> ir.Value:
    while node := produced_by(value, "Identity"):
        value = input_of(node)
    return value


def plain_index(value: ir.Value) -> ir.Value:
    """An integer scalar, as it was before the ops that leave it the same number."""
    while (node := value.producer()) is not None:
        keeps_number = is_op(node, "ReduceMax", "ReduceMin") and dims(input_of(node)) == ()
        if is_op(node, "Cast"):
            keeps_number = attribute(node, "to") in INDEX_TYPES and element_type(input_of(node)) in INDEX_TYPES
        if not (keeps_number or is_op(node, "Identity")):
            break
        value = input_of(node)
    return value


def size_in(value: ir.Value, constants: Constants) -> Any:
    """A number, a dimension's symbol, or else the value that holds it. Equal results are equal on every run."""
    value = plain_index(value)
    entries = constants.entries(value)
    return entries[0] if entries and len(entries) == 1 and entries[0] is not None else value


def counts_up(before: ir.Value, after: ir.Value, constants: Constants) -> bool:
    """Whether a carried integer grows by one in each iteration."""
    add = produced_by(uncopied(after), "Add")
    if add is None or element_type(before) not in INDEX_TYPES or dims(before) != ():
        return False
    first, second = (uncopied(input_of(add, index)) for index in (0, 1))
    return any(a is before and constants.scalar(b) == 1 for a, b in ((first, second), (second, first)))


def conjuncts(condition: ir.Value) -> list[ir.Value]:
    """The conditions that must all hold."""
    both = produced_by(uncopied(condition), "And")
    return [uncopied(condition)] if both is None else [*conjuncts(input_of(both)), *conjuncts(input_of(both, 1))]
