"""Pair the tensors of a conversion that can only be run as a file, by running it in rounds.

Each round feeds every paired tensor from the reference, and pairs those that then agree with a source tensor. Where
that stalls there is a fault: the tensor that, once a source tensor is put in its place, makes a later one agree.
"""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.compare.measure import measure
from inspector.compare.pairing.dumps import likeness, tensors_by_key
from inspector.compare.pairing.pairs import data_dependent
from inspector.compare.pairing.twins import Twin, Twins, is_heavy, usual_orders
from inspector.files import ScratchFolder
from inspector.graph.nodes import input_of, is_read, name_of, present_inputs, upstream
from inspector.passes.prune.pass_through import is_identity
from inspector.progress import Progress
from inspector.workers.runner import Runnable, Stored
from inspector.workers.tensor_files import load_tensor

_LOST_AFTER_HEAVY_OPS = 6
_MOST_GUESSES, _MOST_SUSPECTS, _LOOK_AHEAD = 6, 12, 2
_CLOSE = 0.9


class _Place(NamedTuple):
    anchors: frozenset[ir.Value]
    """The source tensors at the nearest pairs above."""
    heavy_ops: int = 0
    """Since those pairs."""


class Rounds:
    def __init__(
        self, model: ir.Model, runnable: Runnable, twins: Twins, inputs: dict[ir.Value, Twin], progress: Progress
    ) -> None:
        self._runnable, self._twins, self._progress = runnable, twins, progress
        self._scratch, self._runs = ScratchFolder(), itertools.count()
        self._graph, self._named = model.graph, tensors_by_key(twins)
        live, varying = upstream(model.graph.outputs), data_dependent(model)
        made = (value for node in model.graph if node in live for value in node.outputs)
        self._tensors = [value for value in made if value in varying and is_read(value)]
        self.inputs, self.pairs, self.culprits = inputs, dict(inputs), set[ir.Value]()
        self.results: dict[ir.Value, Path] = {}
        self._ran_on: dict[ir.Value, object] = {}
        self._cleared: set[object] = set()
        while self._pair_those_that_agree() or self._find_culprit() or self._split_faults():
            progress.report(f"Pairing tensors: {len(self.pairs)} so far")

    @property
    def is_flawless(self) -> bool:
        return not self.culprits and all(value in self.pairs for value in self._graph.outputs)

    def doubts(self) -> tuple[str, ...]:
        """A softmax, an ArgMax or a tensor of one value may agree whatever the layers above it did."""
        places = self._places()
        ends = (value for value in self._tensors if self._is_doubtful(value, places) and places[value].heavy_ops)
        return tuple(f"The layers above {value.name} have no twins, and it may hide their errors" for value in ends)

    def _is_doubtful(self, value: ir.Value, places: Mapping[ir.Value, _Place]) -> bool:
        if value not in self.pairs:
            return value.is_graph_output()
        return places[value].heavy_ops > 0 and self._hides_errors(value, self.pairs[value])

    def _hides_errors(self, value: ir.Value, twin: Twin) -> bool:
        if (own := value.producer()) is not None and is_heavy(own):
            return False  # the layer itself is what was compared
        node = twin.source.producer()
        while node is not None and (node.op_type == "Identity" or is_identity(node)):
            node = input_of(node).producer()
        return self._twins.hides_errors(twin, node) or self._twins.saturated_share(twin.source) == 1

    def _places(self, pairs: Mapping[ir.Value, Twin] | None = None) -> dict[ir.Value, _Place]:
        places = dict[ir.Value, _Place]()
        for value in self._tensors:
            places[value] = _place(value, places, self.pairs if pairs is None else pairs)
        return places

    def _run(self, wanted: list[ir.Value], pairs: Mapping[ir.Value, Twin]) -> dict[ir.Value, Path]:
        files = self._twins.reference.files
        feeds = {name_of(value): Stored(files[name_of(twin.source)], twin.axes) for value, twin in pairs.items()}
        folder = self._scratch.path / str(next(self._runs))
        found = self._runnable.capture(feeds, map(name_of, wanted), folder, self._progress).files if wanted else {}
        return {value: found[name_of(value)] for value in wanted if value.name in found}

    def _twin_of(self, file: Path, place: _Place) -> Twin | None:
        actual = load_tensor(file)
        if place.heavy_ops > _LOST_AFTER_HEAVY_OPS:
            return None
        nearby = self._twins.below(place.anchors, place.heavy_ops + 1)
        return self._twins.best(actual, nearby, usual_orders(actual.ndim), any_order=True)

    def _pair_those_that_agree(self) -> bool:
        before = self._places()
        stale = [v for v in self._tensors if v not in self.pairs and self._ran_on.get(v) != before[v]]
        self._ran_on |= {value: before[value] for value in stale}
        fresh, places, count = self._run(stale, self.pairs), dict[ir.Value, _Place](), len(self.pairs)
        self.results |= fresh
        for value in self._tensors:
            places[value] = _place(value, places, self.pairs)
            if value in fresh and (twin := self._twin_of(fresh[value], places[value])):
                self.pairs[value] = twin
        return len(self.pairs) > count

    def _find_culprit(self) -> bool:
        """A lost activation leaves a tensor that agrees with the wrong twin, so those that are paired come first."""
        places = self._places()
        for end in (value for value in self._tensors if self._is_stalled(value, places[value])):
            trail = self._trail(end)
            read = {value for each in trail for value in _inputs(each)}
            entering = [value for value in self._tensors if value in read and value in self.pairs]
            inner = [value for value in trail if value in self.results][:_MOST_SUSPECTS]
            for value in (*entering, *inner):
                if (
                    value not in self.culprits
                    and (key := (value, places[value], self.pairs.get(value))) not in self._cleared
                ):
                    if twin := self._confirmed_guess(value, places[value]):
                        self.pairs[value] = twin
                        self.culprits.add(value)
                        return True
                    self._cleared.add(key)
        return False

    def _is_stalled(self, value: ir.Value, place: _Place) -> bool:
        return value not in self.pairs and (value.is_graph_output() or place.heavy_ops > _LOOK_AHEAD)

    def _trail(self, end: ir.Value) -> list[ir.Value]:
        """The unpaired tensors that lead to this one, in running order."""
        found = {end}
        for value in reversed(self._tensors):
            if value in found:
                found.update(each for each in _inputs(value) if each not in self.pairs)
        return [value for value in self._tensors if value in found]

    def _guesses(self, value: ir.Value, place: _Place) -> list[Twin]:
        """Its namesake, and the source tensors of its shape that it follows most closely."""
        actual, paired = load_tensor(self.results[value]), self.pairs.get(value)
        if paired is not None:
            nearby = [each for each in self._twins.below([paired.source], 0) if each is not paired.source]
        else:
            nearby = [each for each in self._twins.below(place.anchors, place.heavy_ops) if each not in place.anchors]
        distinct = dict[float, Twin]()  # an Identity holds what its input does
        for twin in likeness(self._twins, actual, nearby):
            if not self._twins.best(actual, [twin.source], [twin.axes], any_order=False):
                distinct.setdefault(self._cosine(value, twin), twin)
        guesses = [distinct[cosine] for cosine in sorted(distinct, reverse=True)]
        return sorted(guesses, key=lambda twin: twin.source is not self._named(name_of(value)))[:_MOST_GUESSES]

    def _guesses_of_other_sizes(self, value: ir.Value, place: _Place) -> list[Twin]:
        """A wrong padding or stride leaves only the batch and the channels as they should be."""
        shape, guesses = load_tensor(self.results[value]).shape, []
        for each in () if value in self.pairs else self._twins.below(place.anchors, place.heavy_ops):
            if each not in place.anchors and len(self._twins.shape(each)) == len(shape) > 2:
                orders = usual_orders(len(shape))
                guesses += [Twin(each, axes) for axes in orders if self._twins.array(each, axes).shape[:2] == shape[:2]]
        return guesses[:_MOST_GUESSES]

    def _cosine(self, value: ir.Value, twin: Twin) -> float:
        arrays = self._twins.array(twin.source, twin.axes), load_tensor(self.results[value])
        return measure(*(np.asarray(each, np.float32) for each in arrays)).cosine or 0.0

    def _confirmed_guess(self, value: ir.Value, place: _Place) -> Twin | None:
        for guess in self._guesses(value, place) or self._guesses_of_other_sizes(value, place):
            pairs = self.pairs | {value: guess}
            places, fed = self._places(pairs), self._twins.array(guess.source)
            later = [each for each in self._below(value) if places[each].heavy_ops <= _LOOK_AHEAD]
            for each, file in self._run(later, pairs).items():
                twin = self._twin_of(file, places[each])
                is_news = twin and not twin.is_unsure and not _holds_the_same(self._twins.array(twin.source), fed)
                if twin and is_news and self._twins.position[twin.source] > self._twins.position[guess.source]:
                    return guess
        return None

    def _below(self, start: ir.Value) -> list[ir.Value]:
        found = {start: None}
        for value in self._tensors:
            if value not in self.pairs and not found.keys().isdisjoint(_inputs(value)):
                found[value] = None
        return list(found)[1:]

    def _split_faults(self) -> bool:
        """Faults with nothing right between them confirm no guess. The first takes its likeliest twin, unsure."""
        places = self._places()
        for end in (value for value in self._tensors if value in self.culprits or self._is_doubtful(value, places)):
            above = upstream([self.pairs[end].source]) if end in self.pairs else None
            for value in (each for each in self._trail(end)[:-1] if each in self.results):
                node = value.producer()
                for guess in self._guesses(value, places[value]):
                    is_likely = (node is not None and is_heavy(node)) or self._cosine(value, guess) > _CLOSE
                    if is_likely and (above is None or guess.source.producer() in above):
                        self.pairs[value] = guess._replace(is_unsure=True)
                        self.culprits.add(value)
                        return True
        return False


def _inputs(value: ir.Value) -> list[ir.Value]:
    node = value.producer()
    return present_inputs(node) if node is not None else []


def _place(value: ir.Value, places: Mapping[ir.Value, _Place], pairs: Mapping[ir.Value, Twin]) -> _Place:
    known = [each for each in _inputs(value) if each in pairs or each in places]
    above = [_Place(frozenset([pairs[each].source])) if each in pairs else places[each] for each in known]
    node = value.producer()
    heavy_ops = max((each.heavy_ops for each in above), default=0) + (node is not None and is_heavy(node))
    return _Place(frozenset().union(*(each.anchors for each in above)), heavy_ops)


def _holds_the_same(one: np.ndarray, other: np.ndarray) -> bool:
    """In any order or shape."""
    return one.size == other.size and np.array_equal(np.sort(one, axis=None), np.sort(other, axis=None))
