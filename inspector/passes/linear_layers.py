"""Layers whose output channels can be scaled and shifted through their weights, and the ops that do so."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor
from inspector.graph.nodes import (
    attribute,
    dims,
    input_of,
    is_float,
    is_op,
    numpy_type,
    optional_input,
    present_inputs,
    produced_by,
    rank,
)

LINEAR_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


@dataclass(frozen=True)
class LinearLayer:
    """A convolution or a matrix product, seen by its output channels."""

    node: ir.Node
    channels: int
    rank: int
    """Of the output."""
    axis: int
    """The output's channel axis."""

    @classmethod
    def of(cls, node: ir.Node) -> "LinearLayer | None":
        if not is_op(node, *LINEAR_OPS) or not is_float(input_of(node, 1)):
            return None
        shape = dims(input_of(node, 1))
        if shape is None or len(shape) < 2:
            return None
        if node.op_type == "MatMul":
            output_rank = rank(node.outputs[0]) if len(shape) == 2 else None
            channels, axis = shape[1], (output_rank or 0) - 1
        else:
            is_rows = node.op_type == "Conv" or attribute(node, "transB", 0)
            output_rank, channels, axis = len(shape), shape[0 if is_rows else 1], 1
        if output_rank is None or not isinstance(channels, int):
            return None
        groups = attribute(node, "group", 1) if node.op_type == "ConvTranspose" else 1
        return cls(node, channels * groups, output_rank, axis)

    @property
    def dtype(self) -> np.dtype:
        return numpy_type(input_of(self.node, 1)) or np.dtype(np.float32)

    @property
    def can_hold_bias(self) -> bool:
        """A MatMul of matrices can become a Gemm."""
        return self.node.op_type != "MatMul" or self.rank == 2

    def bias(self, constants: Constants) -> np.ndarray:
        """What the layer adds, with the channels on the last axis."""
        value = optional_input(self.node, 2)
        if value is None:
            return np.zeros(self.channels)
        return constant_or_refuse(constants, value, f"{self.node.name}'s bias") * attribute(self.node, "beta", 1.0)

    def scaled_weights(self, constants: Constants, scale: np.ndarray) -> np.ndarray:
        weights = constants.get(input_of(self.node, 1))
        if weights is None:
            raise Refused(f"the weights of {self.node.name} cannot be evaluated")
        scale, spatial = scale.astype(np.promote_types(self.dtype, np.float32)), [1] * (weights.ndim - 2)
        if self.node.op_type == "ConvTranspose":
            # Its weights are [input channels, output channels of one group, ...].
            groups = attribute(self.node, "group", 1)
            factors = np.repeat(scale.reshape(groups, -1), len(weights) // groups, axis=0)
        elif self.node.op_type == "Conv" or attribute(self.node, "transB", 0):
            factors = scale.reshape(-1, 1)
        else:
            factors = scale.reshape(1, -1)
        with np.errstate(all="ignore"):
            return self.stored(np.multiply(weights, factors.reshape(*factors.shape, *spatial), order="C"))

    def stored(self, array: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = array.astype(self.dtype, copy=False)
        if not np.isfinite(result).all():
            raise Refused(f"the new weights of {self.node.name} would not be finite in {self.dtype.name}")
        return result

    def set_bias(self, editor: Editor, bias: np.ndarray) -> None:
        if self.node.op_type == "MatMul":
            self.node.op_type = "Gemm"
        editor.set_attributes(self.node, beta=None)
        editor.set_input(self.node, 2, bias, "bias")

    def per_channel(self, constants: Constants, value: ir.Value) -> np.ndarray | None:
        """A constant as one number per channel, if broadcasting it against the output means that."""
        shape = dims(value)
        if shape is None or len(shape) > self.rank or not constants.is_constant(value):
            return None
        for axis, size in enumerate(shape, self.rank - len(shape)):
            if size != 1 and (axis, size) != (self.axis, self.channels):
                return None
        array = constants.get(value)
        return None if array is None else np.broadcast_to(array.astype(np.float64).ravel(), self.channels)

    def affine(self, constants: Constants, node: ir.Node, data: ir.Value) -> tuple[np.ndarray, np.ndarray] | None:
        """The scale and the shift that an Add, Sub, Mul or Div applies to each channel of `data`."""
        if not is_op(node, "Add", "Sub", "Mul", "Div"):
            return None
        left, right = present_inputs(node)
        number = self.per_channel(constants, right if left is data else left)
        if number is None or (node.op_type == "Div" and (left is not data or not number.all())):
            return None
        one, zero = np.ones(self.channels), np.zeros(self.channels)
        if node.op_type == "Sub":
            return (one, -number) if left is data else (-one, number)
        return (one, number) if node.op_type == "Add" else (number if node.op_type == "Mul" else 1 / number, zero)


def constant_or_refuse(constants: Constants, value: ir.Value, what: str) -> np.ndarray:
    array = constants.get(value)
    if array is None:
        raise Refused(f"{what} is {why_not_constant(value)}")
    return array.astype(np.float64)


def why_not_constant(value: ir.Value) -> str:
    return "quantised" if produced_by(value, "DequantizeLinear") else "computed at run time"
