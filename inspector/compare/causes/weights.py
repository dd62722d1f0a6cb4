"""The weights that a node of another tool's conversion should have, taken from our own conversion of the source."""

from collections.abc import Iterable

import numpy as np
import onnx_ir as ir

from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, dims, input_of, optional_input
from inspector.graph.origins import origin_of


def weight_of_twin(stages: Iterable[ir.Model], node: ir.Node, index: int) -> np.ndarray | None:
    for model in stages:
        for ours in (each for each in model.graph if _does_the_same(each, node)):
            value = optional_input(ours, index)
            if value is not None and dims(value) == dims(input_of(node, index)):
                return Scope(model).constants.get(value)
    return None


def _does_the_same(ours: ir.Node, theirs: ir.Node) -> bool:
    origin = origin_of(theirs.outputs[0])
    if origin is None or (ours.domain, ours.op_type, origin_of(ours.outputs[0])) != ("", theirs.op_type, origin):
        return False
    if theirs.op_type not in ("Gemm", "MatMul"):
        return True
    # The rows of dense weights follow the order of their input, which a flatten may have changed.
    has_same_input = origin_of(input_of(ours)) == origin_of(input_of(theirs)) is not None
    return has_same_input and attribute(ours, "transB", 0) == attribute(theirs, "transB", 0)
