"""The source model's tensors, computed by its own framework."""

import functools
import threading
import weakref
from collections.abc import Collection, Container
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.backends import onnx_runner
from inspector.backends.base import ModelFile
from inspector.compare.samples.feed import Sample
from inspector.compare.stages import OurStages
from inspector.files import ScratchFolder, reporting_a_full_disk
from inspector.graph.boundary import tensors_by_name
from inspector.graph.data_flow import data_dependent, is_plain
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import dependencies, is_read, name_of, present_inputs, upstream
from inspector.graph.origins import Origin, edited_ends
from inspector.graph.parts import part_between
from inspector.graph.permutations import permute
from inspector.passes import lower
from inspector.passes.base import run_pass
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.tensor_files import Stored

_MOST_PARTIAL_RUNS = 4
_MOST_IN_A_LAYER = 64


class Reference:
    """One run of the source on one sample. Its tensors stay in a temporary folder for as long as this object lives."""

    def __init__(self, source: "Source", sample: Sample, fetch: Collection[str], progress: Progress) -> None:
        self.sample = sample
        self.source: Source = weakref.proxy(source)  # a cycle would keep the folder until a garbage collection
        (arrays, self.assumed), runner = sample.read(source.graph), source.runner(progress)
        self._scratch = ScratchFolder()
        with reporting_a_full_disk():
            inputs = {name: self._scratch.path / f"input{index}.npy" for index, name in enumerate(arrays)}
            for name, file in inputs.items():
                np.save(file, arrays[name])
        progress.report(f"Running the source in {runner.worker.title}")
        feeds = {name: Stored(file) for name, file in inputs.items()}
        run = runner.run(feeds, fetch, progress, folder=self._scratch.path)
        self.engine = run.engine if source.file.runner else f"the freshly lowered graph in {run.engine}"
        self.files: dict[str, Path] = run.files | inputs
        self.shapes = run.shapes | {name: array.shape for name, array in arrays.items()}
        self.dtypes = run.dtypes | {name: array.dtype for name, array in arrays.items()}
        self._failures = run.failures

    @property
    def has_outputs(self) -> bool:
        return all(value.name in self.files or not is_plain(value) for value in self.source.graph.outputs)

    def shape(self, origin: Origin) -> tuple[int, ...]:
        shape = self.shapes[origin.tensor]
        return origin.shape or (permute(shape, origin.axes) if origin.axes else shape)

    def stored(self, origin: Origin, dtype: str | None = None) -> Stored:
        return Stored(self.files[origin.tensor], origin.axes, dtype, origin.shape)

    def load(self, name: str) -> np.ndarray | None:
        return Stored(self.files[name]).load() if name in self.files else None

    def why_missing(self, name: str) -> str:
        failure = self._failures.get(name)
        return f"No reference: {failure.reason}" if failure else "No reference: the source does not compute it"


class Source:
    """The model that all else is measured against. Any thread may ask it for a reference.

    It keeps the last reference with all tensors, so that the disk holds one copy of them, and a few with the outputs.
    """

    def __init__(self, file: ModelFile) -> None:
        self.file, self.graph, self.stages = file, file.model.graph, OurStages(file)
        self._lock, self._runner = threading.Lock(), file.runner
        self._whole: Reference | None = None
        self._partial: dict[object, Reference] = {}
        self._runnable: dict[Sample, Sample] = {}
        self.last_shapes: dict[str, tuple[int, ...]] = {}
        """Of the last run with every tensor."""

    @functools.cached_property
    def tensors(self) -> dict[str, ir.Value]:
        return tensors_by_name(self.graph)

    @functools.cached_property
    def varying(self) -> set[ir.Value]:
        return data_dependent(self.file.model)

    @functools.cached_property
    def near_outputs(self) -> set[str]:
        """The outputs, and the tensors that only need to be moved about to become one."""
        values = list(self.graph.outputs)
        for value in values:
            if (maker := value.producer()) is not None and kind_of(maker) & (Kind.COPY | Kind.RESHAPE | Kind.TRANSPOSE):
                values += present_inputs(maker)[:1]
        return set(map(name_of, values))

    def part_of(self, model: ir.Model) -> str | None:
        """What a step covers, in words, if it or the source was cut."""
        own, ends = self.file.part, edited_ends(model.graph)
        sides = [[self.tensors[origin.tensor] for origin in side.values()] for side in ends or ()]
        if sides and (edited := part_between(self.graph, *sides)):
            return str(edited._replace(left_out=(*edited.left_out, *(own.left_out if own else ()))))
        return str(own) if own else None

    def layer_ending_at(self, tensor: str, paired: Container[str]) -> list[ir.Node]:
        """The nodes from the paired tensors above it down to this one, the nearest first."""
        nodes = list(filter(None, [self.tensors[tensor].producer()]))
        for node in nodes:
            read = (each for each in dependencies(node) if each in self.varying and each.name not in paired)
            for maker in filter(None, (each.producer() for each in read)):
                if maker not in nodes and len(nodes) < _MOST_IN_A_LAYER:
                    nodes.append(maker)
        return nodes

    def runner(self, progress: Progress) -> Runner:
        """Where the framework is not at hand, the source is lowered, which keeps every tensor under its name."""
        if self._runner is None:
            self._runner = onnx_runner(run_pass(lower.PASS, self.file.model, (), progress).model)
        return self._runner

    def reference(self, sample: Sample, progress: Progress) -> Reference:
        """With every tensor that a layer may be paired with."""
        with progress.holding(self._lock):
            if self._whole is None or self._whole.sample != self._runnable.get(sample, sample):
                for each in self._alternatives(sample):
                    self._whole = None
                    self._whole = Reference(self, each, self._worth_fetching, progress)
                    if self._whole.has_outputs:
                        break
            assert self._whole is not None
            self._runnable[sample], self.last_shapes = self._whole.sample, self._whole.shapes
            return self._whole

    def outputs(self, sample: Sample, also: Collection[str], progress: Progress) -> Reference:
        """With the outputs and these tensors alone."""
        fetch = tuple(name for name in self._worth_fetching if name in also or self.tensors[name].is_graph_output())
        with progress.holding(self._lock):
            if (sample, fetch) not in self._partial:
                for each in self._alternatives(sample):
                    if (found := Reference(self, each, fetch, progress)).has_outputs:
                        break
                self._runnable[sample] = found.sample
                self._partial = dict([*self._partial.items(), ((sample, fetch), found)][-_MOST_PARTIAL_RUNS:])
            return self._partial[sample, fetch]

    def _alternatives(self, sample: Sample) -> list[Sample]:
        """If none can be run, the sample itself is the one to report on, so it comes last again."""
        if sample in self._runnable:
            return [self._runnable[sample]]
        return [sample, *sample.others, sample] if sample.others else [sample]

    @functools.cached_property
    def _worth_fetching(self) -> list[str]:
        """What a layer may be paired with, and what an op that is not lowered may have to be fed."""
        live, names = upstream(self.graph.outputs), list[str]()
        for node in (node for node in self.graph if node in live):
            may_be_fed = bool(node.domain) and Kind.COPY not in kind_of(node)
            wanted = (each for each in node.outputs if may_be_fed or (each in self.varying and is_plain(each)))
            # A ranking's scores show its ties, whether or not anything reads them.
            names += map(name_of, wanted if Kind.RANKING in kind_of(node) else filter(is_read, wanted))
        return list(dict.fromkeys([*names, *map(name_of, self.graph.outputs)]))
