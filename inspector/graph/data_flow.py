"""Which tensors depend on the data, and which on chance."""

import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.functions import nodes_run_by
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import dependencies, is_op, numpy_type, optional_input


def data_dependent(model: ir.Model) -> set[ir.Value]:
    """The tensors that are neither constants nor shape arithmetic."""
    varying = set(model.graph.inputs)
    for node in model.graph:
        reads_data = Kind.MEASURE not in kind_of(node) and not varying.isdisjoint(dependencies(node))
        if reads_data or is_random(node, model):
            varying.update(node.outputs)
    return varying


def is_random(node: ir.Node, model: ir.Model) -> bool:
    if is_op(node, "Dropout") and (mode := optional_input(node, 2)) is not None:
        constants = Constants(model.opset_imports[""])
        return constants.scalar(mode) is not False and constants.scalar(optional_input(node, 1)) != 0
    return Kind.RANDOM in kind_of(node)


def draw_differently(one: ir.Node, other: ir.Node) -> bool:
    return Kind.UNIFORM | Kind.NORMAL in kind_of(one) | kind_of(other)


def holds_randomness(node: ir.Node, model: ir.Model) -> bool:
    """In its bodies, or in the functions that it calls, too."""
    return any(is_random(each, model) for each in nodes_run_by(model, node))


def is_plain(value: ir.Value) -> bool:
    """Whether a runtime can hand it to NumPy. An unknown type probably can."""
    dtype = numpy_type(value)
    return value.type is None or (dtype is not None and dtype.isbuiltin == 1)
