"""Gather what the HTML report tells of the work: files, samples, steps, folds and the faults' pictures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import onnx_ir as ir

from inspector.backends.base import ModelFile
from inspector.compare.pairing.finding import pairing_of
from inspector.compare.reports.background import Background, End, Exhibit, File, FoldRow, PassRun
from inspector.compare.reports.difference import DifferencePicture, difference_of
from inspector.compare.reports.neighbourhood import Neighbourhood, neighbourhood_of
from inspector.compare.reports.report import Layer, Report
from inspector.compare.samples.feed import Sample
from inspector.compare.sites import layers_of_sites
from inspector.compare.tensors import layer_tensors, pair_of
from inspector.compare.trial import Trial
from inspector.conversion.folds import folding_steps, folds_of
from inspector.conversion.steps import Step
from inspector.errors import InspectorError
from inspector.graph.boundary import tensors_by_name
from inspector.graph.data_flow import data_dependent
from inspector.graph.known_shapes import KnownShapes, Shapes
from inspector.graph.nodes import name_of, shape_text, type_text

_MOST_PICTURED = 10
"""Faults. Each costs a run of its layer."""


def files_of(role: str, file: ModelFile) -> list[File]:
    paths = dict.fromkeys(path for path in file.all_files if path.is_file())
    return [File.of(role, path) for path in paths]


def with_background(
    report: Report,
    step: Step,
    files: Iterable[File],
    converted: ir.Model | None,
    last_shapes: Shapes,
    samples: Sequence[Sample] = (),
    trial_on: Callable[[Sample], Trial] | None = None,
) -> Report:
    """`converted` is the model that the rows name tensors of, unless they come from a dump."""
    source, every = step.history[0].model, (each for first in samples for each in (first, *first.others))
    tried = {each.name: each for each in reversed(list(every)) if each.name in report.samples}
    tried = {name: tried[name] for name in report.samples if name in tried}
    fed = [File.of("sample", path) for path in dict.fromkeys(each.file for each in tried.values()) if path]
    faults = report.faults[:_MOST_PICTURED]
    pictures = zip(
        _neighbourhoods(source, [each.source for each in faults], [each.source for each in report.layers]),
        _neighbourhoods(converted, [each.converted for each in faults], [each.converted for each in report.layers]),
        _differences(faults, tried, trial_on),
        strict=True,
    )
    steps = [each for each in step.history if each.action is not None]
    folding = folding_steps(step)
    background = Background(
        datetime.now().astimezone(),
        (*files, *fed),
        (*_ends("source", source, last_shapes), *(_ends("converted", converted, {}) if converted else ())),
        {name: _in_words(sample) for name, sample in tried.items()},
        {(fault.source, fault.converted): Exhibit(*each) for fault, each in zip(faults, pictures, strict=True)},
        tuple(map(_pass_run, steps)),
        _fold_rows(folding, step, report),
        folding[-1].refusals if folding else (),
    )
    return replace(report, background=background)


def with_export(report: Report, written: Iterable[Path]) -> Report:
    """Adds the files that were written, once they are in their place."""
    if report.background is None:
        return report
    files = (*report.background.files, *(File.of("written", each) for each in written if each.is_file()))
    return replace(report, background=replace(report.background, files=files))


def _ends(title: str, model: ir.Model, last_shapes: Shapes) -> Iterator[End]:
    shapes = KnownShapes(model.graph)
    for side, values in (("input", model.graph.inputs), ("output", model.graph.outputs)):
        for value in values:
            known = shapes.best(value).dims
            sizes = "×".join(map(str, known)) if known else shape_text(known)
            if known is None and value.name in last_shapes:
                sizes = f"{shape_text(last_shapes[name_of(value)])} in the last run"
            yield End(title, side, name_of(value), type_text(value) if value.type else "", sizes)


def _in_words(sample: Sample) -> str:
    shapes = ", ".join(f"{name} {shape_text(shape)}" for name, shape in sample.shapes)
    if sample.file is not None:
        return "; ".join(
            filter(None, [f"{'varied from' if sample.is_spare else 'read from'} {sample.file.name}", shapes])
        )
    values = f"random, {sample.values.value}{', padded' * sample.is_padded}, seed {sample.seed[0]}"
    return "; ".join(filter(None, [values, shapes]))


def _neighbourhoods(model: ir.Model | None, names: list[str], paired: list[str]) -> list[Neighbourhood | None]:
    if model is None or not names:
        return [None] * len(names)
    tensors, varying = tensors_by_name(model.graph), data_dependent(model)
    cuts = {tensors[name] for name in paired if name in tensors}
    return [neighbourhood_of(tensors[name], cuts, varying) if name in tensors else None for name in names]


def _differences(
    faults: Sequence[Layer], samples: dict[str, Sample], trial_on: Callable[[Sample], Trial] | None
) -> list[DifferencePicture | None]:
    """Sample by sample, since the source keeps one run. The last one that the check made may still be there."""
    found: dict[Layer, DifferencePicture | None] = {}
    for name, sample in reversed(samples.items()):
        if trial_on and (layers := [each for each in faults if each.sample == name]):
            trial = trial_on(sample)
            found.update((layer, _difference(trial, layer)) for layer in layers)
    return [found.get(each) for each in faults]


def _difference(trial: Trial, layer: Layer) -> DifferencePicture | None:
    try:
        origin = pair_of(layer, pairing_of(trial), trial).origin
        reference, actual = layer_tensors(trial, layer, is_local=layer.local_error is not None)
    except InspectorError:
        return None  # the row says why the layer gave no tensor
    channels = 3 if trial.reference.source.file.is_channels_last else 1
    return difference_of(reference, actual, (origin.axes or (3,))[-1] == channels)


def _pass_run(step: Step) -> PassRun:
    remark = step.failure or ("skipped" if step.skipped else "")
    sites = tuple(each if each.detail is None else replace(each, detail=None) for each in step.sites)
    return PassRun(step.title, step.node_count, sites, step.declined, step.refusals, remark)


def _fold_rows(folding: Sequence[Step], checked: Step, report: Report) -> tuple[FoldRow, ...]:
    folds = {site: facts for step in folding for site, facts in folds_of(step).items()}
    layers = layers_of_sites(checked.model, folds, report) if folds else {}
    return tuple(
        FoldRow(facts, layer.status, layer.local_error) if (layer := layers.get(site.id)) else FoldRow(facts)
        for site, facts in folds.items()
    )
