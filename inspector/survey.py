"""A trial lowering, which tells the shapes of a source's tensors and the ops that will not convert."""

import onnx_ir as ir

from inspector.graph.nodes import dims, input_of, name_of
from inspector.graph.origins import origin_of, source_tensors
from inspector.graph.shapes import set_shape
from inspector.passes import prune
from inspector.passes.base import run_pass
from inspector.passes.prune.pass_through import is_identity
from inspector.passes.recipe import lowering_for
from inspector.problems import Unsupported, unsupported_nodes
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
