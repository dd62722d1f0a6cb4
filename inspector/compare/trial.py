"""The runs of a subject on one sample. Cut and feed: a layer whose inputs come from the reference has only its own
error, so all faults show in one run."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.subject import Subject
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.reference import Reference
from inspector.files import ScratchFolder
from inspector.graph.boundary import tensors_by_name
from inspector.graph.excerpts import nodes_between
from inspector.graph.formats import format_of, steps_allowed
from inspector.graph.kinds import WEIGHTED, Kind, kind_of
from inspector.graph.nodes import dependencies, name_of, numpy_type
from inspector.graph.origins import Origin
from inspector.progress import Progress
from inspector.workers.expectations import Expectation
from inspector.workers.measure import Difference
from inspector.workers.runner import Failure, Run, Runner
from inspector.workers.tensor_files import Stored

Feeds = dict[str, Stored]
_STEPS_TO_A_HEAD = 5
_PARTS_WHEN_ROUNDED = 0.1


class Measured(NamedTuple):
    """A run, and how each pair that it computed differs from the reference."""

    run: Run
    differences: dict[Pair, Difference]
    failures: dict[Pair, Failure]


class Trial:
    """A subject beside the reference on one sample."""

    def __init__(self, reference: Reference, subject: Subject, override: float | None, progress: Progress) -> None:
        self.reference, self.subject, self.progress = reference, subject, progress
        self.override = override
        """The user's tolerance."""
        self._dtypes: dict[str, np.dtype] = {}
        self._last: tuple[object, Run] | None = None

    @functools.cached_property
    def tensors(self) -> dict[str, ir.Value]:
        return tensors_by_name(self.subject.model.graph)

    def feeds(self, cuts: Mapping[str, Origin], wanted: Sequence[str] | None = None) -> Feeds:
        """The reference's values for the inputs, and for those of the cuts that `wanted` is computed from."""
        names = list(cuts)
        if wanted is not None:
            nodes = nodes_between([self.tensors[name] for name in wanted], {self.tensors[name] for name in cuts})
            read = [*self.subject.model.graph.inputs, *(value for node in nodes for value in dependencies(node))]
            names = [name for name in dict.fromkeys(map(name_of, read)) if name in cuts]
        return {name: self.reference.stored(cuts[name], self._dtype_to_feed(name)) for name in names}

    def run(self, feeds: Feeds, fetch: Sequence[str], runner: Runner | None = None, **options: Any) -> Run:
        """The search's last run is often the check's first, so it is kept."""
        runner = runner or self.subject.runner
        if self._last is None or self._last[0] != (runner, feeds, fetch, options):
            self._last = (runner, feeds, fetch, options), runner.run(feeds, fetch, self.progress, **options)
            self._dtypes = self._dtypes if runner is not self.subject.runner else self._last[1].dtypes | self._dtypes
        return self._last[1]

    def measure(self, feeds: Feeds, pairs: Sequence[Pair], runner: Runner | None = None, **options: Any) -> Measured:
        """With a `runner`, this is the model as it is shipped, which may hold its tensors in other formats."""
        real = runner and self.subject.real
        expected = {
            pair: expectation
            for pair in pairs
            if pair.converted and not pair.gap and has_reference(pair.origin, self.reference)
            if (expectation := self._real_expectation(pair) if real else self.expectation(pair))
        }
        fetch = [each.name for each in expected.values()]
        if real:  # ONNX Runtime rounds to float16 only what it hands out
            halves = (held.held_in for each in self.tensors.values() if (held := format_of(each)) and held.is_float)
            fetch = [*filter(None, halves), *fetch]
        run = self.run(feeds, fetch, runner, expectations=list(expected.values()), **options)
        return Measured(
            run,
            {pair: each for pair, each in zip(expected, run.differences, strict=True) if each},
            {pair: run.failures[each.name] for pair, each in expected.items() if each.name in run.failures},
        )

    def as_rounded(self, pairing: Pairing) -> dict[Pair, Difference]:
        """Each layer of a float twin alone, with its weights as they are shipped."""
        pairs = [pair for pair in pairing.pairs if pair.layer.rounding and pair.node and not pair.gap]
        pairs = [pair for pair in pairs if has_reference(pair.origin, self.reference)]
        if not pairs or self.subject.as_rounded is self.subject.runner:
            return {}
        names, expectations = [pair.converted for pair in pairs], list(map(self.expectation, pairs))
        run = self.run(self.feeds(pairing.cuts, names), names, self.subject.as_rounded, expectations=expectations)
        return {pair: each for pair, each in zip(pairs, run.differences, strict=True) if each}

    def accumulated(self, pairing: Pairing, pairs: Sequence[Pair]) -> Measured:
        """From the inputs on, and in the untouched file unless that has ops that its runner lacks."""
        is_whole = not any(pair.gap and pair.gap.kind == "foreign" for pair in pairing.pairs)
        as_written = is_whole and self.subject.runner.can_be_fed
        return self.measure(self._given(pairing), pairs, self.subject.real, as_written=as_written)

    def accumulated_arrays(self, pairing: Pairing, pairs: Sequence[Pair]) -> dict[Pair, np.ndarray]:
        """Those that can be computed. Integer codes come as the values that they stand for."""
        real = self.subject.real
        named = {
            pair: each for pair in pairs if (each := self._real_expectation(pair) if real else self.expectation(pair))
        }
        arrays = self.arrays(self._given(pairing), [each.name for each in named.values()], real)
        return {pair: each.decoded(arrays[each.name]) for pair, each in named.items() if each.name in arrays}

    def local(self, pairing: Pairing, pairs: Sequence[Pair]) -> Measured:
        return self.measure(self.feeds(pairing.cuts, [pair.converted for pair in pairs if pair.converted]), pairs)

    def arrays(self, feeds: Feeds, fetch: Sequence[str], runner: Runner | None = None) -> dict[str, np.ndarray]:
        """Those of a few tensors that can be computed, by default by the subject's runner."""
        scratch = ScratchFolder()
        run = (runner or self.subject.runner).run(feeds, fetch, self.progress, folder=scratch.path)
        return {name: np.load(file) for name, file in run.files.items()}

    def _given(self, pairing: Pairing) -> Feeds:
        feeds = self.feeds(pairing.given)
        halves = {name: held for name in feeds if (held := format_of(self.tensors[name])) and held.is_float}
        return feeds | {name: feeds[name]._replace(dtype=held.dtype.name) for name, held in halves.items()}

    def expectation(self, pair: Pair) -> Expectation:
        subject, is_inner, is_reduced = self.subject, not pair.is_output, self.subject.reduced_to is not None
        return Expectation(
            pair.converted,
            self.reference.stored(pair.origin),
            may_cast=subject.is_searched or (is_reduced and is_inner),
            may_reshape=subject.may_reshape and is_inner,
            by_parts=self._weight_of_parts(pair),
            bounds=((pair.held and pair.held.range) or (-math.inf, math.inf)) if is_reduced else (),
            may_squeeze=subject.runner.drops_unit_axes,
            steps=steps_allowed(self.reference.source.tensors[pair.source]),
            is_scores=is_reduced and pair.is_output and self._is_scores(pair.source),
        )

    def _weight_of_parts(self, pair: Pair) -> float:
        """An output or a join may hold things of unlike size. Rounded weights do more harm to the small ones."""
        if pair.source not in self.reference.source.near_outputs and Kind.JOIN not in pair.layer.kinds:
            return 0
        return _PARTS_WHEN_ROUNDED if self.subject.precision or pair.layer.allowance else 1

    def _real_expectation(self, pair: Pair) -> Expectation | None:
        """None if the real model cannot hand the tensor out."""
        held, usual = pair.held, self.expectation(pair)._replace(by_parts=0, bounds=(-math.inf, math.inf))
        if held is None or (pair.is_output and held.held_in != pair.converted):
            return usual
        if held.held_in is None or held.is_float:
            return usual if held.held_in else None
        steps = held.steps_for(np.empty([1] * len(self.reference.shape(pair.origin))))
        return usual._replace(name=held.held_in, codes=[each.tolist() for each in steps])

    def _is_scores(self, name: str) -> bool:
        """Class scores come from a product, a pool or a softmax. What is normalised last is an embedding."""
        node, shape = self.reference.source.tensors[name].producer(), self.reference.shapes[name]
        for _ in range(_STEPS_TO_A_HEAD if len(shape) in (2, 3) and shape[-1] > 1 else 0):
            if node is None or kind_of(node) & (Kind.NORM | Kind.REDUCTION | Kind.ACTIVATION | Kind.JOIN):
                break
            if kind_of(node) & (Kind.SOFTMAX | Kind.PRODUCT) or (
                kind_of(node) & (Kind.POOL | WEIGHTED) and len(shape) == 2
            ):
                return True
            node = next((each.producer() for each in dependencies(node) if each in self.reference.source.varying), None)
        return False

    def _dtype_to_feed(self, name: str) -> str | None:
        """Another tool, or our half-precision pass, may have chosen another type than the source has."""
        value = self.tensors[name]
        if not (self.subject.is_searched or value.dtype == ir.DataType.FLOAT16):
            return None
        dtype = self._dtypes.get(name) if numpy_type(value) is None else numpy_type(value)
        return dtype.name if dtype is not None and dtype.kind in "fiub" else None
