"""Where agreement stops, find the tensor that is to blame, and the source tensor that it should have been."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import onnx_ir as ir

from inspector.compare.pairing.board import Board
from inspector.compare.pairing.lookup import squeezed
from inspector.graph.kinds import KEEPS_VALUES, NO_KIND, WEIGHTED, Kind, depth_of, kind_of
from inspector.graph.nodes import name_of
from inspector.graph.origins import Origin

_SUSPECTS_WITHIN_WEIGHTED, _SUSPECTS_WITHIN_STEPS = 4, 40
_MOST_GUESSES, _MOST_WITNESSES, _WITNESSES_WITHIN_WEIGHTED = 6, 24, 3
_CLEARLY_BETTER = 4
_LANDMARKS = (WEIGHTED, Kind.POOL, Kind.RESAMPLING, Kind.NORM, Kind.SOFTMAX, Kind.ACTIVATION)
"""Ops that a converter may respell, but cannot do without."""

Stalled = dict[ir.Value, None]


def _landmark(node: ir.Node | None) -> Kind:
    return next((each for each in _LANDMARKS if kind_of(node) & each), NO_KIND)


class Culprits:
    """A guess at a tensor's origin is proven if feeding it makes a later tensor agree. Failing that, it is likely."""

    def __init__(self, board: Board) -> None:
        self._board, self._lookup = board, board.lookup
        self._drops_unit_axes = board.trial.subject.runner.drops_unit_axes
        self._cleared: set[object] = set()
        self._accounted: set[ir.Value] = set()

    def prove_one(self) -> bool:
        """A lost op leaves a tensor that agrees with too early an origin, so those that are paired come first."""
        board, stalled = self._board, dict.fromkeys(self._board.stalled())
        entering = [value for value in board.reads if self._may_lack_an_op(value, stalled)]
        inner = [value for value in stalled if self._is_suspect(value)]
        return (
            any(self._prove(value, self._later_origins, stalled) for value in entering)
            or any(map(self._blame_lost_activation, entering))
            or any(self._prove(value, self._guesses, stalled) for value in inner)
            or any(self._prove(value, self._guesses_of_other_shapes, stalled) for value in inner)
        )

    def account_for_the_rest(self) -> bool:
        """Give each landmark without a pair its likely origin, so that no later pair can pardon it."""
        board, stalled, likely = self._board, dict.fromkeys(self._board.stalled()), dict[ir.Value, Origin]()
        covered = set[ir.Value]()  # what follows a new pair must wait for it
        for value, reads in board.reads.items():
            if value in board.pairs:
                continue
            if not covered.isdisjoint(reads):
                covered.add(value)
            elif self._needs_a_row(value, value in stalled):
                self._accounted.add(value)
                if origin := self._likely_origin(value):
                    likely[value] = replace(origin, is_unsure=value not in board.broken)
                    covered.add(value)
        for value, origin in likely.items():
            board.pair(value, origin, is_fixed=value in board.broken)
        return bool(likely)

    def _prove(self, value: ir.Value, guesses: Callable[[ir.Value], list[Origin]], stalled: Stalled) -> bool:
        """Guesses that have failed are tried again once their readers' other inputs have pairs."""
        board = self._board
        context = frozenset((board.places[each].cuts, each in stalled) for each in (value, *board.readers[value]))
        if (key := (value, guesses.__name__, context)) in self._cleared:
            return False
        self._cleared.add(key)
        board.trial.progress.report(f"Looking for the fault near {value.name}")
        if guess := next(
            (each for each in guesses(value)[:_MOST_GUESSES] if self._is_proven(value, each, stalled)), None
        ):
            board.pair(value, guess, is_fixed=True)
        return guess is not None

    def _is_suspect(self, value: ir.Value) -> bool:
        board, place = self._board, self._board.places[value]
        is_known = board.is_current(value) and (value in board.sketches or value in board.broken)
        is_near = place.weighted <= _SUSPECTS_WITHIN_WEIGHTED and place.steps <= _SUSPECTS_WITHIN_STEPS
        return is_known and is_near and value not in board.pairs and value not in board.fixed

    def _may_lack_an_op(self, value: ir.Value, stalled: Stalled) -> bool:
        """If an activation reads it, that one is to blame, unless its own op does nothing, as with a bias of zeros."""
        board, readers = self._board, self._board.readers[value]
        if board.is_open(value) or value in board.fixed or not readers:
            return False
        if any(each in stalled for each in readers):  # beside that reader, a copy may lead to another
            readers = list(self._past_copies(readers, stalled))
        is_idle = not kind_of(value.producer()) and board.pairs[value] in map(board.pairs.get, board.reads[value])
        blamed = NO_KIND if is_idle else Kind.ACTIVATION | Kind.CLIP
        return all(
            (each in stalled or each in board.fixed) and not kind_of(each.producer()) & blamed for each in readers
        )

    def _past_copies(self, values: list[ir.Value], stalled: Stalled) -> Iterator[ir.Value]:
        for value in values:
            is_copy = value not in stalled and kind_of(value.producer()) & KEEPS_VALUES and self._board.readers[value]
            yield from self._past_copies(self._board.readers[value], stalled) if is_copy else [value]

    def _guesses(self, value: ir.Value) -> list[Origin]:
        """Source tensors of its shape, the likeliest first."""
        lookup, place, origins = self._lookup, self._board.places[value], list[Origin]()
        for name in self._candidates(value) if (sketch := self._board.sketches.get(value)) else ():
            assert sketch is not None
            if len(sketch.shape) == 2 and lookup.holds_the_same(name, sketch):
                continue  # dense weights may have been reordered to suit a flatten, so another order there is no fault
            # The order that it inherits may be part of the fault.
            found = [
                each for orders in (place.orders, ()) for each in lookup.arrangements(name, sketch.shape, orders)[:1]
            ]
            is_squeezed = self._drops_unit_axes and squeezed(lookup.reference.shapes[name]) == squeezed(sketch.shape)
            may_be_flat = is_squeezed or (kind_of(value.producer()) & WEIGHTED and name in lookup.of_the_size(sketch))
            is_flattened = not found and may_be_flat
            origins += [Origin(name, shape=sketch.shape)] if is_flattened else dict.fromkeys(found)
        return self._ranked(value, origins)

    def _guesses_of_other_shapes(self, value: ir.Value) -> list[Origin]:
        """The shape may be the fault, and a tensor that cannot be computed has none."""
        lookup, orders, sketch = self._lookup, self._board.places[value].orders, self._board.sketches.get(value)
        origins = []
        for name in self._candidates(value):
            shape = lookup.reference.shapes[name]
            is_related = sketch is None or len(shape) == len(sketch.shape) or lookup.holds_the_same(name, sketch)
            if is_related and not (sketch and lookup.arrangements(name, sketch.shape)):
                origins.append(Origin(name, next((each for each in orders if len(each or shape) == len(shape)), None)))
        return self._ranked(value, origins)

    def _candidates(self, value: ir.Value) -> Iterator[str]:
        lookup, place, sketch = self._lookup, self._board.places[value], self._board.sketches.get(value)
        for name in self._board.region(place.anchor, place.depth + 1):
            own = lookup.sketch(name)
            if own and Kind.COPY not in kind_of(lookup.producer(name)) and own.is_float == (sketch or own).is_float:
                yield name

    def _ranked(self, value: ir.Value, origins: list[Origin]) -> list[Origin]:
        lookup, place, sketch = self._lookup, self._board.places[value], self._board.sketches.get(value)

        def score(origin: Origin) -> float:
            likeness = (lookup.likeness(sketch, origin) if sketch else 0) + (origin.axes in place.orders)
            # A branch that passes its input on holds the same numbers as that, but only on this sample.
            likeness += Kind.BRANCH in kind_of(lookup.producer(origin.tensor))
            likeness -= 0.1 * bool(origin.shape)  # the source may go on to that shape itself
            return likeness + self._resemblance(value, origin.tensor) - abs(lookup.depth[origin.tensor] - place.depth)

        return sorted(origins, key=score, reverse=True)

    def _later_origins(self, value: ir.Value) -> list[Origin]:
        """For a tensor that agrees: what the source makes of it next, or the same with no transpose."""
        lookup, paired = self._lookup, self._board.pairs[value]
        shape, own = lookup.shape(paired), lookup.sketch(paired.tensor)
        kind = lookup.reference.dtypes[paired.tensor].kind
        later = (
            name
            for name in self._board.region(value, lookup.depth[paired.tensor])
            if lookup.reference.dtypes[name].kind == kind and not lookup.holds_the_same(name, own)
        )
        origins = [each for name in later for each in lookup.arrangements(name, shape, [paired.axes])[:1]]
        is_flattened = any(Kind.RESHAPE in kind_of(each) for each in value.consumers())  # the weights' order, then
        if paired.axes is not None and own is not None and own.shape == shape and not is_flattened:
            origins.append(Origin(paired.tensor))
        return sorted(origins, key=lambda each: -self._resemblance(value, each.tensor))

    def _resemblance(self, value: ir.Value, name: str) -> float:
        """Whether the two are made by the same kind of op, and more so, whether they are read by one."""
        source = self._lookup.reference.source.tensors[name]
        is_made_alike = kind_of(value.producer()) == kind_of(source.producer())
        return 0.2 * is_made_alike + 0.5 * bool(_next_kinds(value) & _next_kinds(source))

    def _is_proven(self, value: ir.Value, guess: Origin, stalled: Stalled) -> bool:
        board, lookup = self._board, self._lookup
        if not (witnesses := self._witnesses(value, stalled)):
            return False
        sketches, fed = board.run(witnesses, {value: guess}).sketches, lookup.sketch(guess.tensor)
        later = set(lookup.below([guess.tensor], lookup.depth[guess.tensor] + _WITNESSES_WITHIN_WEIGHTED + 3))
        for each, sketch in ((each, sketches[name_of(each)]) for each in witnesses if each.name in sketches):
            limit = max(board.tolerance, 2e-5, board.trial.subject.rounding * board.places[each].is_rounded)
            for name in () if sketch.is_flat else later.intersection(lookup.near(sketch, limit)):
                # What is merely moved about agrees after any guess.
                if lookup.holds_the_same(name, fed) and not (each.is_graph_output() and self._is_output(name)):
                    continue
                for origin in lookup.arrangements(name, sketch.shape):
                    before = lookup.distance(board.sketches[each], origin) if each in board.sketches else float("inf")
                    if (now := lookup.distance(sketch, origin)) <= limit and now * _CLEARLY_BETTER < before:
                        return True
        return False

    def _is_output(self, name: str) -> bool:
        return self._lookup.reference.source.tensors[name].is_graph_output()

    def _witnesses(self, start: ir.Value, stalled: Stalled) -> list[ir.Value]:
        board, depths = self._board, {start: 0}
        pending = [start]
        for value in pending:
            for reader in board.readers[value] if value is start or value not in board.pairs else ():
                depth = depths[value] + depth_of(reader.producer())
                is_near = depth <= _WITNESSES_WITHIN_WEIGHTED and len(depths) <= _MOST_WITNESSES
                if reader in stalled and reader not in depths and is_near:
                    depths[reader] = depth
                    pending.append(reader)
        return [value for value in stalled if value in depths and value is not start]

    def _blame_lost_activation(self, value: ir.Value) -> bool:
        """The source goes on to an activation and nothing else, and the conversion goes straight to a weighted op."""
        board, lookup, origin = self._board, self._lookup, self._board.pairs[value]
        source = lookup.reference.source.tensors[origin.tensor]
        while len(readers := source.consumers()) == 1 and Kind.COPY in kind_of(readers[0]):
            source = readers[0].outputs[0]
        if len(readers) != 1 or Kind.ACTIVATION not in kind_of(readers[0]) or _next_kinds(value) != {WEIGHTED}:
            return False
        name = name_of(readers[0].outputs[0])
        if lookup.sketch(name) is None or lookup.holds_the_same(name, lookup.sketch(origin.tensor)):
            return False
        board.pair(value, replace(origin, tensor=name), is_fixed=True)
        return True

    def _needs_a_row(self, value: ir.Value, is_stalled: bool) -> bool:
        board = self._board
        if value in self._accounted or value in board.fixed or not board.is_current(value) or value.is_graph_output():
            return False
        if value in board.broken:
            return is_stalled
        if value not in board.sketches or not (landmark := self._landmark_at(value)):
            return False
        if not is_stalled:
            return landmark == WEIGHTED
        # With only small ops between it and a pair that fails, the two are one layer.
        return any(_landmark(each.producer()) for each in self._after(value))

    def _landmark_at(self, value: ir.Value) -> Kind:
        """A weighted op whose own result may have no pair is answered for by the next."""
        board, above = self._board, self._board.reads[value]
        while above and above[0] in board.fixed and above[0] not in board.pairs and above[0] in board.reads:
            if kind_of(above[0].producer()) & WEIGHTED:
                return WEIGHTED
            above = board.reads[above[0]]
        return _landmark(value.producer())

    def _after(self, start: ir.Value) -> Iterator[ir.Value]:
        """The tensors that follow, up to and with the next pairs, the nearest first."""
        board, pending = self._board, [start]
        for value in pending:
            for reader in board.readers[value] if value is start or value not in board.pairs else ():
                if reader not in pending and len(pending) < _SUSPECTS_WITHIN_STEPS:
                    pending.append(reader)
                    yield reader

    def _likely_origin(self, value: ir.Value) -> Origin | None:
        """Of the same shape and depth, behind the same kind of op, and on the way to the pairs that follow."""
        board, lookup, place = self._board, self._lookup, self._board.places[value]
        ends = {board.pairs[each].tensor for each in self._after(value) if each in board.pairs}
        taken = {origin.tensor for origin in board.pairs.values()}
        landmark, is_broken = self._landmark_at(value), value in board.broken
        for guess in self._guesses_of_other_shapes(value) if is_broken else self._guesses(value):
            name = guess.tensor
            is_level = lookup.depth[name] == place.depth or Kind.BLOCK in kind_of(value.producer())
            is_alike = landmark == WEIGHTED or landmark == _landmark(lookup.producer(name))
            leads_on = ends <= set(lookup.below([name], max(map(lookup.depth.__getitem__, ends), default=0)))
            if name not in taken and leads_on and (is_broken or (is_level and is_alike)):
                return guess
        return None


def _next_kinds(value: ir.Value) -> set[Kind]:
    """Of the first ops after a tensor that do more than move it about."""
    readers, kinds = list(value.consumers()), set()
    for node in readers:
        if kind_of(node) & KEEPS_VALUES:
            readers += (reader for each in node.outputs for reader in each.consumers() if reader not in readers)
        elif Kind.MEASURE not in kind_of(node):
            kinds.add(_landmark(node))
    return kinds
