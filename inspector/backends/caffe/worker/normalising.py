"""The layers that divide by a statistic."""

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker.definitions import (
    axis_of,
    blob,
    channel_blob,
    choice,
    defines,
    image_size,
    require,
)


@defines("BatchNorm")
def batch_norm(layer: Layer, x: np.ndarray) -> np.ndarray:
    if layer.parameters.get("use_global_stats", True):
        factor = blob(layer, 2, [1]).item()
        mean, variance = (channel_blob(layer, index, x) * (1 / factor if factor else 0) for index in (0, 1))
    else:
        axes = (0, *range(2, x.ndim))
        mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + layer.parameters.get("eps", 1e-5))


@defines("LRN")
def lrn(layer: Layer, x: np.ndarray) -> np.ndarray:
    get = layer.parameters.get
    size = get("local_size", 5)
    require(size % 2, f"its local_size must be odd, not {size}")
    image_size(x)
    if choice(layer, "norm_region", "ACROSS_CHANNELS", "WITHIN_CHANNEL") == "ACROSS_CHANNELS":
        base, mean_square = get("k", 1), _centred_mean(x * x, 1, size)
    else:
        base, mean_square = 1, _centred_mean(_centred_mean(x * x, 2, size), 3, size)  # Caffe ignores k here
    return x * (base + get("alpha", 1) * mean_square) ** -get("beta", 0.75)


def _centred_mean(x: np.ndarray, axis: int, size: int) -> np.ndarray:
    """Over `size` neighbours along an axis, with zeros outside."""
    x = np.moveaxis(x, axis, 0)
    total = x.copy()
    for distance in range(1, min(size // 2 + 1, len(x))):
        total[distance:] += x[:-distance]
        total[:-distance] += x[distance:]
    return np.moveaxis(total / size, 0, axis)


@defines("Normalize")
def normalize(layer: Layer, x: np.ndarray) -> np.ndarray:
    get = layer.parameters.get
    axes = tuple(range(1, x.ndim)) if get("across_spatial", True) else (1,)
    norm = np.sqrt((x * x).sum(axes, keepdims=True) + get("eps", 1e-10))
    return x / norm * channel_blob(layer, 0, x, get("channel_shared", True))


@defines("Softmax", "SoftmaxWithLoss")
def softmax(layer: Layer, x: np.ndarray) -> np.ndarray:
    axis = axis_of(x, layer.parameters.get("axis", 1))
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)
