"""Run a few nodes of a subject alone, as they are or with one change."""

from collections.abc import Callable, Mapping

import numpy as np
import onnx_ir as ir

from inspector.compare.trial import Trial
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.excerpts import excerpt
from inspector.graph.nodes import name_of
from inspector.graph.origins import Origin
from inspector.graph.shapes import ShapeError


def part_for(trial: Trial, name: str, cuts: Mapping[str, Origin]) -> ir.Model:
    """The nodes that compute a tensor from the cuts above it."""
    return excerpt(trial.subject.model, [trial.tensors[name]], {trial.tensors[each] for each in cuts})


def compute(
    trial: Trial, name: str, cuts: Mapping[str, Origin], change: Callable[[Editor], None] | None = None
) -> np.ndarray | None:
    """One tensor, with the cuts above it fed from the reference. None if it cannot be computed."""
    run_edited = trial.subject.run_edited
    if run_edited is None:
        return trial.arrays(trial.feeds(cuts, [name]), [name]).get(name)
    part = part_for(trial, name, cuts)
    if change is not None:
        editor = Editor(Scope(part))
        try:
            change(editor)
        except (Refused, ShapeError):
            return None
        editor.finish()
    if not cuts.keys() >= set(inputs := list(map(name_of, part.graph.inputs))):
        return None
    return trial.arrays(trial.feeds({each: cuts[each] for each in inputs}), [name], run_edited(part)).get(name)
