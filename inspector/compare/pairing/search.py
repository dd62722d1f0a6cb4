"""Pair another tool's conversion with its source, by value.

The conversion is run whole, and each tensor is looked up among the source's. One with no origin is normal, since
converters split and merge ops. Only where agreement stops is it cut and searched, so the cost grows with the faults.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import onnx_ir as ir

from inspector.compare.pairing.board import Board, Place
from inspector.compare.pairing.culprits import Culprits
from inspector.compare.pairing.ends import fitting_orders, input_pairings, pair_outputs
from inspector.compare.pairing.hidden import hidden_layers
from inspector.compare.pairing.lookup import Lookup, squeezed
from inspector.compare.pairing.pairs import Pair, Pairing, cut_into_layers
from inspector.compare.tolerance import tolerance_of
from inspector.compare.trial import Measured, Trial
from inspector.graph.boundary import find_tensor
from inspector.graph.data_flow import draw_differently, is_random
from inspector.graph.kinds import KEEPS_VALUES, kind_of
from inspector.graph.nodes import dims, name_of
from inspector.graph.origins import Ends, Origin
from inspector.workers.sketch import Sketch

_NEARLY = 1e-3
"""So near a tensor is paired, to be judged later: a fault must not pass for a tensor without an origin."""
_AS_NEAR = 4
_SHAKEN = 0.5
"""A layer that uses this share of its tolerance may have been fed a wrong pair."""
_FIRST_REACH, _STEPS_PER_WEIGHTED = 8, 25


class _Score(NamedTuple):
    """How a pair did when it was last measured."""

    basis: object
    """Its origin and those of the cuts above it. It is measured again if they change."""
    share: float
    """Its error over its tolerance."""


def search(trial: Trial) -> Pairing:
    return _best_start(trial).finish()


def agreement(trial: Trial) -> tuple[bool, int]:
    """Whether every output agrees with some source tensor in an uncut run, and how many tensors do."""
    start = _best_start(trial)
    return start.has_all_outputs, len(start.board.pairs)


def _best_start(trial: Trial) -> "_Search":
    lookup, attempts = Lookup(trial.reference), []
    for inputs in input_pairings(lookup, trial.subject.model.graph):
        attempts.append(_Search(Board(trial, lookup, inputs), trial.subject.pins or {}))
        if attempts[-1].has_all_outputs:
            break
    return max(attempts, key=lambda each: (each.has_all_outputs, len(each.board.pairs)))


class _Search:
    """One attempt, for one pairing of the inputs."""

    def __init__(self, board: Board, pins: Mapping[str, str | None]) -> None:
        self.board, self._lookup, self._trial = board, board.lookup, board.trial
        self._pins = pins
        self._limit = max(_NEARLY, board.tolerance)
        self._scores: dict[ir.Value, _Score] = {}
        self._exact: set[ir.Value] = set()
        """The pairs whose layers have no rounded weights."""
        self._withdrawn: dict[ir.Value, Origin | None] = {}
        """The pairs that were taken back, with the origin that each had. None once it has come back for good."""
        for converted, source in pins.items():
            self._pin(find_tensor(board.trial.tensors, converted), source)
        self._advance(math.inf)

    @property
    def has_all_outputs(self) -> bool:
        return all(value in self.board.pairs for value in self.board.graph.outputs if value in self.board.reads)

    def finish(self) -> Pairing:
        """Each move says whether it changed anything. After one that did, the cheapest is tried again.

        In order: pair by value near the pairs; join two halves of a layer; prove a culprit; pair by value everywhere;
        measure the pairs; give the remaining weighted layers their likely pairs; restore a withdrawn pair.
        """
        culprits, reach = Culprits(self.board), float(_FIRST_REACH)
        while True:
            self._trial.progress.report(f"Pairing tensors: {len(self.board.pairs):,} so far")
            if self._advance(reach):
                reach *= 2
            elif self._join_halves() or culprits.prove_one():
                reach = _FIRST_REACH
            elif not (self._advance(math.inf) or self._measure() or culprits.account_for_the_rest() or self._restore()):
                pairing = self._pairing()
                return replace(pairing, doubts=tuple(hidden_layers(self._trial, pairing)))

    def _pin(self, value: ir.Value, source: str | None) -> None:
        """Where the shapes allow both, the source's images are taken to be as its framework has them."""
        reference = self._trial.reference
        self.board.fixed.add(value)
        if source is not None and (name := name_of(find_tensor(reference.source.tensors, source))) in reference.shapes:
            orders = fitting_orders(reference.shapes[name], dims(value)) or [None]
            is_moved = len(orders) > 1 and orders[0] is None and reference.source.file.is_channels_last
            self.board.pair(value, Origin(name, orders[is_moved]))

    def _advance(self, reach: float) -> bool:
        """Run the open tensors that lie within `reach` weighted ops of the pairs, and pair those that agree."""
        board = self.board
        board.update_places()
        stale = dict.fromkeys(
            value
            for value, place in board.places.items()
            if board.is_open(value) and not board.is_current(value)
            if place.weighted <= reach and place.steps <= reach * _STEPS_PER_WEIGHTED
        )
        if not stale:
            return False
        board.sketch(list(stale))
        noisy = {value for value in stale if board.places[value].is_rounded}
        by_chance = set[ir.Value]()  # what ran on the conversion's own random numbers must run again
        for value in self._trial.progress.through(board.reads):
            place = board.place(value)
            if not by_chance.isdisjoint(board.reads[value]):
                by_chance.add(value)
            elif value in stale and value in board.sketches and value not in board.fixed:
                self._pair_by_value(value, board.sketches[value], place, value in noisy)
                if value in board.pairs and value in board.fixed:
                    by_chance.add(value)
        return True

    def _pair_by_value(self, value: ir.Value, sketch: Sketch, place: Place, is_noisy: bool) -> None:
        """The nearest tensor wins, then the one of the same depth, name and kind, then the earliest.

        After rounded weights, nearness cannot tell a tensor from the next, so the first in turn wins.
        """
        board, lookup, node = self.board, self._lookup, value.producer()
        if node is not None and is_random(node, self._trial.subject.model):
            self._pair_random(value, node, sketch)
            return
        exact = board.tolerance / 2 if value in self._withdrawn else self._limit
        # A float layer that is a little off needs its pair too, or the next rounded one would pardon it.
        is_lenient = (is_noisy or value not in board.pairs) and value not in self._withdrawn
        limit = max(exact, board.rounded_limit) if is_lenient else exact
        limit = min(limit, lookup.distance(sketch, board.pairs[value]) / 2) if value in board.pairs else limit
        names = lookup.near(sketch, limit) if sketch.is_float or not sketch.is_flat else []
        names = [name for name in names if lookup.depth[name] == place.depth or not sketch.is_flat]

        def near(origins: Iterable[Origin]) -> dict[Origin, float]:
            limits = (
                (each, limit if lookup.depth[each.tensor] == place.depth else min(limit, exact)) for each in origins
            )
            return {each: distance for each, most in limits if (distance := lookup.distance(sketch, each)) <= most}

        distances = near(each for name in names for each in lookup.arrangements(name, sketch.shape, place.orders))
        if not distances and place.weighted:  # a dense layer is often run on a flattened batch, or as a convolution
            distances = near(Origin(name, shape=sketch.shape) for name in names if sketch.shape)
        if not distances and self._trial.subject.runner.drops_unit_axes:
            alike = (name for name in names if squeezed(lookup.reference.shapes[name]) == squeezed(sketch.shape))
            distances = near(Origin(name, shape=sketch.shape) for name in alike if sketch.shape)
        if not distances:
            return

        anchor = board.pairs.get(place.anchor) if place.anchor is not None else None
        first = lookup.position.get(anchor.tensor, 0) + (not kind_of(node) & KEEPS_VALUES) if anchor else 0

        def rank(origin: Origin) -> tuple[int, bool, bool, int]:
            name, position = origin.tensor, lookup.position[origin.tensor]
            is_unlikely = position < first if is_noisy else kind_of(lookup.producer(name)) != kind_of(node)
            return abs(lookup.depth[name] - place.depth), name != value.name, is_unlikely, position

        least = min(distances.values()) * (_AS_NEAR if is_noisy else 1)
        best, *others = sorted((each for each, distance in distances.items() if distance <= least), key=rank)
        board.pair(value, replace(best, is_unsure=sketch.is_flat))
        board.equals[value] = [each for each in others if distances[each] == distances[best]]

    def _pair_random(self, value: ir.Value, node: ir.Node, sketch: Sketch) -> None:
        """No two runs of a random op agree, so its origin is its namesake or the next one of its kind and shape."""
        reference, taken = self._trial.reference, {origin.tensor for origin in self.board.pairs.values()}
        model = reference.source.file.model
        alike = (each for each in model.graph if is_random(each, model) and not draw_differently(each, node))
        for each in sorted(alike, key=lambda each: each.name != node.name):
            if (name := name_of(each.outputs[0])) not in taken and name in reference.shapes:
                for origin in self._lookup.arrangements(name, sketch.shape):
                    self.board.pair(value, origin, is_fixed=True)
                    return

    def _pairing(self) -> Pairing:
        board = self.board
        outputs = pair_outputs(
            self._lookup, board.graph, board.pairs, board.sketches, max(self._limit, board.rounded_limit)
        )

        def origin_of(value: ir.Value) -> Origin | None:
            """An output gets one row, by the stricter pairing, unless its readers need another origin."""
            end, found, lookup = outputs.get(name_of(value)), board.pairs.get(value), self._lookup
            if end is None or not board.readers.get(value):
                return end or found
            is_same = found is not None and lookup.shape(end) == lookup.shape(found)
            return (
                end if found and is_same and lookup.holds_the_same(found.tensor, lookup.sketch(end.tensor)) else found
            )

        return cut_into_layers(self._trial.reference, self._trial.subject, origin_of, Ends(board.inputs, outputs))

    def _measure(self) -> bool:
        """Judge the pairs that are new, or have new pairs above them, as the check will. False if there are none."""
        board, pairing = self.board, self._pairing()
        cuts = pairing.cuts
        made = (pair for pair in reversed(pairing.pairs) if pair.node is not None and not pair.gap)
        judged = {board.trial.tensors[pair.converted]: pair for pair in made}
        basis = {pair: (pair.origin, {name: cuts.get(name) for name in pair.layer.above}) for pair in judged.values()}
        known = {
            value for value, score in self._scores.items() if value in judged and score.basis == basis[judged[value]]
        }
        if not (fresh := {pair: value for value, pair in judged.items() if value not in known}):
            return False
        # The first time, all are run, since the check can then use the same run.
        measured = self._trial.local(pairing, [pair for pair in pairing.pairs if pair in fresh or not self._scores])
        self._scores |= {
            value: _Score(basis[pair], self._share(pair, pairing, measured)) for pair, value in fresh.items()
        }
        board.failing = {value for value in judged if value in board.pairs and self._scores[value].share > 1}
        board.passing = {value for value in judged if self._scores[value].share <= 1}
        self._exact = {value for value, pair in judged.items() if not pair.layer.allowance}
        self._withdraw(judged)
        return True

    def _share(self, pair: Pair, pairing: Pairing, measured: Measured) -> float:
        if (own := measured.differences.get(pair)) and (own.error or own.finding):
            limit = tolerance_of(self._trial, pair, pairing, own).value
            if pair.layer.allowance:  # the check will measure what its rounding explains
                limit = max(limit, self.board.rounded_limit)
            return (own.error or 0) / limit if limit and not own.finding else math.inf
        return math.inf if (failure := measured.failures.get(pair)) and failure.is_models_fault else 0.0

    def _withdraw(self, judged: Mapping[ir.Value, Pair]) -> None:
        """A pair that fails, and makes the next one fail too, may be no pair at all. Each is taken back only once."""
        board, gone = self.board, set[str]()
        shaken = (pair for value, pair in judged.items() if self._scores[value].share > _SHAKEN)
        suspects = {name for pair in shaken for name in pair.layer.above}
        for value in [each for each in board.failing - board.fixed if each.name in suspects]:
            if value in self._withdrawn:
                self._withdrawn[value] = None
                board.fixed.add(value)
            else:
                self._withdrawn[value] = board.pairs.pop(value)
                gone.add(name_of(value))
        # What read a withdrawn pair is measured again before it is a suspect.
        board.failing -= {v for v, pair in judged.items() if v.name in gone or not gone.isdisjoint(pair.layer.above)}

    def _join_halves(self) -> bool:
        """A product and its sum may both pair with one source tensor, if the product is wrong or rounding hides the
        bias. The sum is it."""
        board, count = self.board, len(self.board.pairs)
        for value in [each for each in board.failing if each in board.pairs]:
            above = board.places[value].anchor
            if value not in board.pairs or above not in board.pairs or above.name in self._pins:
                continue
            is_rounded = self._trial.subject.rounding and above not in board.fixed and above not in self._exact
            is_free = above in board.failing or is_rounded
            if is_free and self._lookup.holds_the_same(
                board.pairs[above].tensor, self._lookup.sketch(board.pairs[value].tensor)
            ):
                board.fixed.update([above, value] if above in board.failing else [above])
                del board.pairs[above]
                board.failing.discard(above)
                self._withdrawn.pop(above, None)  # or it would be restored, and joined again
        return len(board.pairs) < count

    def _restore(self) -> bool:
        """A withdrawn pair was a true one if, without it, the next still fails."""
        board = self.board
        restored = {each: origin for each in board.stalled() if (origin := self._withdrawn.get(each))}
        restored = {value: origin for value, origin in restored.items() if value not in board.pairs}
        for value, origin in restored.items():
            board.pair(value, origin, is_fixed=True)
        return bool(restored)
