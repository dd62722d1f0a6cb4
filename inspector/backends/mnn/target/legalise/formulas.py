"""Ops that MNN lacks or misreads, spelled out by their definitions."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import OPEN_SIZE, Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.fused import spelled_out
from inspector.graph.nodes import (
    attribute,
    dims,
    input_of,
    is_op,
    onward_from,
    optional_input,
    present_inputs,
    rank,
    static_size,
)
from inspector.graph.shapes import set_shape
from inspector.passes.legalise.spelling import settings_of

_OPS_OF_A_NORM = 7
_LAST_OPSET_THAT_FLATTENS = 12


def softmax(scope: Scope, node: ir.Node) -> Flaw | None:
    axis = attribute(node, "axis", 1)
    if scope.opset > _LAST_OPSET_THAT_FLATTENS or axis in (-1, (rank(input_of(node)) or 0) - 1):
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        flat = builder.op("Flatten", input_of(node), axis=axis)
        set_shape(flat, dims(flat) or [None, None])  # or the new node would seem to have the same flaw
        rows = builder.op(node.op_type, flat, axis=1)
        return builder.op("Reshape", rows, builder.op("Shape", input_of(node)))

    return Flaw(f"MNN does not flatten the input of an old {node.op_type}", "It is flattened first.", rewrite)


def gemm(scope: Scope, node: ir.Node) -> Flaw | None:
    alpha, beta, is_turned = attribute(node, "alpha", 1.0), attribute(node, "beta", 1.0), attribute(node, "transA", 0)
    bias = optional_input(node, 2)
    is_row = bias is None or (scope.constants.is_constant(bias) and (dims(bias) or ())[:-1] in ((), (1,)))
    if alpha == beta == 1 and not is_turned and is_row:
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        def scaled(value: ir.Value | None, factor: float) -> ir.Value | np.ndarray | None:
            if value is None or factor == 1:
                return value
            array, scale = builder.constants.get(value), builder.like(value, factor)
            return builder.op("Mul", value, scale) if array is None else array * scale

        rows = builder.transpose(input_of(node), (1, 0) if is_turned else (0, 1))
        matrix, added = scaled(input_of(node, 1), alpha), scaled(optional_input(node, 2), beta)
        own = added if is_row else builder.like(rows, [0])  # before opset 11 it must have one
        product = builder.op("Gemm", rows, matrix, own, transB=attribute(node, "transB", 0))
        return product if is_row else builder.op("Add", product, added)

    if not is_row:
        return Flaw("MNN takes a Gemm's bias for one constant row", "It is added afterwards.", rewrite)
    return Flaw("MNN does not honour all of alpha, beta and transA", "They move into the operands.", rewrite)


def backward_slice(scope: Scope, node: ir.Node) -> Flaw | None:
    steps = scope.constants.ints(optional_input(node, 4))
    if not steps or min(steps) > 0:
        return None
    reason, shape = "MNN misreads a Slice that runs backwards", dims(input_of(node))
    starts, ends, axes = (scope.constants.ints(optional_input(node, index)) for index in (1, 2, 3))
    axes = list(range(len(steps))) if optional_input(node, 3) is None else axes
    if starts is None or ends is None or axes is None:
        return Flaw(f"{reason}, and its bounds are computed")
    if shape is None or static_size(shape[axis] for axis in axes) is None:
        return Flaw(f"{reason}, {OPEN_SIZE}")

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        result = input_of(node)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
            size = int(shape[axis])
            result = builder.op("Gather", result, range(size)[max(start, -size) : end : step], axis=axis % len(shape))
        return result

    return Flaw(reason, "It becomes a Gather.", rewrite)


def lone_concat(scope: Scope, node: ir.Node) -> Flaw | None:
    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        return builder.op("Identity", input_of(node))

    is_lost = len(node.inputs) == 1 and node.outputs[0].is_graph_output()
    return Flaw("MNN's converter loses an output that joins one tensor", "It is copied.", rewrite) if is_lost else None


def fused(scope: Scope, node: ir.Node) -> Flaw | None:
    if node.op_type == "Gelu":
        is_exact = attribute(node, "approximate", "none") == "none"
        return Flaw("MNN approximates Gelu", "It is spelled out with Erf.", spelled_out) if is_exact else None
    is_known = node.op_type in ("HardSwish", "InstanceNormalization", "LayerNormalization")
    return None if is_known else Flaw(f"MNN's converter has no {node.op_type}", "It is spelled out.", spelled_out)


def spelled_norm(scope: Scope, node: ir.Node) -> Flaw | None:
    """At the mean that is its variance."""
    added = [each for each in node.successors() if is_op(each, "Add")]
    root = next((each for add in added for each in add.successors() if is_op(each, "Sqrt", "Pow")), None)
    if root is None:
        return None
    shape, axes = dims(input_of(node)) or (), scope.constants.argument(node, "axes")
    later = filter(None, (each.producer() for each in itertools.islice(onward_from(root.outputs[0]), _OPS_OF_A_NORM)))
    read = (each for op in later if is_op(op, "Mul", "Add", "Sub") for each in present_inputs(op))
    if (
        shape
        and axes in ([-1], [len(shape) - 1])
        and all(dims(x) == shape[-1:] for x in read if scope.constants.is_constant(x))
    ):
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        variance = builder.op("ReduceMean", *node.inputs, **settings_of(node))
        return builder.op("Max", variance, variance)

    reason = "MNN's converter would take this for a norm over the last axis, with a weight for each feature"
    return Flaw(reason, "The variance is copied, which keeps the ops apart.", rewrite)


def prelu(scope: Scope, node: ir.Node) -> Flaw | None:
    slope, count = scope.constants.get(input_of(node, 1)), rank(input_of(node))
    if slope is not None and (slope.size == 1 or _is_by_channel(slope.shape, count)):
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        x = input_of(node)
        below = builder.op("Mul", builder.op("Relu", builder.op("Neg", x)), input_of(node, 1))
        return builder.op("Sub", builder.op("Relu", x), below)

    return Flaw("MNN's PRelu has one constant slope for each channel", "It is spelled out.", rewrite)


def _is_by_channel(shape: tuple[int, ...], count: int | None) -> bool:
    return (
        count is not None
        and count > 1
        and (1,) * (count - len(shape)) + shape == (1, math.prod(shape), *[1] * (count - 2))
    )


def batch_norm(scope: Scope, node: ir.Node) -> Flaw | None:
    reason, count = "MNN's converter crashes on a batch norm with computed statistics", rank(input_of(node))
    if all(map(scope.constants.is_constant, present_inputs(node)[1:])):
        return None
    if count is None or attribute(node, "training_mode") or len(node.outputs) > 1:
        return Flaw(reason)

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        x, *vectors = present_inputs(node)
        gamma, beta, mean, variance = (builder.op("Reshape", each, [-1] + [1] * (count - 2)) for each in vectors)
        spread = builder.op("Sqrt", builder.op("Add", variance, builder.like(x, attribute(node, "epsilon", 1e-5))))
        return builder.op("Add", builder.op("Mul", builder.op("Sub", x, mean), builder.op("Div", gamma, spread)), beta)

    return Flaw(reason, "It is spelled out.", rewrite)
