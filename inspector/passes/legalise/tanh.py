"""Tanh for a runtime that has only the sigmoid."""

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.nodes import input_of
from inspector.passes.legalise.spelling import spelling


@spelling("Tanh", "It becomes 2 · sigmoid(2x) - 1.")
def tanh(b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    half = b.op("Sigmoid", b.op("Add", x, x))
    return b.op("Sub", b.op("Add", half, half), b.like(x, 1))
