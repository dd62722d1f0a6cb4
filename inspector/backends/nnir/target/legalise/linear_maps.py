"""Convolutions whose weights pick, repeat or mix values. They stand in for the ops that move data."""

import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.passes.legalise.spelling import sizes

_MOST_WEIGHTS = 2**24


def reshaped(b: Builder, x: ir.Value, shape: Sequence[int]) -> ir.Value:
    return x if sizes(x) == list(shape) else b.op("Reshape", x, list(shape))


def around(shape: Sequence[int], start: int, end: int) -> list[int]:
    """Four axes, with those from `start` to `end` as the channels."""
    return [math.prod(shape[:start]), math.prod(shape[start:end]), math.prod(shape[end:]), 1]


def zero_weights(*shape: int) -> np.ndarray:
    if math.prod(shape) > _MOST_WEIGHTS:
        raise Refused(f"spelling it out would take {math.prod(shape):,} weights")
    return np.zeros(shape, np.float32)


def mixed(b: Builder, x: ir.Value, axis: int, matrix: np.ndarray) -> ir.Value:
    """Each row of the matrix makes one place along the axis."""
    shape = sizes(x)
    if len(matrix) == shape[axis] and np.array_equal(matrix, np.eye(len(matrix), dtype=np.float32)):
        return x
    y = b.op("Conv", reshaped(b, x, around(shape, axis, axis + 1)), matrix[:, :, None, None])
    return reshaped(b, y, [*shape[:axis], len(matrix), *shape[axis + 1 :]])


def gathered(b: Builder, x: ir.Value, axis: int, places: np.ndarray) -> ir.Value:
    """A place of -1 gives zeros."""
    if np.array_equal(places, np.arange(sizes(x)[axis])):
        return x
    matrix = zero_weights(len(places), sizes(x)[axis])
    matrix[places >= 0, places[places >= 0]] = 1
    return mixed(b, x, axis, matrix)


def sampled(b: Builder, x: ir.Value, grid: Sequence[range]) -> ir.Value:
    """The cells of a grid, with zeros outside the map. Even padding and no cell left over make its stride derivable."""
    channels, lengths = sizes(x)[1], sizes(x)[2:]
    pads = [max(0, -cells[0], cells[-1] + 1 - length) for cells, length in zip(grid, lengths, strict=True)]
    kernel = [length + 2 * pad - cells[-1] + cells[0] for cells, length, pad in zip(grid, lengths, pads, strict=True)]
    weights = zero_weights(channels, 1, *kernel)
    tap = [cells[0] + pad for cells, pad in zip(grid, pads, strict=True)]
    weights.reshape(channels, -1)[:, np.ravel_multi_index(tap, kernel)] = 1
    return b.op("Conv", x, weights, group=channels, pads=pads * 2, strides=[cells.step for cells in grid])
