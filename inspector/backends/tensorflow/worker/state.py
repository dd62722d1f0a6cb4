"""A model that assigns to its own variables, as a stateful layer does, is frozen in the state that it was saved in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tensorflow.python.framework import convert_to_constants

_ASSIGNMENTS = ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")


def frozen_function(concrete: Any) -> Any:
    """As a GraphDef. TensorFlow's public way loads the result, which fails where a constant is assigned to."""
    data = convert_to_constants._FunctionConverterDataInEager(
        concrete, lower_control_flow=False, aggressive_inlining=True
    )
    return without_assignments(convert_to_constants._replace_variables_by_constants(data)[0])


def without_assignments(graph_def: Any) -> Any:
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        for node in (node for node in nodes if node.op in _ASSIGNMENTS):
            node.op = "NoOp"
            node.ClearField("input")
            node.ClearField("attr")
    return graph_def


@contextmanager
def left_unchanged(variables: Sequence[Any]) -> Iterator[None]:
    """So that every sample starts from the same state."""
    saved = [variable.read_value() for variable in variables]
    try:
        yield
    finally:
        for variable, value in zip(variables, saved, strict=True):
            variable.assign(value)
