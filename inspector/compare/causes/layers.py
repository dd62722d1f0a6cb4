"""Run a few nodes of a model alone, as they are or with one change."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import onnx_ir as ir

from inspector.errors import Refused
from inspector.files import ScratchFolder
from inspector.graph.editor import Editor, Scope, with_weights_inside
from inspector.graph.excerpts import excerpt
from inspector.graph.nodes import name_of
from inspector.graph.shapes import ShapeError
from inspector.progress import Progress
from inspector.workers.runner import ONNX_RUNTIME, Runnable, Stored


class LayerRunner:
    def __init__(self, model: ir.Model, progress: Progress) -> None:
        self._model, self._progress = model, progress
        self._scratch, self._runs = ScratchFolder(), itertools.count()

    def run(
        self,
        wanted: Sequence[ir.Value],
        given: Mapping[ir.Value, Stored],
        change: Callable[[Editor], None] | None = None,
    ) -> dict[ir.Value, Path]:
        """Those of `wanted` that can be computed from `given`."""
        part = excerpt(self._model, wanted, given.keys() - set(wanted))
        feeds = {name_of(value): given[value] for value in given if value not in wanted}
        if any(value.name not in feeds for value in part.graph.inputs):
            return {}
        if change is not None:
            editor = Editor(Scope(part))
            try:
                change(editor)
            except (Refused, ShapeError):
                return {}
            editor.finish()
        file, folder = self._scratch.path / "layer.onnx", self._scratch.path / str(next(self._runs))
        ir.save(with_weights_inside(part), file)
        feeds = {name: feeds[name] for name in map(name_of, part.graph.inputs)}
        files = Runnable(ONNX_RUNTIME, file).capture(feeds, map(name_of, wanted), folder, self._progress).files
        return {value: files[name_of(value)] for value in wanted if value.name in files}
