"""Find the source tensor that holds the same numbers as a converted one, in whatever axis order."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.compare.reference import Reference
from inspector.graph.kinds import weighted_depths
from inspector.graph.nodes import all_nodes, name_of
from inspector.graph.origins import Origin
from inspector.graph.permutations import Perm, channels_first, inverse, is_identity, permute
from inspector.workers.measure import SMALLEST_SCALE
from inspector.workers.sketch import Sketch, probes_of, sketch_of

Orders = Sequence[Perm | None]
_MOST_BELOW = 300


def usual_orders(rank: int) -> list[Perm | None]:
    return [None, *dict.fromkeys([channels_first(rank), inverse(channels_first(rank))])] if rank > 2 else [None]


def squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


class _Shelf(NamedTuple):
    """The tensors of one size, in the order of their root mean squares."""

    names: list[str]
    sizes: np.ndarray
    bounds: np.ndarray


class Lookup:
    """An index of the reference's tensors, by their values and by their places in the source."""

    def __init__(self, reference: Reference) -> None:
        self.reference, source = reference, reference.source
        self.shape = reference.shape
        self._sketches: dict[str, Sketch | None] = {}
        self._shelves: dict[tuple[int, bool], _Shelf] = {}
        depths = weighted_depths(source.graph)
        self.depth = {name: depth for name, depth in depths.items() if source.tensors.get(name) in source.varying}
        """Shapes and constants are left out."""
        self.position = {name: index for index, name in enumerate(self.depth)}
        self._by_count: dict[tuple[int, bool], list[str]] = {}
        for name in (name for name in self.depth if name in reference.shapes):
            key = math.prod(reference.shapes[name]), reference.dtypes[name].kind == "f"
            self._by_count.setdefault(key, []).append(name)

    def sketch(self, name: str) -> Sketch | None:
        if name not in self._sketches:
            array = self.reference.load(name)
            self._sketches[name] = None if array is None else sketch_of(array)
        return self._sketches[name]

    def producer(self, name: str) -> ir.Node | None:
        return self.reference.source.tensors[name].producer()

    def of_the_size(self, sketch: Sketch) -> list[str]:
        return self._by_count.get((math.prod(sketch.shape), sketch.is_float), [])

    def near(self, sketch: Sketch, limit: float) -> list[str]:
        """The tensors whose extremes and root mean square are within `limit` of its own."""
        if not sketch.probes.size or not self.of_the_size(sketch):
            return []
        if (key := (math.prod(sketch.shape), sketch.is_float)) not in self._shelves:
            self._shelves[key] = self._make_shelf(*key)
        shelf, slack = self._shelves[key], limit * sketch.scale
        start, end = np.searchsorted(shelf.sizes, [sketch.size * 0.999 - slack, sketch.size * 1.001 + slack + 1e-300])
        is_near = np.abs(shelf.bounds[start:end] - (sketch.low, sketch.high)).max(1, initial=0) <= slack
        return [shelf.names[start + index] for index in np.flatnonzero(is_near)]

    def arrangements(self, name: str, shape: Sequence[int], inherited: Orders = ()) -> list[Origin]:
        """The axis orders that give a tensor this shape. Where an inherited one does, no other counts."""
        own = self.reference.shapes[name]
        if sorted(own) != sorted(shape):
            return []
        every = itertools.permutations(range(len(own))) if len(own) <= 6 else ()
        orders = list(_orders_giving(own, shape, inherited))
        orders = orders or list(_orders_giving(own, shape, itertools.chain(usual_orders(len(own)), every)))
        return [Origin(name, axes) for axes in orders]

    def distance(self, sketch: Sketch, origin: Origin) -> float:
        """An estimate of the error, from the extremes and the probes."""
        own = self.sketch(origin.tensor)
        if own is None or own.is_float != sketch.is_float or self.shape(origin) != sketch.shape:
            return math.inf
        expected, scale = self._probes(origin, own), max(own.scale, SMALLEST_SCALE)
        differs = (expected != sketch.probes) & ~(np.isnan(expected) & np.isnan(sketch.probes))
        error = max(abs(own.low - sketch.low), abs(own.high - sketch.high)) / scale
        if differs.any():
            a, b = expected[differs].astype(float), sketch.probes[differs].astype(float)
            with np.errstate(all="ignore"):
                error = max(error, float(np.nan_to_num(np.abs(a - b) / np.maximum(np.abs(a), scale), nan=np.inf).max()))
        return math.inf if error and not own.is_float else error

    def likeness(self, sketch: Sketch, origin: Origin) -> float:
        """From 0 to 1: how closely the probes follow each other, whatever their scale and offset."""
        own = self.sketch(origin.tensor)
        if own is None or self.shape(origin) != sketch.shape or not own.probes.size:
            return 0.0
        a, b = (
            np.clip(np.nan_to_num(probes.astype(float)), each.low, each.high)
            for probes, each in ((self._probes(origin, own), own), (sketch.probes, sketch))
        )
        a, b = a - a.mean(), b - b.mean()
        return abs(float(a @ b)) / max(math.sqrt(float(a @ a) * float(b @ b)), SMALLEST_SCALE)

    def holds_the_same(self, name: str, other: Sketch | None) -> bool:
        """In any order or shape."""
        own = self.sketch(name)
        if own is None or other is None or math.prod(own.shape) != math.prod(other.shape):
            return False
        return np.allclose((own.low, own.high, own.size), (other.low, other.high, other.size), 2e-6, 0)

    def below(self, starts: Iterable[str], deepest: int) -> list[str]:
        """These tensors and the nearest after them, down to this depth, in the source's order."""
        tensors = self.reference.source.tensors
        found = dict.fromkeys(starts)
        pending = list(found)
        for name in pending:
            for node in tensors[name].consumers() if len(found) < _MOST_BELOW else ():
                for result in map(name_of, self._owners.get(node, node).outputs):
                    if result not in found and self.depth.get(result, math.inf) <= deepest:
                        found[result] = None
                        pending.append(result)
        return sorted((name for name in found if name in self.reference.shapes), key=self.position.__getitem__)

    @functools.cached_property
    def _owners(self) -> dict[ir.Node, ir.Node]:
        """For a node in a body, the If or Loop of the main graph that it belongs to."""
        return {inner: node for node in self.reference.source.graph for inner in all_nodes([node]) if inner is not node}

    def _probes(self, origin: Origin, own: Sketch) -> np.ndarray:
        return own.probes if origin.axes is None else probes_of(self.reference.stored(origin).load())

    def _make_shelf(self, count: int, is_float: bool) -> _Shelf:
        sketches = {name: sketch for name in self._by_count[count, is_float] if (sketch := self.sketch(name))}
        names = sorted(sketches, key=lambda name: sketches[name].size)
        bounds = np.array([(sketches[name].low, sketches[name].high) for name in names]).reshape(-1, 2)
        return _Shelf(names, np.array([sketches[name].size for name in names]), bounds)


def _orders_giving(source: Sequence[int], shape: Sequence[int], orders: Iterable[Perm | None]) -> Iterator[Perm | None]:
    """Of orders that differ only in axes of size 1, the first."""
    seen, plain = set(), tuple(range(len(source)))
    for order in (each or plain for each in orders):
        if len(order) == len(source) and permute(source, order) == tuple(shape):
            essence = tuple(axis for axis in order if source[axis] != 1)
            if essence not in seen:
                seen.add(essence)
                yield None if is_identity(order) else order
