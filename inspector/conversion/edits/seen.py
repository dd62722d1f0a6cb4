"""No inference gets past an op that we do not know, so a new input after one takes its shape from a run."""

import contextlib
from collections.abc import Mapping
from typing import Any

import msgspec
import onnx_ir as ir

from inspector.compare.reference import Reference, Source
from inspector.compare.samples.feed import Feed
from inspector.conversion.edits import checked_settings
from inspector.conversion.edits.ends import Cut, Seen
from inspector.conversion.edits.split import Split, gap_of
from inspector.errors import InspectorError
from inspector.graph.boundary import tensors_by_name
from inspector.graph.nodes import name_of
from inspector.graph.origins import Origin, origin_of
from inspector.progress import Progress

_MOST_SAMPLES = 3


def with_seen_shapes(
    kind: str, settings: Mapping[str, Any], model: ir.Model, source: Source, feed: Feed, progress: Progress
) -> Mapping[str, Any]:
    """They go into the settings, so that the edit can be made again without a run."""
    edit = checked_settings(kind, settings)
    if not isinstance(edit, Cut | Split) or edit.seen:
        return settings
    if isinstance(edit, Split):
        gap = gap_of(model, edit.nodes)
        starts = [*gap.starts, *gap.bridges]
    else:
        tensors = tensors_by_name(model.graph)
        starts = [each for name in edit.inputs if (each := tensors.get(name)) and None in (each.type, each.shape)]
    origins = {name_of(value): origin for value in starts if (origin := origin_of(value))}
    if not origins:
        return settings
    runs = _runs(source, feed, {origin.tensor for origin in origins.values()}, progress)
    edit.seen = {name: seen for name, origin in origins.items() if (seen := _seen(origin, runs))}
    return msgspec.to_builtins(edit)


def _runs(source: Source, feed: Feed, tensors: set[str], progress: Progress) -> list[Reference]:
    """Our own samples join the user's, since they vary the sizes that the source leaves open."""
    runs = []
    for each in (feed, Feed()) if feed.paths or feed.shapes else (feed,):
        with contextlib.suppress(InspectorError):  # the edit then refuses, unless the file has the shape
            for sample in each.samples(source.graph)[:_MOST_SAMPLES]:
                runs.append(source.outputs(sample, tensors, progress))
    return runs


def _seen(origin: Origin, runs: list[Reference]) -> Seen | None:
    """A size that differs from run to run stays dynamic."""
    runs = [run for run in runs if origin.tensor in run.files]
    shapes = [run.shape(origin) for run in runs]
    if len(set(map(len, shapes))) != 1:
        return None
    shape = [sizes[0] or None if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
    return Seen(ir.DataType.from_numpy(runs[0].load(origin.tensor).dtype), shape)  # type: ignore[union-attr]
