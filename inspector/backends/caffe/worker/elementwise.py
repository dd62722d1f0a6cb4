"""The layers that treat each element on its own."""

import functools

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker.definitions import axis_of, blob, channel_blob, choice, defines, require


@defines("ReLU")
def relu(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + layer.parameters.get("negative_slope", 0) * np.minimum(x, 0)


@defines("ReLU6")
def relu6(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.clip(x, 0, 6)


@defines("PReLU")
def prelu(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.where(x > 0, x, x * channel_blob(layer, 0, x, layer.parameters.get("channel_shared", False)))


@defines("ELU")
def elu(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.where(x > 0, x, layer.parameters.get("alpha", 1) * np.expm1(x))


@defines("Sigmoid")
def sigmoid(layer: Layer, x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


@defines("TanH")
def tanh(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.tanh(x)


@defines("AbsVal")
def absolute(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.abs(x)


@defines("BNLL")
def bnll(layer: Layer, x: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, x)


@defines("Power")
def power(layer: Layer, x: np.ndarray) -> np.ndarray:
    get = layer.parameters.get
    return np.power(get("shift", 0) + get("scale", 1) * x, get("power", 1))


@defines("Dropout")
def dropout(layer: Layer, x: np.ndarray) -> np.ndarray:
    return x if layer.parameters.get("scale_train", True) else x * (1 - layer.parameters.get("dropout_ratio", 0.5))


@defines("Eltwise")
def eltwise(layer: Layer, first: np.ndarray, second: np.ndarray, *others: np.ndarray) -> np.ndarray:
    bottoms, operation = [first, second, *others], choice(layer, "operation", "SUM", "PROD", "MAX")
    require(all(x.shape == first.shape for x in bottoms), f"its bottoms differ in shape: {[x.shape for x in bottoms]}")
    if operation != "SUM":
        return functools.reduce(np.multiply if operation == "PROD" else np.maximum, bottoms)
    weights = layer.parameters.get("coeff", [1] * len(bottoms))
    require(len(weights) == len(bottoms), f"it has {len(weights)} coeff values for {len(bottoms)} bottoms")
    return functools.reduce(np.add, (weight * x for weight, x in zip(weights, bottoms, strict=True)))


@defines("Scale")
def scale(layer: Layer, x: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
    gain = _operand(layer, x, second)
    if not layer.parameters.get("bias_term", False):
        return x * gain
    return x * gain + blob(layer, 1 if second is None else 0, gain.shape)


@defines("Bias")
def bias(layer: Layer, x: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
    return x + _operand(layer, x, second)


def _operand(layer: Layer, x: np.ndarray, second: np.ndarray | None) -> np.ndarray:
    """The second bottom or else the first blob, lined up with `x` from `axis` on."""
    count = layer.parameters.get("num_axes", 1) if second is None else second.ndim
    axis = axis_of(x, layer.parameters.get("axis", 1)) if count else 0
    count = x.ndim - axis if count == -1 else count
    require(0 <= count <= x.ndim - axis, f"its bottom does not have {count} axes from axis {axis} on")
    shape = x.shape[axis : axis + count]
    operand = blob(layer, 0, shape) if second is None else second
    require(operand.shape == shape, f"its second bottom has the shape {operand.shape}, where {shape} is needed")
    return operand.reshape(shape + (1,) * (x.ndim - axis - count))
