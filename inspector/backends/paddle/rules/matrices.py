"""Matrix products and fully connected layers."""

import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import operand, optional, setting
from inspector.errors import Refused
from inspector.graph.nodes import static_size
from inspector.lowering.context import Lowering


def _flipped(b: Lowering, value: ir.Value, flag: str) -> ir.Value:
    if not setting(b, flag, 0) or (count := b.rank(value)) < 2:
        return value
    return b.matrices_transposed(value, count)


def _with_bias(b: Lowering, y: ir.Value) -> ir.Value:
    bias = optional(b, "Bias")
    return y if bias is None else b.op("Add", y, bias)


@rule("matmul matmul_v2 bmm", "MatMul")
def matmul(b: Lowering) -> ir.Value:
    left = _flipped(b, operand(b, "X"), "transpose_X trans_x transpose_x")
    y = b.op("MatMul", left, _flipped(b, operand(b, "Y"), "transpose_Y trans_y transpose_y"))
    return y if b.attr("alpha", 1) == 1 else b.op("Mul", y, b.like(y, b.attr("alpha")))


@rule("linear_v2", "MatMul and Add")
def linear(b: Lowering) -> ir.Value:
    return _with_bias(b, b.op("MatMul", b.inputs[0], _flipped(b, operand(b, "W"), "transpose_weight")))


@rule("mul", "MatMul of the flattened operands")
def mul(b: Lowering) -> ir.Value:
    return _flat_product(b, operand(b, "Y"), b.attr("x_num_col_dims", 1), b.attr("y_num_col_dims", 1))


@rule("fc", "MatMul of the flattened input, Add and its activation")
def fully_connected(b: Lowering) -> ir.Value:
    activation = b.attr("activation_type", "")
    if b.attr("padding_weights", 0) or activation not in ("", "relu"):
        raise Refused("it has padded weights or an activation other than relu")
    y = _with_bias(b, _flat_product(b, operand(b, "W"), b.attr("in_num_col_dims", 1), 1))
    return b.op("Relu", y) if activation else y


def _flat_product(b: Lowering, weights: ir.Value, cut: int, weights_cut: int) -> ir.Value:
    x, shape = b.inputs[0], b.static_shape(weights, "second operand")
    if b.rank(x) != cut + 1:
        x = b.op("Reshape", x, [*[0] * cut, static_size(shape[:weights_cut])])
    if len(shape) != 2:
        weights = b.op("Flatten", weights, axis=weights_cut)
    y = b.op("MatMul", x, weights)
    return y if len(shape) == weights_cut + 1 else b.op("Reshape", y, [*[0] * cut, *shape[weights_cut:]])
