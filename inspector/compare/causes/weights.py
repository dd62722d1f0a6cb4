"""The weights that a node of another tool's conversion should have, taken from our own conversion of the source."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx_ir as ir

from inspector.graph.editor import Scope
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import attribute, dims, input_of, name_of, optional_input
from inspector.graph.origins import Origin, origin_of


def expected_weight(
    stages: Iterable[ir.Model], origins: Mapping[str, Origin], node: ir.Node, index: int
) -> np.ndarray | None:
    """`origins` are those of the conversion's tensors."""
    for model in stages:
        for ours in (each for each in model.graph if _does_the_same(each, node, origins)):
            value = optional_input(ours, index)
            if value is not None and dims(value) == dims(input_of(node, index)):
                return Scope(model).constants.get(value)
    return None


def _does_the_same(ours: ir.Node, theirs: ir.Node, origins: Mapping[str, Origin]) -> bool:
    def hold_the_same(our_value: ir.Value, their_value: ir.Value) -> bool:
        one, other = origin_of(our_value), origins.get(name_of(their_value))
        return one is not None and other is not None and (one.tensor, one.axes) == (other.tensor, other.axes)

    if (ours.domain, ours.op_type) != ("", theirs.op_type) or not hold_the_same(ours.outputs[0], theirs.outputs[0]):
        return False
    if Kind.PRODUCT not in kind_of(theirs):
        return True
    # The rows of dense weights follow the order of their input, which a flatten may have changed.
    has_same_input = hold_the_same(input_of(ours), input_of(theirs))
    return has_same_input and attribute(ours, "transB", 0) == attribute(theirs, "transB", 0)
