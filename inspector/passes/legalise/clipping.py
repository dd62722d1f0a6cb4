"""Relu6, and the other ops that are made of straight pieces, by ReLU."""

import functools

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.nodes import attribute, input_of, present_inputs
from inspector.passes.legalise.spelling import spelling

_LARGEST = float(np.finfo(np.float32).max)


def _clipped(b: Builder, x: ir.Value, low: float, high: float) -> ir.Value:
    """Values between the bounds only have zeros added, so they pass unrounded however small they are."""
    if low == 0:
        x = b.op("Relu", x)
    elif low > -_LARGEST:
        x = b.op("Add", x, b.op("Relu", b.op("Sub", b.like(x, low), x)))
    return b.op("Sub", x, b.op("Relu", b.op("Sub", x, b.like(x, high)))) if high < _LARGEST else x


@spelling("Clip", "ReLUs find what lies beyond its bounds, and that is taken off.")
def clip(b: Builder, node: ir.Node) -> ir.Value:
    low, high = b.constants.clip_bounds(node)
    if low is None or high is None:
        raise Refused("its bounds are computed at run time")
    return _clipped(b, input_of(node), low, high)


def ramp(b: Builder, node: ir.Node) -> ir.Value:
    """The line that a HardSigmoid clips to [0, 1]."""
    x = input_of(node)
    slope = b.like(x, attribute(node, "alpha", 0.2))
    return b.op("Add", b.op("Mul", x, slope), b.like(x, attribute(node, "beta", 0.5)))


@spelling("HardSigmoid", "Its ramp becomes a product, a sum and two ReLUs.")
def hard_sigmoid(b: Builder, node: ir.Node) -> ir.Value:
    return _clipped(b, ramp(b, node), 0, 1)


@spelling("Max Min", "max(a, b) becomes a + relu(b - a), and min(a, b) becomes a - relu(a - b).")
def extreme(b: Builder, node: ir.Node) -> ir.Value:
    def pair(first: ir.Value, second: ir.Value) -> ir.Value:
        if node.op_type == "Max":
            return b.op("Add", first, b.op("Relu", b.op("Sub", second, first)))
        return b.op("Sub", first, b.op("Relu", b.op("Sub", first, second)))

    # A constant goes last: it may be a huge bound, which would swallow what is added to it.
    return functools.reduce(pair, sorted(present_inputs(node), key=b.constants.is_constant))


@spelling("Abs", "It becomes relu(x) + relu(-x).")
def absolute(b: Builder, node: ir.Node) -> ir.Value:
    return b.op("Add", b.op("Relu", input_of(node)), b.op("Relu", b.op("Neg", input_of(node))))
