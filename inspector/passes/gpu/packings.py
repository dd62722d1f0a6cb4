"""The seven ways in which a tensor lies in an image, whose pixels have four lanes each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LANES = 4
IMAGE_LIMIT = 16384
"""The most pixels that a GPU takes along each side."""

_G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])


class Size(NamedTuple):
    width: int
    height: int

    @property
    def is_over_limit(self) -> bool:
        return max(self) > IMAGE_LIMIT

    def __str__(self) -> str:
        return f"{self.width}×{self.height}"


@dataclass(frozen=True)
class Packing:
    """One way to put a tensor into a GPU image."""

    name: str
    size: Callable[..., tuple[int, int]]
    """The image's width and height, given the tensor's dimensions."""
    arrange: Callable[[np.ndarray], np.ndarray]
    """The tensor's elements in the image's order: by row, then column, then lane."""

    def pack(self, tensor: np.ndarray) -> np.ndarray:
        """As [height, width, lane]. Unused lanes are zero."""
        width, height = self.size(*tensor.shape)
        return self.arrange(tensor).reshape(height, width, LANES)


def winograd_filter(kernel: np.ndarray) -> np.ndarray:
    """G g Gᵀ, from [O, I, 3, 3] to [16, O, I]."""
    transformed = np.kron(_G, _G) @ kernel.reshape(-1, 9).T
    return transformed.reshape(16, *kernel.shape[:2]).astype(kernel.dtype)


def _pixels(count: int) -> int:
    return -(-count // LANES)


def _filled(tensor: np.ndarray, axis: int) -> np.ndarray:
    return np.pad(tensor, [(0, -size % LANES if index == axis else 0) for index, size in enumerate(tensor.shape)])


def _in_lanes(tensor: np.ndarray, axis: int, order: tuple[int, ...]) -> np.ndarray:
    """`axis` goes in fours, which become a last axis. The others are then put in `order`."""
    shape = tensor.shape
    split = _filled(tensor, axis).reshape(*shape[:axis], _pixels(shape[axis]), LANES, *shape[axis + 1 :])
    return np.moveaxis(split, axis + 1, -1).transpose(*order, len(order))


CONV2D_FILTER = Packing(
    "CONV2D_FILTER",
    lambda h, w, o, i: (h * w * LANES * _pixels(i), _pixels(o)),
    lambda tensor: _in_lanes(_filled(tensor, 3), 2, (2, 0, 1, 3)),
)
IN_OUT_CHANNEL = Packing(
    "IN_OUT_CHANNEL", lambda n, h, w, c: (w * _pixels(c), n * h), lambda tensor: _in_lanes(tensor, 3, (0, 1, 3, 2))
)
ARGUMENT = Packing("ARGUMENT", lambda length: (_pixels(length), 1), lambda tensor: _filled(tensor, 0))
IN_OUT_HEIGHT = Packing(
    "IN_OUT_HEIGHT", lambda n, h, w, c: (w * c, n * _pixels(h)), lambda tensor: _in_lanes(tensor, 1, (0, 1, 3, 2))
)
IN_OUT_WIDTH = Packing(
    "IN_OUT_WIDTH", lambda n, h, w, c: (_pixels(w) * c, n * h), lambda tensor: _in_lanes(tensor, 2, (0, 1, 3, 2))
)
WINOGRAD_FILTER = Packing("WINOGRAD_FILTER", lambda k, o, i: (_pixels(i), k * o), lambda tensor: _filled(tensor, 2))
"""Takes the result of `winograd_filter`."""
DW_CONV2D_FILTER = Packing(
    "DW_CONV2D_FILTER", lambda h, w, i, m: (h * w * m, _pixels(i)), lambda tensor: _in_lanes(tensor, 2, (2, 3, 0, 1))
)


@dataclass(frozen=True)
class Image:
    """One of our tensors, reshaped to `shape` and transposed by `axes`, is what `packing` takes."""

    packing: Packing
    shape: tuple[int, ...]
    axes: tuple[int, ...] | None = None

    @property
    def size(self) -> Size:
        return Size(*self.packing.size(*(self.shape[axis] for axis in self.axes or range(len(self.shape)))))

    def pack(self, tensor: np.ndarray) -> np.ndarray:
        shaped = tensor.reshape(self.shape)
        return self.packing.pack(shaped.transpose(self.axes) if self.axes else shaped)

    def __str__(self) -> str:
        return f"{self.packing.name} {self.size}"
