"""The registry of layer definitions, and the checks that they share."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from inspector.backends.caffe.format.layers import Layer

Definition = Callable[..., np.ndarray | list[np.ndarray]]
"""Takes the layer and its bottoms, as float64, and gives its top or a list of its tops."""

DEFINITIONS: dict[str, Definition] = {}


class Unsupported(Exception):
    """The layer may well be right, but we cannot tell what it computes."""


def defines(*types: str) -> Callable[[Definition], Definition]:
    def register(definition: Definition) -> Definition:
        DEFINITIONS.update(dict.fromkeys(types, definition))
        return definition

    return register


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def choice(layer: Layer, field: str, default: str, *others: str) -> str:
    value: str = layer.parameters.get(field, default)
    if value not in (default, *others):
        raise Unsupported(f"the interpreter lacks {field} {value}")
    return value


def axis_of(x: np.ndarray, axis: int) -> int:
    require(-x.ndim <= axis < x.ndim, f"a bottom with {x.ndim} axes has no axis {axis}")
    return axis % x.ndim


def image_size(x: np.ndarray) -> tuple[int, int]:
    require(x.ndim == 4, f"it takes a bottom with 4 axes, not {x.ndim}")
    return x.shape[2], x.shape[3]


def blob(layer: Layer, index: int, shape: Sequence[int]) -> np.ndarray:
    """Old files pad their shapes with ones, so axes of size one do not count."""
    require(index < len(layer.blobs), f"the weights lack its blob {index}")
    stored = layer.blobs[index]
    fits = [size for size in stored.shape if size != 1] == [size for size in shape if size != 1]
    require(fits, f"its blob {index} has the shape {list(stored.shape)}, where {list(shape)} is needed")
    return stored.reshape(shape)


def channel_blob(layer: Layer, index: int, x: np.ndarray, is_shared: bool = False) -> np.ndarray:
    """One value for each channel of `x`, or one for all, shaped to broadcast."""
    channels = 1 if is_shared else math.prod(x.shape[1:2])
    return blob(layer, index, [channels] + [1] * (x.ndim - 2)).astype(np.float64)
