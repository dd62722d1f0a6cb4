"""Where in a Loop or an If a fault lies. Both sides are written out flat, and checked as any two models are.

The source's side is our own conversion of the layer, once that has been seen to agree with the reference.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.backends import onnx_backend, onnx_runner
from inspector.backends.base import ModelFile
from inspector.backends.subject import Subject
from inspector.compare.excerpts import part_for
from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.reference import Source
from inspector.compare.reports.report import Layer, Report
from inspector.compare.samples.feed import Sample
from inspector.compare.scions import Stage, smallest_scion
from inspector.compare.trial import Feeds, Trial
from inspector.errors import Refused
from inspector.files import ScratchFolder, reporting_a_full_disk
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.excerpts import excerpt
from inspector.graph.nodes import input_of, is_op, name_of
from inspector.graph.origins import mark_as_source, origin_of
from inspector.graph.shapes import set_shape, set_type
from inspector.graph.unrolling import as_in_the_body, take_branch, unroll
from inspector.workers.measure import measure
from inspector.workers.tensor_files import write_arrays

Check = Callable[[Source, Subject, Sample], Report]
_ROUNDS = (2, 12, 100)
"""How many iterations are unrolled, on each try."""
_MOST_NODES = 600
_AGREES = 1e-4


def locate_in_body(trial: Trial, pairing: Pairing, pair: Pair, row: Layer, check: Check) -> Layer:
    """The row with the first node that is wrong, or as it was if the fault is not in a body's first rounds."""
    backend, theirs = onnx_backend(), part_for(trial, pair.converted, pairing.cuts)
    if (found := _our_side(trial, pairing, pair)) is None:
        return row
    ours, feeds, names = found
    their_feeds = trial.feeds(pairing.cuts, [pair.converted])
    if not {name_of(value) for value in theirs.graph.inputs} <= {names[name] for name in feeds}:
        return row
    scratch = ScratchFolder()
    with reporting_a_full_disk():
        write_arrays(scratch.path / "sample.npz", {names[name]: each.load() for name, each in feeds.items()})
    for most in _ROUNDS:
        (flat_ours, is_whole), (flat_theirs, _) = (
            _flat(trial, ours, feeds, most),
            _flat(trial, theirs, their_feeds, most),
        )
        if not any(as_in_the_body(name_of(node))[0] != node.name for node in flat_theirs.graph):
            break  # a Scan, or a Loop with no rounds
        for value in flat_ours.graph.inputs:
            value.name = names[name_of(value)]
        mark_as_source(flat_ours.graph)
        source = Source(ModelFile(Path(), backend.title, flat_ours, onnx_runner(flat_ours), backend=backend))
        subject = Subject(flat_theirs, onnx_runner(flat_theirs), pins={}, run_edited=onnx_runner)
        report = check(source, subject, Sample("", file=scratch.path / "sample.npz"))
        if inner := next(
            (each for each in report.faults if as_in_the_body(each.node or "")[0] != (each.node or "")), None
        ):
            return _located(row, inner)
        if is_whole or len(flat_theirs.graph) > _MOST_NODES:
            break
    return row


def _located(row: Layer, inner: Layer) -> Layer:
    (node, number), (tensor, _) = as_in_the_body(inner.node or ""), as_in_the_body(inner.converted)
    where = f"In its {'branch' if number is None else f'body, from iteration {number} on'}, {tensor} is wrong"
    note = f"{where}. {inner.note}" if inner.note else where
    return replace(row, node=node, iteration=number, cause=inner.cause, note=note)


def _our_side(trial: Trial, pairing: Pairing, pair: Pair) -> tuple[ir.Model, Feeds, dict[str, str]] | None:
    """With its feeds, and the converted model's name for each of its inputs."""
    reference = trial.reference
    try:
        scion = smallest_scion(pair, pairing, [Stage.of(reference.source.stages.lowered(trial.progress))])
    except Refused:
        return None
    origins = {name_of(value): origin for value in (*scion.starts, scion.result) if (origin := origin_of(value))}
    if not scion.nodes:
        return None
    ours, result = excerpt(scion.model, [scion.result], scion.starts), name_of(scion.result)
    feeds = {name_of(value): reference.stored(origins[name_of(value)]) for value in ours.graph.inputs}
    computed = trial.arrays(feeds, [result], onnx_runner(ours)).get(result)
    if computed is None or measure(np.asarray(reference.stored(origins[result]).load()), computed).exceeds(_AGREES):
        return None
    return ours, feeds, {name_of(value): name for value, (name, _) in scion.starts.items()}


def _flat(trial: Trial, model: ir.Model, feeds: Feeds, most: int) -> tuple[ir.Model, bool]:
    """With whether every round is there."""
    editor, is_whole = Editor(Scope(model.clone())), True
    for value in editor.model.graph.inputs:
        array = feeds[name_of(value)].load()
        set_type(value, value.dtype or ir.DataType.from_numpy(array.dtype))
        set_shape(value, array.shape)
    for name, count in _rounds_taken(trial, editor.model, feeds).items():
        node = next(each for each in editor.model.graph if each.name == name)
        if is_op(node, "If"):
            take_branch(editor, node, bool(count))
        elif count:
            unroll(editor, node, min(count, most))
            is_whole &= count <= most
    editor.finish()
    return editor.model, is_whole


def _rounds_taken(trial: Trial, model: ir.Model, feeds: Feeds) -> dict[str, int]:
    """For each Loop of the main graph, and 1 or 0 for each If."""
    editor, probes = Editor(Scope(model.clone())), {}
    for node in [each for each in editor.model.graph if is_op(each, "If", "Loop")]:
        if is_op(node, "Loop"):  # each round's number is gathered as one more result
            body = node.attributes["body"].as_graph()
            number = ir.Value(name=f"{node.name}/number", type=ir.TensorType(ir.DataType.INT64), shape=ir.Shape([]))
            body.append(ir.node("Identity", [body.inputs[0]], outputs=[number]))
            body.outputs.append(number)
            node.resize_outputs(len(body.outputs) - 1)
            node.outputs[-1].name = f"{node.name}/numbers"
        probe = node.outputs[-1] if is_op(node, "Loop") else Builder(editor, node).op("Identity", input_of(node))
        editor.model.graph.outputs.append(probe)
        probes[name_of(probe)] = node
    found = trial.arrays(feeds, list(probes), onnx_runner(editor.model))
    return {
        name_of(probes[name]): each.size if is_op(probes[name], "Loop") else int(each.any())
        for name, each in found.items()
    }
