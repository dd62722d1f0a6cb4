"""A trial lowering, which tells the shapes of a source's tensors and the ops that will not convert."""

from collections.abc import Mapping, Sequence

import onnx_ir as ir

from inspector.conversion.problems import Unsupported, unsupported_nodes
from inspector.graph.boundary import drop_unreachable, tensors_by_name
from inspector.graph.cloning import clone_model
from inspector.graph.constants import Constants
from inspector.graph.nodes import dims, input_of, name_of, static_shape
from inspector.graph.origins import origin_of, source_tensors
from inspector.graph.shapes import infer_graph, set_shape
from inspector.passes import prune
from inspector.passes.base import run_pass
from inspector.passes.prune.pass_through import is_identity
from inspector.passes.recipe import lowering_for
from inspector.progress import Progress


def survey(model: ir.Model, framework: str, progress: Progress) -> list[Unsupported]:
    """Fills in the types and shapes of `model`, whose ONNX ops must be inferred and origins marked."""
    if framework == "ONNX":
        if model.functions:
            _copy_shapes(run_pass(prune.PASS, model, (), progress).model.graph, model.graph)
        return unsupported_nodes(model, {})
    lowered, reasons = model, {}
    for step in lowering_for(framework):
        outcome = run_pass(step, lowered, (), progress)
        lowered, reasons = outcome.model, {refusal.nodes[0]: refusal.reason for refusal in outcome.refusals}
    _copy_shapes(lowered.graph, model.graph)
    return unsupported_nodes(lowered, reasons)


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
    for step in lowering_for("TensorFlow"):  # which has the passes of all the others
        trial = run_pass(step, trial, (), progress).model
    infer_graph(trial.graph, Constants(trial.opset_imports.get("", 1)), progress)
    return trial.graph.outputs[0]


def fed_shape(
    source: ir.Model, shapes: Mapping[str, Sequence[int]], value: ir.Value, progress: Progress
) -> Sequence[int] | None:
    """The shape of the source's twin of a step's input, which after a cut is an inner tensor."""
    if value.name in shapes or (origin := origin_of(value)) is None:
        return shapes.get(name_of(value))
    twin = source_tensors(source.graph)[origin.node, origin.index]
    return shapes.get(name_of(twin)) or static_shape(as_lowered(source, name_of(twin), progress, shapes))


def _copy_shapes(lowered: ir.Graph, source: ir.Graph) -> None:
    twins, outputs = source_tensors(source), {name_of(value): value for value in source.outputs}
    for value in (value for node in lowered for value in node.outputs):
        origin = origin_of(value)
        twin = twins.get((origin.node, origin.index)) if origin and origin.axes is None else None
        for each in (twin, outputs.get(name_of(value))):
            if each is not None and each is not value:
                each.type = value.type or each.type
                set_shape(each, dims(value))
    for node in filter(is_identity, source):
        given = input_of(node)
        for result in node.outputs:
            result.type, result.shape = given.type or result.type, result.shape if given.shape is None else given.shape
