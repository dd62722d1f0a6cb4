"""Run a few nodes of a subject, or of our own conversion, alone, as they are or with one change."""

from collections.abc import Callable, Container, Mapping

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import has_reference
from inspector.compare.trial import Feeds, Trial
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.excerpts import excerpt
from inspector.graph.nodes import name_of
from inspector.graph.origins import Origin, origin_of
from inspector.graph.shapes import ShapeError

Edit = Callable[[Editor], None]


def part_for(trial: Trial, name: str, cuts: Mapping[str, Origin]) -> ir.Model:
    """The nodes that compute a tensor from the cuts above it."""
    return excerpt(trial.subject.model, [trial.tensors[name]], {trial.tensors[each] for each in cuts})


def compute(trial: Trial, name: str, cuts: Mapping[str, Origin], change: Edit | None = None) -> np.ndarray | None:
    """One tensor, with the cuts above it fed from the reference. None if it cannot be computed."""
    if trial.subject.run_edited is None:
        return trial.arrays(trial.feeds(cuts, [name]), [name]).get(name)
    part = part_for(trial, name, cuts)
    if not cuts.keys() >= set(inputs := list(map(name_of, part.graph.inputs))):
        return None
    return _run(trial, part, trial.feeds({each: cuts[each] for each in inputs}), change)


def compute_ours(
    trial: Trial, model: ir.Model, result: ir.Value, starts: Container[ir.Value], change: Edit | None = None
) -> np.ndarray | None:
    """The same for a tensor of our own conversion, whose `starts` have origins."""
    part, reference = excerpt(model, [result], starts), trial.reference
    origins = {name_of(value): origin_of(value) for value in part.graph.inputs}
    known = {name: each for name, each in origins.items() if each and has_reference(each, reference)}
    feeds = {name: reference.stored(origin) for name, origin in known.items()}
    return _run(trial, part, feeds, change) if len(known) == len(origins) else None


def _run(trial: Trial, part: ir.Model, feeds: Feeds, change: Edit | None) -> np.ndarray | None:
    assert trial.subject.run_edited is not None
    if change is not None:
        editor = Editor(Scope(part))
        try:
            change(editor)
        except (Refused, ShapeError):
            return None
        editor.finish()
    name = name_of(part.graph.outputs[0])
    return trial.arrays(feeds, [name], trial.subject.run_edited(part)).get(name)
