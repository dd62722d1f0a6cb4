"""Random values that a model could plausibly be given."""

from collections.abc import Mapping, Sequence
from enum import Enum

import numpy as np
import onnx_ir as ir

from inspector.errors import InspectorError
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import (
    attribute,
    input_of,
    is_float,
    name_of,
    numpy_type,
    optional_input,
    present_inputs,
    shape_text,
)

MAX_RANDOM_ELEMENTS = 2**28
_KEEPS_INDICES = Kind.COPY | Kind.CAST | Kind.RESHAPE
_MOST_STEPS = 12


class Values(Enum):
    """What the floats of a sample are like."""

    SIGNED = "signed"
    UNSIGNED = "0 to 1"
    NEGATIVE = "negative"
    LARGE = "0 to 255"
    SMALL = "near 0"

    def draw(self, random: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
        if self in (Values.SIGNED, Values.SMALL):
            return np.asarray(random.standard_normal(shape)) * (1 if self is Values.SIGNED else 0.01)
        return np.asarray(random.random(shape)) * {Values.UNSIGNED: 1, Values.NEGATIVE: -4, Values.LARGE: 255}[self]


def random_arrays(
    graph: ir.Graph, shapes: Mapping[str, Sequence[int]], seed: Sequence[int], values: Values, is_padded: bool
) -> dict[str, np.ndarray]:
    """In a padded sample, the rows of masks and of token ids end in zeros, each at another place."""
    random, arrays, settings = np.random.default_rng(seed), {}, _settings_of_loops(graph, shapes)
    masks = masks_for(graph, shapes, is_padded)
    for value in graph.inputs:
        dtype, shape = numpy_type(value), shapes.get(name_of(value))
        if dtype is None:
            raise InspectorError(f"The input {value.name} is not a tensor of a known type, so it cannot be fed.")
        if shape is None:
            raise InspectorError(f"The input {value.name} has no shape. Give it one, or feed it from a file.")
        if np.prod(shape, dtype=float) > MAX_RANDOM_ELEMENTS:
            raise InspectorError(f"The input {value.name} is {shape_text(shape)}; random data stops at 2^28 elements.")
        rows = _table_length(value) if dtype.kind != "b" else None
        if dtype.kind == "O":
            array = np.full(shape, "")
        elif value.name in masks:
            array = masks[name_of(value)]
        elif rows is not None:
            high = min(rows, np.iinfo(dtype).max + 1) if dtype.kind in "iu" else rows
            array = np.asarray(random.integers(int(high > 2), high, shape))  # 0 is for padding
            array = array * _unpadded(shape, is_padded) if len(shape) == 2 else array
        elif dtype.kind in "biu":
            array = _integers(random, dtype, shape, is_padded)
        elif name_of(value) in settings:
            array = random.uniform(0.6, 0.9, shape)
        else:
            array = values.draw(random, shape)
        arrays[name_of(value)] = array if dtype.kind == "O" else np.asarray(array).astype(dtype)
    return arrays


def masks_for(graph: ir.Graph, shapes: Mapping[str, Sequence[int]], is_padded: bool) -> dict[str, np.ndarray]:
    """For the inputs that are masks by their names, or by lying beside token ids."""
    tokens, masks = {tuple(shapes.get(name_of(value), ())) for value in graph.inputs if _table_length(value)}, {}
    for value in graph.inputs:
        name, dtype, shape = name_of(value), numpy_type(value), tuple(shapes.get(name_of(value), ()))
        if dtype is not None and dtype.kind != "O" and len(shape) == 2:
            is_beside_tokens = shape in tokens and (
                dtype.kind == "b" or (dtype.kind in "iu" and not _table_length(value))
            )
            if "mask" in name.lower() or is_beside_tokens:
                is_inverted = "padding_mask" in name.lower() and dtype.kind == "b"
                masks[name] = (_unpadded(shape, is_padded) ^ is_inverted).astype(dtype)
    return masks


def with_padding(graph: ir.Graph, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The masks that hide nothing then hide the ends of the rows."""
    shapes = {name: array.shape for name, array in arrays.items()}
    full, padded = masks_for(graph, shapes, False), masks_for(graph, shapes, True)
    return {**arrays, **{name: padded[name] for name in full if np.array_equal(arrays[name], full[name])}}


def varied(graph: ir.Graph, arrays: Mapping[str, np.ndarray], values: Values) -> dict[str, np.ndarray]:
    """With other floats, and each flag the other way. Other integers may be sizes or indices, so they stay."""
    random, changed = np.random.default_rng(0), dict(arrays)
    settings = _settings_of_loops(graph, {name: array.shape for name, array in arrays.items()})
    for name, array in arrays.items():
        if array.dtype.kind == "f" and name not in settings:
            changed[name] = np.asarray(values.draw(random, array.shape), array.dtype)
        elif array.dtype.kind == "b" and array.size == 1:
            changed[name] = np.asarray(~array)
    return changed


def _settings_of_loops(graph: ir.Graph, shapes: Mapping[str, Sequence[int]]) -> set[str]:
    """A scalar beside the data may be a factor or a least size, and a wild one can keep a loop going for ever."""
    scalars = {name for name, shape in shapes.items() if not shape}
    loops = (node for node in graph if kind_of(node) & (Kind.CONTROL | Kind.BRANCH) == Kind.CONTROL)
    return scalars if 0 < len(scalars) < len(shapes) and next(loops, None) is not None else set()


def _unpadded(shape: Sequence[int], is_padded: bool) -> np.ndarray:
    """Where the rows hold tokens. The first of several rows is full."""
    count, length = shape
    shares = np.linspace(1, 0.4, count) if count > 1 else np.full(count, 0.6)
    return np.arange(length) < np.ceil(shares * length if is_padded else np.full(count, length))[:, None]


def _integers(random: np.random.Generator, dtype: np.dtype, shape: Sequence[int], is_other: bool) -> np.ndarray:
    """Wider integers than bytes are mostly flags and counts, for which 0 and 1 are safe."""
    if np.prod(shape) == 1 and dtype.kind == "b":
        return np.full(shape, not is_other)
    high = np.iinfo(dtype).max + 1 if dtype.name in ("uint8", "int8") else 2
    return np.asarray(random.integers(0 if np.prod(shape) > 1 else 1, high, shape))


def _may_choose(node: ir.Node) -> bool:
    """Keras wraps negative ids around before it looks them up: by a select, or by products that stand for one."""
    given = present_inputs(node)
    is_data = all(each.const_value is None and Kind.CONSTANT not in kind_of(each.producer()) for each in given)
    return not kind_of(node) and len(given) > 1 and is_data and not any(map(is_float, (*given, *node.outputs)))


def _table_length(ids: ir.Value) -> int | None:
    """The rows of the smallest table that these numbers are looked up in."""
    lengths, pending = [], [ids]
    for value in pending:
        for node, index in value.uses():
            if (index == 0 and kind_of(node) & _KEEPS_INDICES) or (len(pending) < _MOST_STEPS and _may_choose(node)):
                pending += [] if node.outputs[0] in pending else [node.outputs[0]]
            elif index < 2 and Kind.LOOKUP in kind_of(node) and (table := optional_input(node, 1 - index)):
                while (copy := table.producer()) is not None and Kind.COPY in kind_of(copy):
                    table = input_of(copy)
                if table.const_value is not None and (index == 1 or table.const_value.dtype.is_floating_point()):
                    shape, axis = table.const_value.shape.numpy(), optional_input(node, 2)
                    is_first = not attribute(node, "axis", 0) and (
                        axis is None or (axis.const_value is not None and not axis.const_value.numpy().any())
                    )
                    lengths.append(shape[0] if is_first and shape else 2)
    return max(min(lengths), 2) if lengths else None
