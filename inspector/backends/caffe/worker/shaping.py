"""The layers that only move elements."""

import math

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker.definitions import axis_of, defines, require


@defines("Split")
def split(layer: Layer, x: np.ndarray) -> list[np.ndarray]:
    return [x] * len(layer.tops)


@defines("Concat")
def concat(layer: Layer, first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    axis = _cut_axis(layer, first, "concat_dim")
    return np.concatenate([first, *others], axis)


@defines("Slice")
def slices(layer: Layer, x: np.ndarray) -> list[np.ndarray]:
    axis = _cut_axis(layer, x, "slice_dim")
    size, points = x.shape[axis], layer.parameters.get("slice_point")
    if points:
        require(all(np.diff([0, *points, size]) > 0), f"its slice points {points} do not cut an axis of size {size}")
    else:
        require(size % len(layer.tops) == 0, f"an axis of size {size} has no {len(layer.tops)} equal parts")
    return list(np.split(x, points or len(layer.tops), axis))


def _cut_axis(layer: Layer, x: np.ndarray, old_field: str) -> int:
    return axis_of(x, layer.parameters.get(old_field if old_field in layer.parameters else "axis", 1))


@defines("Crop")
def crop(layer: Layer, x: np.ndarray, like: np.ndarray) -> np.ndarray:
    require(x.ndim == like.ndim, "its bottoms differ in their number of axes")
    axis, offsets = axis_of(x, layer.parameters.get("axis", 2)), layer.parameters.get("offset", [0])
    sizes = like.shape[axis:]
    require(len(offsets) in (1, len(sizes)), f"it has {len(offsets)} offsets for {len(sizes)} axes")
    offsets = offsets * (len(sizes) // len(offsets))
    kept = [slice(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True)]
    y = x[tuple([slice(None)] * axis + kept)]
    require(y.shape[axis:] == sizes, "the crop reaches outside its bottom")
    return y


@defines("Flatten")
def flatten(layer: Layer, x: np.ndarray) -> np.ndarray:
    start, stop = axis_of(x, layer.parameters.get("axis", 1)), axis_of(x, layer.parameters.get("end_axis", -1)) + 1
    require(start < stop, "its end_axis comes before its axis")
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:])


@defines("Reshape")
def reshape(layer: Layer, x: np.ndarray) -> np.ndarray:
    axis, count = layer.parameters.get("axis", 0), layer.parameters.get("num_axes", -1)
    start = axis if axis >= 0 else x.ndim + axis + 1
    stop = x.ndim if count == -1 else start + count
    require(0 <= start <= stop <= x.ndim, f"axis {axis} and num_axes {count} do not fit a bottom with {x.ndim} axes")
    sizes = layer.parameters.get("shape", {}).get("dim", [])
    require(min(sizes, default=0) >= -1, f"{sizes} is no shape")
    sizes = [size or x.shape[axis_of(x, index)] for index, size in enumerate(sizes, start)]
    return x.reshape([*x.shape[:start], *sizes, *x.shape[stop:]])


@defines("Permute")
def permute(layer: Layer, x: np.ndarray) -> np.ndarray:
    order = layer.parameters.get("order", [])
    return x.transpose([*order, *(axis for axis in range(x.ndim) if axis not in order)])


@defines("ShuffleChannel")
def shuffle_channel(layer: Layer, x: np.ndarray) -> np.ndarray:
    groups, channels = layer.parameters.get("group", 1), x.shape[axis_of(x, 1)]
    require(groups and channels % groups == 0, f"{groups} groups do not divide {channels} channels")
    return x[:, np.arange(channels).reshape(groups, -1).T.ravel()]
