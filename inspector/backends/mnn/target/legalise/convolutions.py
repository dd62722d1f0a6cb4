"""Convolutions with weights that MNN's converter cannot take, or with a bias that it would make up."""

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, dims, input_of, optional_input, present_inputs, produced_by, rank
from inspector.graph.onnx_ops import CONVOLUTIONS, names
from inspector.passes.legalise.groups import SPLIT_GROUPS
from inspector.passes.legalise.spelling import settings_of

_FIRST_OPSET_THAT_COUNTS_PARTS = 18
_FUSED_OR_PASSED = names("BatchNormalization Clip Flatten Identity Relu Reshape Squeeze Unsqueeze")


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


def false_bias(scope: Scope, node: ir.Node) -> Flaw | None:
    """The converter takes any constant with as many numbers as channels for a bias, also behind an activation."""
    data, added = input_of(node), scope.constants.get(input_of(node, 1))
    while (above := produced_by(data, *_FUSED_OR_PASSED)) is not None:
        data = input_of(above)
    conv = produced_by(data, *CONVOLUTIONS, "AveragePool")  # which this pass may turn into one
    channels = conv and (dims(conv.outputs[0]) or (None, None))[1]
    if conv is None or added is None or (isinstance(channels, int) and channels != added.size):
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        return builder.op("Sub", input_of(node), np.asarray(-added))

    return Flaw("MNN's converter would take it for the bias of a convolution", "Its negative is subtracted.", rewrite)
