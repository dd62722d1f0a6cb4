"""Sliding windows, visited one kernel position at a time so that no loop runs over pixels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker.definitions import require


def per_axis(layer: Layer, field: str, rank: int, default: int, least: int = 1) -> list[int]:
    """A window's setting for each spatial axis: from one value, from a list, or from the `_h` and `_w` fields."""
    values = np.atleast_1d(layer.parameters.get(field, default)).tolist()
    require(len(values) in (1, rank), f"{field} has {len(values)} values for {rank} spatial axes")
    values *= rank // len(values)
    for axis, suffix in enumerate("hw"):
        if (name := f"{field.removesuffix('_size')}_{suffix}") in layer.parameters:
            require(rank == 2, f"{name} takes 2 spatial axes, not {rank}")
            values[axis] = layer.parameters[name]
    require(all(value >= least for value in values), f"its {field} must be at least {least}")
    return values


def taps(
    kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int], counts: Sequence[int]
) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """For each position in the kernel: its index, and the index of the cell that it meets in each of the windows."""
    for position in np.ndindex(*kernel):
        axes = zip(position, strides, dilations, counts, strict=True)
        yield (..., *position), (..., *(slice(i * d, i * d + (n - 1) * s + 1, s) for i, s, d, n in axes))
