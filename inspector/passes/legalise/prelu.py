"""PReLU for a runtime that has only ReLU."""

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.nodes import attribute, input_of
from inspector.passes.legalise.spelling import spelling


@spelling("PRelu", "It becomes relu(x) + slope · (x - relu(x)).")
def prelu(b: Builder, node: ir.Node) -> ir.Value:
    """It also takes a LeakyRelu."""
    x = input_of(node)
    slope = input_of(node, 1) if node.op_type == "PRelu" else b.like(x, attribute(node, "alpha", 0.01))
    positive = b.op("Relu", x)
    return b.op("Add", positive, b.op("Mul", b.op("Sub", x, positive), slope))
