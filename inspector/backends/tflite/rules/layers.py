"""Convolutions, pools and dense layers."""

from collections.abc import Iterable

import onnx_ir as ir

from inspector.backends.tensorflow.rules.quantisers import reordered_kernel
from inspector.backends.tflite.rules.borrowed import borrow
from inspector.backends.tflite.rules.dialect import rule
from inspector.errors import Refused
from inspector.graph.onnx_ops import CONVOLUTIONS
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Results


def _per_axis(b: Lowering, pattern: str, axes: Iterable[str] = "hw") -> list[int]:
    return [1, *(b.attr(pattern.format(axis), 1) for axis in axes), 1]


def _convolution(b: Lowering, op: str, inputs: list[ir.Value], bias: list[ir.Value], axes: str = "hw") -> Results:
    """The bias goes into the node, as runtimes expect of a quantised layer."""
    window = {"strides": _per_axis(b, "stride_{}", axes), "dilations": _per_axis(b, "dilation_{}_factor", axes)}
    result = borrow(op, b, inputs, **window)
    for value in bias:
        b.editor.set_input(next(node for node in b.created if node.op_type in CONVOLUTIONS), 2, value)
    return result


@rule("CONV_2D DEPTHWISE_CONV_2D", "Conv")
def convolution(b: Lowering) -> Results:
    x, kernel, *bias = b.inputs
    if not isinstance(b.shape(x)[-1], int):
        raise Refused("the number of its channels is unknown")
    perm = (1, 2, 3, 0) if b.source.op_type == "CONV_2D" else (1, 2, 0, 3)
    return _convolution(b, "Conv2D", [x, reordered_kernel(b, kernel, perm)], bias)


@rule("CONV_3D", "Conv")
def volume_convolution(b: Lowering) -> Results:
    return _convolution(b, "Conv3D", b.inputs[:2], b.inputs[2:], "dhw")


@rule("TRANSPOSE_CONV", "ConvTranspose")
def transposed_convolution(b: Lowering) -> Results:
    sizes, kernel, x, *bias = b.inputs
    return _convolution(b, "Conv2DBackpropInput", [sizes, reordered_kernel(b, kernel, (1, 2, 0, 3)), x], bias)


@rule("CONV_3D_TRANSPOSE", "ConvTranspose")
def transposed_volume_convolution(b: Lowering) -> Results:
    return _convolution(b, "Conv3DBackpropInputV2", b.inputs[:3], b.inputs[3:], "dhw")


@rule("AVERAGE_POOL_2D MAX_POOL_2D", "AveragePool or MaxPool")
def pool(b: Lowering) -> Results:
    window = {"ksize": _per_axis(b, "filter_{}", ("height", "width")), "strides": _per_axis(b, "stride_{}")}
    return borrow("MaxPool" if b.source.op_type == "MAX_POOL_2D" else "AvgPool", b, b.inputs, **window)


@rule("FULLY_CONNECTED", "Gemm; MatMul and Add where the leading axes are kept")
def fully_connected(b: Lowering) -> ir.Value:
    x, weights, *bias = b.inputs
    if b.attr("weights_format", 0):
        raise Refused("its weights are shuffled")
    if b.attr("keep_num_dims", 0) and b.rank(x) != 2:
        product = b.op("MatMul", x, reordered_kernel(b, weights, (1, 0)))
        return b.op("Add", product, *bias) if bias else product
    inward = b.size(weights, 1)
    rows = x if b.shape(x)[1:] == (inward,) else b.op("Reshape", x, b.vector([-1, inward]))
    return b.op("Gemm", rows, weights, *bias, transB=1)
