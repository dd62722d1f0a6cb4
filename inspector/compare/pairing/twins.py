"""Find the source tensor that holds the same numbers as a converted one, in whatever axis order."""

import itertools
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.compare.measure import as_dtype_of, measure, tolerance_for
from inspector.compare.pairing.pairs import draw_differently, is_random
from inspector.compare.reference import Reference
from inspector.graph.nodes import name_of
from inspector.graph.permutations import Perm, channels_first, inverse, is_identity, permute
from inspector.lowering import rule_for

_SATURATING = ("softmax", "softmaxwithloss", "sigmoid", "hardsigmoid", "tanh", "sign", "round", "floor", "ceil")
_HEAVY = re.compile(r"(?i:.*(conv|matmul|gemm|einsum|innerproduct|fullyconnected).*)|fc|linear_v2")
_MOST_CANDIDATES = 160
_SAMPLES = 64
_MASK = 1e3


class Twin(NamedTuple):
    source: ir.Value
    axes: Perm | None
    error: float = 0.0
    is_unsure: bool = False
    other_orders: tuple[Perm | None, ...] = ()
    """Of later source tensors that fit as well, since the source itself transposes this one."""


def _is_saturating(node: ir.Node) -> bool:
    """In any framework's spelling."""
    return node.op_type.lower().replace("_", "") in _SATURATING


def is_heavy(node: ir.Node) -> bool:
    """Converters add and drop small ops freely, but keep these, so they measure distance in both graphs."""
    return _HEAVY.fullmatch(node.op_type) is not None


def usual_orders(rank: int) -> list[Perm | None]:
    return [None, *dict.fromkeys([channels_first(rank), inverse(channels_first(rank))])] if rank > 2 else [None]


def orders_giving(
    source: Sequence[int], shape: Sequence[int], preferred: Iterable[Perm | None]
) -> Iterator[Perm | None]:
    """The axis orders that turn one shape into the other and differ in more than axes of size 1."""
    if sorted(source) != sorted(shape):
        return
    seen, plain = set(), tuple(range(len(source)))
    others = itertools.permutations(plain) if len(plain) <= 6 else ()
    for order in itertools.chain((each or plain for each in preferred), others):
        if len(order) == len(source) and permute(source, order) == tuple(shape):
            essence = tuple(axis for axis in order if source[axis] != 1)
            if essence not in seen:
                seen.add(essence)
                yield None if is_identity(order) else order


class Twins:
    def __init__(self, reference: Reference, tolerance: float | None) -> None:
        self.reference, self._tolerance = reference, tolerance
        self.basis = (reference, tolerance)
        """What its answers depend on."""
        graph = reference.source.model.graph
        values = [*graph.inputs, *(value for node in graph for value in node.outputs)]
        self.position = {value: index for index, value in enumerate(values)}
        self._random = np.random.default_rng(0)
        self._shapes: dict[ir.Value, tuple[int, ...]] = {}
        self._equals: dict[ir.Value, list[ir.Value]] = {}
        """For a twin, the others that fitted as well. Converters merge repeated nodes, so one stands for them all."""

    def array(self, value: ir.Value, axes: Perm | None = None) -> np.ndarray:
        array = self.reference.load(name_of(value))
        assert array is not None
        return array if axes is None else array.transpose(axes)

    def shape(self, value: ir.Value) -> tuple[int, ...]:
        if value not in self._shapes:
            self._shapes[value] = self.array(value).shape
        return self._shapes[value]

    def below(self, anchors: Iterable[ir.Value], heavy_ops: int) -> list[ir.Value]:
        """The anchors, and the tensors at most this many heavy ops downstream of them, earliest first."""
        spent = dict.fromkeys(sorted(anchors, key=self.position.__getitem__), 0)
        frontier = [*spent, *(equal for anchor in spent for equal in self._equals.get(anchor, ()))]
        for value in frontier:
            for node in value.consumers():
                cost = spent.get(value, 0) + is_heavy(node)
                if cost <= heavy_ops and len(spent) < _MOST_CANDIDATES:
                    for output in node.outputs:
                        if output not in spent and output in self.position:
                            spent[output] = cost
                            frontier.append(output)
        return sorted((value for value in spent if value.name in self.reference.files), key=self.position.__getitem__)

    def tolerance(self, value: ir.Value, dtype: np.dtype) -> float:
        if dtype.kind != "f":
            return 0.0
        rule = rule_for(node) if (node := value.producer()) is not None else None
        return self._tolerance or max(tolerance_for(dtype), rule.tolerance or 0 if rule else 0)

    def hides_errors(self, twin: Twin, maker: ir.Node | None) -> bool:
        """Whether it is of a kind that agrees whatever the layers above it did."""
        is_discrete = self.array(twin.source).dtype.kind != "f"
        return twin.is_unsure or is_discrete or (maker is not None and _is_saturating(maker))

    def saturated_share(self, value: ir.Value) -> float:
        """The share of its elements that sit at its lowest or highest value, where they say little of their inputs."""
        array = self.array(value)
        if array.dtype.kind != "f" or array.size <= 2:
            return 0.0
        low, high = float(array.min()), float(array.max())
        margin = self.tolerance(value, array.dtype) * max(abs(low), abs(high))
        return (np.count_nonzero((array <= low + margin) | (array >= high - margin)) - 2) / (array.size - 2)

    def best(
        self, actual: np.ndarray, candidates: Iterable[ir.Value], orders: Sequence[Perm | None], any_order: bool
    ) -> Twin | None:
        """The lowest error within tolerance, then the earliest tensor. Most candidates fail on a few elements."""
        if actual.size == 0 or actual.dtype.kind not in "fiub":
            return None
        probe = tuple(self._random.integers(0, size, _SAMPLES) for size in actual.shape)
        sample, scale = actual[probe].astype(float), float(np.abs(actual.astype(np.float32, copy=False)).max())
        found: list[Twin] = []
        for value in (each for each in candidates if sorted(self.shape(each)) == sorted(actual.shape)):
            whole = self.array(value)
            if (whole.dtype.kind == "f") != (actual.dtype.kind == "f") or whole.dtype.kind == "U":
                continue
            tolerance = self.tolerance(value, whole.dtype)
            for axes in orders_giving(whole.shape, actual.shape, orders):
                expected = whole if axes is None else whole.transpose(axes)
                if not any_order and not any(_is_same_order(whole, axes, each) for each in orders):
                    continue
                with np.errstate(invalid="ignore"):
                    if (np.abs(expected[probe] - sample) > 2 * tolerance * scale).any():
                        continue
                difference = measure(expected, as_dtype_of(expected, actual))
                if not (
                    difference.exceeds(tolerance)
                    or difference.proves_nothing
                    or _differs_beside_mask(expected, actual, scale, tolerance)
                ):
                    found.append(Twin(value, axes, difference.error or 0.0, bool(np.ptp(actual.astype(float)) == 0)))
                    break
        best = min(found, key=lambda twin: twin.error, default=None)
        if best is None or best.is_unsure:
            return best
        equals = [each for each in found if each.error == best.error and each is not best]
        known = self._equals.get(best.source, ())
        self._equals[best.source] = list(dict.fromkeys([*known, *(each.source for each in equals)]))
        return best._replace(other_orders=tuple({each.axes: None for each in equals if each.axes != best.axes}))

    def random(self, node: ir.Node, shape: Sequence[int], taken: Container[ir.Value]) -> Twin | None:
        """No two runs of a random op agree, so its twin is its namesake or the next one of its kind and shape."""
        model = self.reference.source.model
        alike = (each for each in model.graph if is_random(each, model) and not draw_differently(each, node))
        for each in sorted(alike, key=lambda each: each.name != node.name):
            if (value := each.outputs[0]) not in taken and value.name in self.reference.files:
                for axes in orders_giving(self.shape(value), shape, usual_orders(len(shape))):
                    return Twin(value, axes)
        return None


def _differs_beside_mask(expected: np.ndarray, actual: np.ndarray, scale: float, tolerance: float) -> bool:
    """Attention adds a mask of about -1e9 to its scores, and beside that any scores would agree."""
    if not scale >= _MASK or expected.dtype.kind != "f":
        return False
    size = np.abs(expected.astype(np.float32))
    is_small = size < size.max() / _MASK * 10
    if not is_small.any() or not (is_small | (size > size.max() / 10)).all():
        return False
    return measure(expected[is_small], as_dtype_of(expected, actual)[is_small]).exceeds(tolerance)


def _is_same_order(array: np.ndarray, found: Perm | None, wanted: Perm | None) -> bool:
    plain = tuple(range(array.ndim))
    if len(wanted or plain) != array.ndim:
        return False
    return [a for a in found or plain if array.shape[a] != 1] == [a for a in wanted or plain if array.shape[a] != 1]
