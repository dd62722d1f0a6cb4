"""Follow each place along a tensor's last axis, a lane, through the ops that only move or combine lanes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.graph import kernels
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, dims, input_of, present_inputs, rank, static_size
from inspector.graph.onnx_ops import RESHAPES, UNARY

PICKS = ("Slice", "Split", "Gather")
_STRETCHES = ("Expand", "Tile")
_MOST_STEPS = 24


class Term(NamedTuple):
    """A lane of x, times a lane of a table if it has one."""

    sign: int
    lane: int
    table: ir.Value | None = None
    table_lane: int = 0


@dataclass(frozen=True)
class Lane:
    """A sum of terms. NumPy does the broadcasting."""

    terms: tuple[Term, ...]

    def __add__(self, other: "Lane") -> "Lane":
        return Lane(self.terms + other.terms)

    def __neg__(self) -> "Lane":
        return Lane(tuple(term._replace(sign=-term.sign) for term in self.terms))

    def __sub__(self, other: "Lane") -> "Lane":
        return self + -other


def _tail(value: ir.Value, leading: int) -> tuple[int, ...] | None:
    """Its shape with ones for the leading axes."""
    shape = dims(value)
    if shape is None or len(shape) < leading or static_size(shape[leading:]) is None:
        return None
    return (1,) * leading + tuple(map(int, shape[leading:]))


def _moved(node: ir.Node, arrays: list[np.ndarray], leading: int, constants: Constants) -> list[np.ndarray]:
    """The results of an op that rearranges, if it leaves the leading axes alone."""
    op, count, shapes = node.op_type, rank(input_of(node)) or 0, [_tail(each, leading) for each in node.outputs]
    if shapes[0] is None or not count:
        return []
    if op in RESHAPES:  # one size that cannot be told to be the same is what the others leave
        sizes = zip(*((dims(each) or ())[:leading] for each in (input_of(node), node.outputs[0])), strict=False)
        is_kept = arrays[0].size == np.prod(shapes[0]) and sum(before != after for before, after in sizes) <= 1
        return [arrays[0].reshape(shapes[0])] if is_kept else []
    if op in _STRETCHES:
        return [np.tile(arrays[0], np.floor_divide(shapes[0], arrays[0].shape))] if len(shapes[0]) == count else []
    if op not in (*PICKS, "Concat"):
        return []
    axes = constants.argument(node, "axes") if op == "Slice" else [attribute(node, "axis", 0)]
    settings = [] if op == "Concat" else [constants.get(each) for each in node.inputs[1:]]
    is_known = all((a is None) == (b is None) for a, b in zip(settings, node.inputs[1:], strict=False))
    if not axes or not is_known or any(axis % count < leading for axis in axes):
        return []
    results = kernels.REARRANGING[op](node, [*arrays, *settings])
    return results if isinstance(results, list) else [results]


def lanes_of(size: int) -> np.ndarray:
    """Those of an x of four axes."""
    return np.array([Lane((Term(1, lane),)) for lane in range(size)], object).reshape(1, 1, 1, size)


def follow(constants: Constants, node: ir.Node, known: Mapping[ir.Value, np.ndarray]) -> Sequence[np.ndarray]:
    """A step for `spread`."""
    op, inputs = node.op_type, present_inputs(node)
    data = inputs if op in ("Add", "Sub", "Concat") else inputs[:1]
    if op == "Mul":
        data, tables = [each for each in inputs if each in known], [each for each in inputs if each not in known]
        return _times(known[data[0]], tables[0], node.outputs[0]) if tables else ()
    if op in _STRETCHES or any(each not in known for each in data):
        return ()
    arrays = [known[each] for each in data]
    if op == "Neg":
        return [-arrays[0]]
    if op in ("Add", "Sub"):
        return [kernels.ARITHMETIC[op](node, arrays)] if arrays[0].shape == arrays[1].shape else ()
    return _moved(node, arrays, 3, constants)


def _times(lanes: np.ndarray, table: ir.Value, result: ir.Value) -> Sequence[np.ndarray]:
    if lanes.ndim != 4 or rank(result) != 4 or (dims(table) or ())[-1:] != lanes.shape[-1:]:
        return ()
    if any(term.table is not None for lane in lanes.flat for term in lane.terms):
        return ()
    scaled = [
        Lane(tuple(term._replace(table=table, table_lane=place) for term in lane.terms))
        for place, lane in enumerate(lanes.flat)
    ]
    return [np.array(scaled, object).reshape(lanes.shape)]


def twins(table: ir.Value, constants: Constants) -> list[Hashable]:
    """A label for each lane of a table. Lanes with one label hold the same numbers on every run."""
    return list(_labels(table, 1, constants, _MOST_STEPS).flat)


def _labels(value: ir.Value, count: int, constants: Constants, steps: int) -> np.ndarray:
    """Over the last `count` axes, whose sizes are fixed."""
    shape = tuple(map(int, (dims(value) or ())[-count:]))
    if (numbers := constants.get(value)) is not None:
        columns = numbers.reshape(-1, int(np.prod(shape))).T
        return np.array([hash(each.tobytes()) for each in columns], object).reshape(shape)
    node = value.producer()
    found = _inherited(node, value, count, constants, steps - 1) if node and not node.domain and steps else None
    own = [f"{value.name}:{place}" for place in range(int(np.prod(shape)))]
    return np.array(own, object).reshape(shape) if found is None else found.reshape(shape)


def _inherited(node: ir.Node, value: ir.Value, count: int, constants: Constants, steps: int) -> np.ndarray | None:
    op, shape = node.op_type, dims(value) or ()
    data = [each for each in present_inputs(node) if static_size(dims(each)) != 1 or op == "Concat"]
    data = data if op in ("Concat", "Mul", "Div") else present_inputs(node)[:1]
    if not data or any(dims(each) is None for each in data):
        return None
    given, leading = dims(data[0]) or (), len(shape) - count
    if _keeps_lanes(node, count, constants) and len(data) == 1 and given[-count:] == shape[-count:]:
        labels = _labels(data[0], count, constants, steps)
        return np.vectorize(lambda label: f"{label} {value.name}", otypes=[object])(labels)
    if len(given) <= leading or any(static_size((dims(each) or ())[leading:]) is None for each in data):
        return None
    arrays = [_labels(each, len(given) - leading, constants, steps) for each in data]
    results = _moved(node, [each.reshape((1,) * leading + each.shape) for each in arrays], leading, constants)
    return results[list(node.outputs).index(value)] if results else None


def _keeps_lanes(node: ir.Node, count: int, constants: Constants) -> bool:
    """Whether it treats all lanes alike, given that it keeps the sizes of the last axes."""
    op, given = node.op_type, rank(input_of(node)) or 1
    if op == "Transpose":
        return list(attribute(node, "perm", ()))[-count:] == list(range(given - count, given))
    if op in PICKS:
        axes = constants.argument(node, "axes") if op == "Slice" else [attribute(node, "axis", 0)]
        return axes is not None and all(axis % given < given - count for axis in axes or [0])
    return op in UNARY or op in RESHAPES or op in (*_STRETCHES, "Mul", "Div")
