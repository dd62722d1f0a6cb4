"""Activations, sums and products, and norms."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.format import survives_generation
from inspector.backends.nnir.target import limits
from inspector.backends.nnir.target.draft import Draft, shape_of
from inspector.backends.nnir.target.legalise.linear_maps import around
from inspector.backends.nnir.target.ops.registry import require, writes
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of, optional_input, present_inputs
from inspector.passes.legalise.spelling import sizes


@writes("Relu Sigmoid Exp Log Identity")
def _unary(d: Draft, node: ir.Node) -> None:
    d.write("copy" if node.op_type == "Identity" else node.op_type.lower(), [d.read(input_of(node))], node.outputs[0])


@writes("LeakyRelu")
def _leaky_relu(d: Draft, node: ir.Node) -> None:
    slope = attribute(node, "alpha", 0.01)
    require(survives_generation(slope), "would round its slope to six decimals")
    d.write("leaky_relu", [d.read(input_of(node))], node.outputs[0], alpha=slope)


@writes("Add Sub Mul")
def _binary(d: Draft, node: ir.Node) -> None:
    (first, second), result = limits.ordered_operands(d.constants, node), node.outputs[0]
    whole, via = sizes(result), shape_of(result)

    def in_full(value: ir.Value) -> str:
        if (array := d.constants.get(value)) is not None:
            return d.weight(value, np.broadcast_to(array, whole).reshape(via), *whole)
        require(math.prod(sizes(value)) == math.prod(whole), "broadcasts only its second operand, and by channel")
        return d.read(value, via)

    axes, array = limits.spread_axes(second, whole), d.constants.get(second)
    if array is not None and (array.size == 1 or (axes is not None and array.size == via[1] and axes.start == 1)):
        operand = d.weight(second, np.broadcast_to(array.reshape(1, -1), (1, via[1])))
    elif array is not None or axes is None or len(axes) == len(whole):
        operand = in_full(second)
    else:
        via = via if axes == range(1, 2) else tuple(around(whole, axes.start, axes.stop))
        operand = d.read(second, [1, via[1], 1, 1])
    d.write(node.op_type.lower(), [in_full(first), operand], result, via)


@writes("BatchNormalization")
def _batch_norm(d: Draft, node: ir.Node) -> None:
    x, *statistics = present_inputs(node)
    if attribute(node, "training_mode") or any(sizes(each) != sizes(x)[1:2] for each in statistics):
        raise Refused("NNIR's batch_norm uses stored statistics, one for each channel")
    inputs = [d.read(x), *(d.row(each, "statistics") for each in statistics)]
    d.write("batch_norm", inputs, node.outputs[0], epsilon=attribute(node, "epsilon", 1e-5))


@writes("LRN")
def _lrn(d: Draft, node: ir.Node) -> None:
    if attribute(node, "size") % 2 == 0:
        raise Refused("its window is even, and where NNIR centres such a window is not known")
    defaults = {"size": None, "alpha": 1e-4, "beta": 0.75, "bias": 1.0}
    settings = {name: attribute(node, name, default) for name, default in defaults.items()}
    d.write("lrn", [d.read(input_of(node))], node.outputs[0], mode=1, **settings)


@writes("Gemm MatMul")
def _gemm(d: Draft, node: ir.Node) -> None:
    require(limits.is_plain_gemm(d.constants, node), "has no transA, and one constant bias for all rows")
    x, kernel, bias = input_of(node), input_of(node, 1), optional_input(node, 2)
    matrix, is_turned = d.array(kernel, "second operand"), attribute(node, "transB", 0)
    alpha, beta = (attribute(node, name, 1.0) for name in ("alpha", "beta"))
    if math.prod(matrix.shape[:-2]) > 1:
        raise Refused("NNIR's gemm has one matrix of weights, not a batch of them")
    matrix = matrix.reshape(matrix.shape[-2:]) if is_turned else matrix.reshape(sizes(x)[-1], -1).T
    (*batch, depth), outputs = sizes(x), len(matrix)
    rows = math.prod(batch)
    weights = d.weight(kernel, matrix if alpha == 1 else matrix * alpha, is_turned, alpha)
    inputs = [d.read(x, [rows, depth, 1, 1]), weights]
    if bias is not None:
        inputs.append(d.weight(bias, np.broadcast_to(d.array(bias, "bias") * beta, (1, outputs)), beta))
    d.write("gemm", inputs, node.outputs[0], [rows, outputs, 1, 1], transB=1, beta=float(bias is not None))


@writes("Softmax")
def _softmax(d: Draft, node: ir.Node) -> None:
    x, shape, is_old = input_of(node), sizes(input_of(node)), d.constants.opset < 13
    axis = attribute(node, "axis", 1 if is_old else -1) % len(shape)
    end = len(shape) if is_old else axis + 1
    is_one_axis = math.prod(shape[axis + 1 : end]) == 1
    if is_one_axis and (axis == 1 or (axis == 2 and shape_of(x)[3] == 1)):
        d.write("softmax", [d.read(x)], node.outputs[0], axis=axis)
    else:
        via = around(shape, axis, end)
        d.write("softmax", [d.read(x, via)], node.outputs[0], via, axis=1)
