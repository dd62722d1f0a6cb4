"""A trial lowering, which tells the shapes of a source's tensors and the ops that will not convert."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import onnx_ir as ir

from inspector.backends.base import ModelFile
from inspector.backends.reading import backends_for
from inspector.conversion.problems import Unsupported, unsupported_nodes
from inspector.graph.boundary import drop_unreachable, tensors_by_name
from inspector.graph.cloning import clone_model
from inspector.graph.constants import Constants
from inspector.graph.nodes import all_nodes, dims, input_of, name_of, static_shape
from inspector.graph.origins import origin_of
from inspector.graph.shapes import infer_graph, set_shape
from inspector.passes import lower
from inspector.passes.base import run_pass
from inspector.passes.prune.pass_through import is_identity
from inspector.progress import Progress


class Survey(NamedTuple):
    """What a trial lowering tells of a source."""

    model: ir.Model
    """The source, or a copy of it that has the types and shapes that the trial found."""
    not_lowered: list[Unsupported]


def survey(source: ModelFile, progress: Progress, model: ir.Model | None = None) -> Survey:
    """`model` takes the place of the source's. Its ONNX ops must be inferred and its origins marked."""
    model = source.model if model is None else model
    needs_rules = lower.PASS in source.backend.lowering
    if not source.backend.converts or (not needs_rules and not model.functions):
        return Survey(model, unsupported_nodes(model, {}))
    lowered, reasons = model, {}
    for step in source.backend.lowering:
        outcome = run_pass(step, lowered, (), progress)
        lowered, reasons = outcome.model, {refusal.nodes[0]: refusal.reason for refusal in outcome.refusals}
    shaped = progress.wait_for(partial(clone_model, model, progress))
    _copy_shapes(lowered.graph, shaped.graph)
    return Survey(shaped, unsupported_nodes(lowered, reasons) if needs_rules else unsupported_nodes(model, {}))


def in_onnx_ops(model: ir.Model, progress: Progress) -> ir.Model:
    """Any step, lowered by the backend whose ops it has."""
    backends = backends_for("source")
    domains = {node.domain for node in all_nodes(model.graph)}
    own = (each for each in backends if each.dialect and each.dialect.domain in domains)
    for step in next(own, backends[0]).lowering:
        model = run_pass(step, model, (), progress).model
    return model


def as_lowered(
    model: ir.Model, name: str, progress: Progress, fixed: Mapping[str, Sequence[int]] | None = None
) -> ir.Value:
    """A tensor with the type and shape that a trial lowering gives it, if the inputs have the `fixed` shapes."""
    trial = clone_model(model, progress)
    trial.graph.outputs[:] = [tensors_by_name(trial.graph)[name]]
    drop_unreachable(trial.graph)
    for value in trial.graph.inputs:
        if fixed and value.name in fixed:
            set_shape(value, fixed[name_of(value)])
    trial = in_onnx_ops(trial, progress)
    infer_graph(trial.graph, Constants(trial.opset_imports.get("", 1)), progress)
    return trial.graph.outputs[0]


def fed_shape(
    source: ir.Model, shapes: Mapping[str, Sequence[int]], value: ir.Value, progress: Progress
) -> Sequence[int] | None:
    """The shape of the origin of a step's input, which after a cut is an inner tensor of the source."""
    if value.name in shapes or (origin := origin_of(value)) is None:
        return shapes.get(name_of(value))
    return shapes.get(origin.tensor) or static_shape(as_lowered(source, origin.tensor, progress, shapes))


def _copy_shapes(lowered: ir.Graph, source: ir.Graph) -> None:
    tensors, outputs = tensors_by_name(source), {name_of(value): value for value in source.outputs}
    for value in (value for node in lowered for value in node.outputs):
        origin = origin_of(value)
        same = tensors.get(origin.tensor) if origin and origin.axes is None else None
        for each in (same, outputs.get(name_of(value))):
            if each is not None:
                each.type = value.type or each.type
                set_shape(each, dims(value))
    for node in filter(is_identity, source):
        given = input_of(node)
        for result in node.outputs:
            result.type, result.shape = given.type or result.type, result.shape if given.shape is None else given.shape
