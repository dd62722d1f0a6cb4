"""The runs of a subject on one sample. Cut and feed: a layer whose inputs come from the reference has only its own
error, so all faults show in one run."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.subject import Subject
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.reference import Reference
from inspector.files import ScratchFolder, in_temporary_folder
from inspector.graph.boundary import tensors_by_name
from inspector.graph.excerpts import nodes_between
from inspector.graph.kinds import Kind
from inspector.graph.nodes import dependencies, name_of, numpy_type
from inspector.graph.origins import Origin
from inspector.progress import Progress
from inspector.workers.measure import Difference
from inspector.workers.results import Expectation
from inspector.workers.runner import Run, Runner
from inspector.workers.tensor_files import Stored

Feeds = dict[str, Stored]


class Measured(NamedTuple):
    """A run, and how each pair that it computed differs from the reference."""

    run: Run
    differences: dict[Pair, Difference]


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

    def run(self, feeds: Feeds, fetch: Sequence[str], **options: Any) -> Run:
        """The search's last run is often the check's first, so it is kept."""
        if self._last is None or self._last[0] != (feeds, fetch, options):
            self._last = (feeds, fetch, options), self.subject.runner.run(feeds, fetch, self.progress, **options)
            self._dtypes = self._last[1].dtypes | self._dtypes
        return self._last[1]

    def measure(self, feeds: Feeds, pairs: Sequence[Pair], as_written: bool = False) -> Measured:
        pairs = [
            pair for pair in pairs if pair.converted and not pair.gap and has_reference(pair.origin, self.reference)
        ]
        fetch, expectations = [pair.converted for pair in pairs], list(map(self._expectation, pairs))
        run = self.run(feeds, fetch, expectations=expectations, as_written=as_written)
        return Measured(run, {pair: each for pair, each in zip(pairs, run.differences, strict=True) if each})

    def accumulated(self, pairing: Pairing, pairs: Sequence[Pair]) -> Measured:
        """From the inputs on, and in the untouched file unless that has ops that its runner lacks."""
        is_whole = not any(pair.gap and pair.gap.kind == "foreign" for pair in pairing.pairs)
        return self.measure(self.feeds(pairing.given), pairs, as_written=is_whole and self.subject.runner.can_be_fed)

    def local(self, pairing: Pairing, pairs: Sequence[Pair]) -> Measured:
        return self.measure(self.feeds(pairing.cuts, [pair.converted for pair in pairs if pair.converted]), pairs)

    def arrays(self, feeds: Feeds, fetch: Sequence[str], runner: Runner | None = None) -> dict[str, np.ndarray]:
        """Those of a few tensors that can be computed, by default by the subject's runner."""
        with in_temporary_folder():
            scratch = ScratchFolder()
        run = (runner or self.subject.runner).run(feeds, fetch, self.progress, folder=scratch.path)
        return {name: np.load(file) for name, file in run.files.items()}

    def _expectation(self, pair: Pair) -> Expectation:
        subject, is_inner = self.subject, not pair.is_output
        may_cast = subject.is_searched or (pair.half is not None and is_inner)
        by_parts = (pair.is_output or Kind.JOIN in pair.layer.kinds) and not (subject.precision or pair.half)
        stored = self.reference.stored(pair.origin)
        return Expectation(pair.converted, stored, may_cast, subject.may_reshape and is_inner, by_parts)

    def _dtype_to_feed(self, name: str) -> str | None:
        """Another tool, or our half-precision pass, may have chosen another type than the source has."""
        value = self.tensors[name]
        if not (self.subject.is_searched or value.dtype == ir.DataType.FLOAT16):
            return None
        dtype = self._dtypes.get(name) if numpy_type(value) is None else numpy_type(value)
        return dtype.name if dtype is not None and dtype.kind in "fiub" else None
