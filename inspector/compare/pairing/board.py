"""The state of a search for pairs: what is paired so far, and what the other tensors gave when they last ran."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import onnx_ir as ir

from inspector.compare.pairing.lookup import Lookup
from inspector.compare.tolerance import least_tolerance
from inspector.compare.trial import Trial
from inspector.graph.data_flow import data_dependent, is_plain
from inspector.graph.formats import allowance_of
from inspector.graph.kinds import Kind, depth_of, kind_of
from inspector.graph.nodes import attribute, dependencies, is_read, name_of, upstream
from inspector.graph.origins import Origin
from inspector.graph.permutations import Perm, inverse, is_identity, permute
from inspector.workers.runner import Run
from inspector.workers.sketch import Sketch

_PRODUCTS = Kind.PRODUCT | Kind.BLOCK
_PAST_ROUNDING, _FARTHEST = 2.5, 0.4


class Place(NamedTuple):
    """Where a converted tensor lies, as seen from the pairs above it."""

    cuts: frozenset[tuple[ir.Value, Origin]] = frozenset()
    """Those pairs. It need not run again until they change."""
    anchor: ir.Value | None = None
    """The one of them that is deepest in the source."""
    depth: int = 0
    """The depth in the source at which its origin should be."""
    weighted: int = 0
    """The weighted ops since the anchor."""
    steps: int = 0
    """The nodes since the anchor."""
    orders: tuple[Perm | None, ...] = ()
    """The axis orders that it inherits, if any."""
    is_rounded: bool = False
    """Whether there are rounded weights on the way."""


class Board:
    """Only tensors that depend on the data take part."""

    def __init__(self, trial: Trial, lookup: Lookup, inputs: Mapping[str, Origin]) -> None:
        self.trial, self.lookup, self.graph = trial, lookup, trial.subject.model.graph
        self.inputs, self.tolerance = dict(inputs), least_tolerance(trial)
        live, varying = upstream(self.graph.outputs), data_dependent(trial.subject.model)
        self.reads: dict[ir.Value, list[ir.Value]] = {}
        """For every tensor in running order, those that it is computed from."""
        self.readers: dict[ir.Value, list[ir.Value]] = {value: [] for value in self.graph.inputs}
        self._rounded: set[ir.Node | None] = set()
        for node in (node for node in self.graph if node in live):
            makers = (each.producer() for each in dependencies(node) if each not in varying)
            if allowance_of(node) or (not self._rounded.isdisjoint(makers) and Kind.MEASURE not in kind_of(node)):
                self._rounded.add(node)
            read = [value for value in dict.fromkeys(dependencies(node)) if value in varying]
            for value in (value for value in node.outputs if value in varying and is_read(value)):
                self.reads[value], self.readers[value] = read, []
                for each in read:
                    self.readers[each].append(value)
        self.pairs = {trial.tensors[name]: origin for name, origin in inputs.items()}
        self.equals: dict[ir.Value, list[Origin]] = {}
        """The other origins that fit a pair as well. Converters merge repeated nodes, so one stands for them all."""
        self.equals |= {value: self._transposed_copies(origin) for value, origin in self.pairs.items()}
        self.fixed = set(self.graph.inputs)
        """The tensors whose pair, or lack of one, is settled."""
        self.failing: set[ir.Value] = set()
        """The pairs that do not agree, though their inputs come from the reference."""
        self.passing: set[ir.Value] = set()
        """Those that do, and the outputs that do, which may be too plain to be paired by value."""
        self.sketches: dict[ir.Value, Sketch] = {}
        self.broken: set[ir.Value] = set()
        """The tensors that could not be computed, though what they read could."""
        self.ran_on: dict[ir.Value, object] = {}
        self.places: dict[ir.Value, Place] = {}

    def pair(self, value: ir.Value, origin: Origin, is_fixed: bool = False) -> None:
        self.pairs[value] = origin
        self.equals.pop(value, None)
        if is_fixed:
            self.fixed.add(value)

    def is_open(self, value: ir.Value) -> bool:
        """Whether agreement has stopped here."""
        return value not in self.pairs or value in self.failing

    def stalled(self) -> list[ir.Value]:
        """The outputs and pairs that do not agree, and the tensors without a pair that lead to them, in order."""
        found: dict[ir.Value, None] = {}
        for value in reversed(self.reads):
            is_wrong_end = value.is_graph_output() and value not in self.passing
            leads_there = is_wrong_end or any(each in found for each in self.readers[value])
            if value in self.failing or (value not in self.pairs and leads_there):
                found[value] = None
        return list(reversed(found))

    @property
    def rounded_limit(self) -> float:
        """How far a tensor can be from its origin, with rounded weights between it and what was fed."""
        return min(_PAST_ROUNDING * self.trial.subject.rounding, _FARTHEST)

    def is_current(self, value: ir.Value) -> bool:
        return self.ran_on.get(value) == self.places[value].cuts

    def update_places(self) -> None:
        for value in self.trial.progress.through(self.reads):
            self.place(value)

    def place(self, value: ir.Value) -> Place:
        """Call it in running order."""
        node, above = value.producer(), list(map(self._seen_from_below, self.reads[value]))
        deepest = max(above, key=lambda each: (each.depth, each.weighted, each.anchor is not None), default=Place())
        cuts, weight = frozenset().union(*(each.cuts for each in above)), depth_of(node)
        orders, is_rounded = self._inherited(value, above), node in self._rounded or any(p.is_rounded for p in above)
        self.places[value] = place = Place(
            cuts,
            deepest.anchor,
            deepest.depth + weight,
            deepest.weighted + weight,
            deepest.steps + 1,
            orders,
            is_rounded,
        )
        return place

    def region(self, anchor: ir.Value | None, deepest: int) -> list[str]:
        """The source tensors from a pair's origin on, down to this depth."""
        starts = [self.pairs[anchor], *self.equals.get(anchor, ())] if anchor in self.pairs else []
        return self.lookup.below((each.tensor for each in starts), deepest)

    def run(self, wanted: Iterable[ir.Value], guess: Mapping[ir.Value, Origin] | None = None) -> Run:
        """Sketch these tensors, with the pairs above them fed from the reference."""
        names = [name_of(value) for value in wanted if is_plain(value)]
        cuts = {name_of(value): origin for value, origin in (self.pairs | dict(guess or {})).items()}
        return self.trial.run(self.trial.feeds(cuts, names), names, sketches=True)

    def sketch(self, wanted: Sequence[ir.Value]) -> None:
        run = self.run(wanted)
        failures = run.failures if self.trial.reference.has_outputs else {}  # the source may fail at the same place
        for value in wanted:
            self.ran_on[value] = self.places[value].cuts
            self.sketches.pop(value, None)
            self.broken.discard(value)
            if value.name in run.sketches:
                self.sketches[value] = run.sketches[name_of(value)]
            elif value.name in failures and all(v in self.pairs or v in self.sketches for v in self.reads[value]):
                self.broken.add(value)

    def _transposed_copies(self, origin: Origin) -> list[Origin]:
        """The source may turn its input first, where the conversion's ops take it as it comes."""
        source, order = self.trial.reference.source, origin.axes
        turns = (each for each in source.tensors[origin.tensor].consumers() if Kind.TRANSPOSE in kind_of(each))
        rank = len(self.lookup.shape(origin))
        perms = {name_of(each.outputs[0]): attribute(each, "perm", ()) for each in turns}
        backs = {name: inverse(perm) for name, perm in perms.items() if len(perm) == rank and name in self.lookup.depth}
        axes = {name: permute(back, order) if order else back for name, back in backs.items()}
        return [Origin(name, None if is_identity(each) else each) for name, each in axes.items()]

    def _seen_from_below(self, value: ir.Value) -> Place:
        if (origin := self.pairs.get(value)) is None:
            return self.places.get(value, Place())
        orders = dict.fromkeys(each.axes for each in (origin, *self.equals.get(value, ())) if not each.shape)
        return Place(frozenset([(value, origin)]), value, self.lookup.depth.get(origin.tensor, 0), 0, 0, tuple(orders))

    def _inherited(self, value: ir.Value, above: list[Place]) -> tuple[Perm | None, ...]:
        node, sketch = value.producer(), self.sketches.get(value)
        if node is None or Kind.RESHAPE in kind_of(node):
            return ()
        if sketch is None:
            return above[0].orders if above else ()
        orders, rank = list[Perm | None](), len(sketch.shape)
        for read, place in zip(self.reads[value], above, strict=True):
            shape = self.lookup.shape(self.pairs[read]) if read in self.pairs else None
            shape = self.sketches[read].shape if shape is None and read in self.sketches else shape
            # A product with no pair may have changed the order.
            if (
                shape is not None
                and len(shape) == rank
                and (read in self.pairs or not kind_of(read.producer()) & _PRODUCTS)
            ):
                orders += place.orders
        if Kind.TRANSPOSE not in kind_of(node):
            return tuple(dict.fromkeys(orders))
        if len(perm := attribute(node, "perm", ())) != rank or not orders:
            return ()
        turned = (permute(order or tuple(range(rank)), perm) for order in orders)
        # The source may have this Transpose too, and then the order stays.
        return tuple(dict.fromkeys([*(None if is_identity(each) else each for each in turned), *orders, None]))
