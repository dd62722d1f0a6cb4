"""The source model's tensors, computed by its own framework."""

import numpy as np
import onnx_ir as ir

from inspector.backends.model_file import Source
from inspector.backends.onnx.target.writing import write_onnx
from inspector.compare.feeds import Feed
from inspector.compare.pairing.pairs import data_dependent, is_plain
from inspector.files import ScratchFolder
from inspector.graph.boundary import tensors_by_name
from inspector.graph.nodes import is_read, name_of, upstream
from inspector.passes import lower
from inspector.passes.base import run_pass
from inspector.progress import Progress
from inspector.workers.runner import ONNX_RUNTIME, NoFramework, Runnable, Stored
from inspector.workers.tensor_files import load_tensor


class Reference:
    """One run on one feed. Its tensors stay in a temporary folder for as long as this object lives."""

    def __init__(self, source: Source, feed: Feed, progress: Progress) -> None:
        self.source, self.feed = source, feed
        self._scratch = ScratchFolder()
        self.folder = self._scratch.path
        self.inputs: dict[str, Stored] = {}
        for index, (name, array) in enumerate(feed.arrays(source.model.graph).items()):
            self.inputs[name] = Stored(self.folder / f"input{index}.npy")
            np.save(self.inputs[name].file, array)
        progress.report(f"Running the source in {source.runnable.engine.title}")
        runnable = source.runnable if isinstance(source.runnable, Runnable) else self._stand_in(progress)
        capture = runnable.capture(self.inputs, _worth_fetching(source.model), self.folder, progress)
        self.engine, self.gaps = capture.engine, tuple[str, ...]()
        if isinstance(source.runnable, NoFramework):
            self.engine = f"the freshly lowered graph in {capture.engine}"
            self.gaps = (f"The lowering went unchecked. {source.runnable.reason.removesuffix('.')}",)
        self.files = capture.files | {name: stored.file for name, stored in self.inputs.items()}
        self._failures, self._tensors = capture.failures, tensors_by_name(source.model.graph)

    def _stand_in(self, progress: Progress) -> Runnable:
        """Lowering alone keeps every tensor of the source, under its name."""
        file = self.folder / "lowered.onnx"
        write_onnx(run_pass(lower.PASS, self.source.model, (), progress).model, file, progress=progress)
        return Runnable(ONNX_RUNTIME, file)

    def load(self, name: str) -> np.ndarray | None:
        return load_tensor(self.files[name]) if name in self.files else None

    def tensor_named(self, name: str) -> ir.Value:
        return self._tensors[name]

    def why_missing(self, name: str) -> str:
        failure = self._failures.get(name)
        return f"No reference: {failure.reason}" if failure else "No reference: the source does not compute it"


def _worth_fetching(model: ir.Model) -> list[str]:
    """What a step may pair with, and what an op that is not lowered may have to be fed."""
    graph = model.graph
    live, varying = upstream(graph.outputs), set(filter(is_plain, data_dependent(model)))
    names = []
    for node in graph:
        may_be_fed = bool(node.domain) and node.op_type != "Identity"
        if node in live:
            names += [name_of(value) for value in node.outputs if is_read(value) and (may_be_fed or value in varying)]
    return [*names, *map(name_of, graph.outputs)]
