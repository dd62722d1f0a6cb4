"""The convolutions that MNN's converter cannot take whole: those with computed weights."""

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, input_of, optional_input, present_inputs, rank
from inspector.passes.legalise.groups import SPLIT_GROUPS
from inspector.passes.legalise.spelling import settings_of

_FIRST_OPSET_THAT_COUNTS_PARTS = 18


def computed_bias(scope: Scope, node: ir.Node) -> Flaw | None:
    bias, count = optional_input(node, 2), rank(input_of(node, 1))
    if bias is None or count is None or scope.constants.is_constant(bias):
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        result = builder.op(node.op_type, *node.inputs[:2], **settings_of(node))
        return builder.op("Add", result, builder.op("Reshape", input_of(node, 2), [-1] + [1] * (count - 2)))

    return Flaw("MNN's converter needs a constant bias", "It is added afterwards.", rewrite)


def groups(scope: Scope, node: ir.Node) -> Flaw | None:
    count = attribute(node, "group", 1)
    if count == 1 or scope.constants.is_constant(input_of(node, 1)):
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        def parts(value: ir.Value, axis: int) -> list[ir.Value | np.ndarray]:
            if (array := builder.constants.get(value)) is not None:
                return list(np.split(array, count, axis))
            evenly = {"num_outputs": count} if scope.opset >= _FIRST_OPSET_THAT_COUNTS_PARTS else {}
            return list(builder.node("Split", value, axis=axis, outputs=count, **evenly).outputs)

        operands = (parts(value, int(index == 0)) for index, value in enumerate(present_inputs(node)))
        settings = settings_of(node, without=["group"])
        results = [builder.op(node.op_type, *each, **settings) for each in zip(*operands, strict=True)]
        return builder.op("Concat", *results, axis=1)

    return Flaw("MNN mixes up the groups of a computed filter", SPLIT_GROUPS, rewrite)
