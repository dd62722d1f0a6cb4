"""Fit the user's arrays to a model's inputs, wherever there is only one way to do it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx_ir as ir

from inspector.errors import InspectorError
from inspector.graph.nodes import dims, name_of, numpy_type, shape_text
from inspector.graph.permutations import channels_first, inverse

Arrays = dict[str, np.ndarray]
Declared = Sequence[int | str | None]


def by_input(graph: ir.Graph, arrays: Arrays, assumed: list[str]) -> Arrays:
    """The array for each input. One that has no name is under "", and those that have only a place under "arr_0"…"""
    inputs = {name_of(value): value for value in graph.inputs}
    if "" in arrays:
        return {name_of(only_input(graph)): arrays[""]}
    keys = {name: key for name in inputs for key in (name.removesuffix(":0"), name) if key in arrays}
    holds = f"it holds {', '.join(arrays) or 'nothing'}, and the model's inputs are {', '.join(inputs)}"
    if inputs and not keys:
        keys = _guessed(inputs, arrays, holds)
        assumed += (f"{key} is taken for the input {name}" for name, key in keys.items())
    if len(keys) < len(inputs):
        raise InspectorError(f"{holds}.")
    if unused := [key for key in arrays if key not in keys.values()]:
        assumed.append(f"the model has no input for {', '.join(unused[:8])}{' and more' * (len(unused) > 8)}")
    return {name: arrays[key] for name, key in keys.items()}


def only_input(graph: ir.Graph) -> ir.Value:
    if len(graph.inputs) != 1:
        raise InspectorError(f"it holds one array, and the model has {len(graph.inputs)} inputs. Use an .npz file.")
    return graph.inputs[0]


def _guessed(inputs: Mapping[str, ir.Value], arrays: Arrays, holds: str) -> dict[str, str]:
    """By their places, or else by their shapes."""
    if arrays.keys() == {f"arr_{place}" for place in range(len(inputs))}:
        return {name: f"arr_{place}" for place, name in enumerate(inputs)}
    keys: dict[str, str] = {}
    for name, value in inputs.items():
        fitting = [key for key, array in arrays.items() if _ways(dims(value), array)]
        if len(fitting) > 1:
            raise InspectorError(f"{holds}. Any of {', '.join(fitting)} could be {name}, so name them as the inputs.")
        keys.update((name, key) for key in fitting if key not in keys.values())
    return keys


def fit(value: ir.Value, array: np.ndarray, wanted: Sequence[int] | None, assumed: list[str]) -> np.ndarray:
    """`wanted` shapes a flat array where `value` leaves that open."""
    declared = dims(value)
    is_sized = wanted and array.shape == (math.prod(wanted),)
    ways = _ways(wanted if is_sized else declared, array)
    misfit = f"{value.name} is {shape_text(array.shape)}, and the model takes {shape_text(declared)}"
    if len(ways) > 1:
        choices = " or ".join(f"as {shape_text(each.shape)} {how}" for how, each in ways)
        raise InspectorError(f"{misfit}. It could be fed {choices}, so save it in the shape that is meant.")
    if not ways:
        is_open = array.ndim == 1 and sum(not isinstance(dim, int) for dim in declared or ()) > 1
        advice = f". Its sizes cannot be told from its length, so give them (--input {value.name}=…, or Inputs)"
        raise InspectorError(f"{misfit}{advice * is_open}.")
    ((how, fitted),) = ways
    if how:
        assumed.append(f"{value.name} is {shape_text(array.shape)}, and is fed as {shape_text(fitted.shape)} {how}")
    return _in_its_type(value, fitted)


def _ways(declared: Declared | None, array: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """The different arrays of the declared shape that this one may be meant as, each with what was done."""
    if declared is None or _fits(declared, array.shape):
        return [("", array)]
    ways: list[tuple[str, np.ndarray]] = []
    for how, each in _rearranged(declared, array):
        if _fits(declared, each.shape) and not any(_is_the_same(each, other) for _, other in ways):
            ways.append((how, each))
    return ways


def _is_the_same(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and one.tobytes() == other.tobytes()


def _fits(declared: Declared, shape: Sequence[int]) -> bool:
    return len(declared) == len(shape) and all(
        dim == size for dim, size in zip(declared, shape, strict=True) if isinstance(dim, int)
    )


def _rearranged(declared: Declared, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    rank, is_open = len(declared), [not isinstance(dim, int) for dim in declared]
    if array.ndim == 1 and rank > 1:
        sizes = [dim if isinstance(dim, int) else -1 for dim in declared]
        if sizes.count(-1) == 2 and is_open[0]:
            sizes[0] = 1
        known = abs(math.prod(sizes))
        if array.size == known or (sizes.count(-1) == 1 and known and array.size % known == 0):
            yield (
                "in the model's own axis order",
                array.reshape([abs(n) for n in sizes] if array.size == known else sizes),
            )
        return
    # Only a batch, and an axis that the model fixes at 1, are ever left out.
    optional = [axis for axis, dim in enumerate(declared) if dim == 1 or (axis == 0 and is_open[0])]
    orders = [("with its axes in their order", tuple(range(rank)))]
    if rank > 2:
        orders += [("with its channels moved first", channels_first(rank))] * (not is_open[1])
        orders += [("with its channels moved last", inverse(channels_first(rank)))] * (not is_open[-1] and rank > 3)
    while array.ndim > rank and array.shape[0] == 1:
        array = array[0, ...]
    for how, order in orders if array.ndim <= rank else ():
        for added in itertools.combinations(optional, rank - array.ndim):
            yield how, np.expand_dims(array, [order[axis] for axis in added]).transpose(order)


def _in_its_type(value: ir.Value, array: np.ndarray) -> np.ndarray:
    dtype = numpy_type(value)
    if dtype is None or (dtype.kind == "O" and array.dtype.kind in "SU"):
        return array
    with np.errstate(all="ignore"):
        is_lossless = array.dtype.kind in "biuf" and (dtype.kind == "f" or np.array_equal(array.astype(dtype), array))
    if not is_lossless or dtype.kind == "O":
        raise InspectorError(f"{value.name} is {array.dtype.name}, and the model takes {dtype.name}.")
    return array.astype(dtype, order="C")
