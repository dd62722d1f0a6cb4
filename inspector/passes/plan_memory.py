"""Liveness and block reuse for the activations. The plan is the detail of the pass's one site: the graph stays."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import onnx_ir as ir

from inspector.graph.editor import Scope
from inspector.graph.nodes import dependencies, dims, element_type, name_of, static_size
from inspector.passes.base import Findings, Match, Pass, Refusal, Site, counted
from inspector.passes.gpu.images import activations
from inspector.passes.gpu.layouts import Layouts, why_no_image
from inspector.passes.gpu.packings import LANES
from inspector.passes.memory_blocks import Extent, Lifetime, Plan, assign_blocks, size_text

NAME = "plan-memory"


def plan_among(sites: Iterable[Site], declined: Collection[str] = ()) -> Plan | None:
    return next((site.detail for site in sites if isinstance(site.detail, Plan) and site.id not in declined), None)


def _in_bytes(scope: Scope) -> Findings:
    batches = {shape[0] for value in scope.model.graph.inputs if (shape := dims(value)) and isinstance(shape[0], str)}
    batches.discard("?")  # it has no name, so it cannot be told from other sizes

    def measure(value: ir.Value) -> Extent | None:
        shape, dtype = dims(value), element_type(value)
        count = None if shape is None else static_size(1 if size in batches else size for size in shape)
        if count is None or dtype in (None, ir.DataType.STRING):
            return None
        return Extent(-(-count * dtype.bitwidth // 8))

    def why(value: ir.Value) -> str:
        return f"the size of {value.name} is known only at run time; setting the inputs' shapes may fix it"

    return _findings(scope, measure, why, False, "A dynamic batch counts as 1." if batches else "")


def _in_images(scope: Scope) -> Findings:
    layouts = Layouts(scope.model.graph)

    def measure(value: ir.Value) -> Extent | None:
        image, dtype = layouts.of_activation(value), element_type(value)
        return None if image is None or dtype is None else Extent(*image.size, LANES * dtype.bitwidth // 8)

    return _findings(scope, measure, why_no_image, True, "")


def _findings(
    scope: Scope,
    measure: Callable[[ir.Value], Extent | None],
    why_unmeasured: Callable[[ir.Value], str | None],
    in_images: bool,
    remark: str,
) -> Findings:
    nodes = list(scope.model.graph)
    written = {value: position for position, node in enumerate(nodes) for value in node.outputs}
    last_read = {value: position for position, node in enumerate(nodes) for value in dependencies(node)}
    last_read.update(dict.fromkeys(scope.model.graph.outputs, len(nodes) - 1))  # the caller reads them after the run
    lifetimes, left_out = [], []
    for value in activations(scope):
        if (extent := measure(value)) is None:
            left_out.append(value)
        else:
            lifetimes.append(Lifetime(name_of(value), written[value], last_read.get(value, written[value]), extent))
    if left_out:
        makers = tuple(dict.fromkeys(name_of(nodes[written[value]]) for value in left_out))
        yield Refusal(counted(len(left_out), "tensor"), makers, why_unmeasured(left_out[0]) or "")
        remark = f"{remark} The figures leave out {counted(len(left_out), 'tensor')}.".strip()
    if lifetimes:
        plan = Plan(tuple(map(name_of, nodes)), tuple(lifetimes), *assign_blocks(lifetimes), in_images, remark)
        explanation = f"{_summary(plan)} The most is live at this node."
        yield Match([nodes[int(plan.live.argmax())]], explanation, lambda editor: None, plan)


def _summary(plan: Plan) -> str:
    blocks = counted(len(plan.blocks), plan.block_noun)
    peaks = f"{size_text(plan.before)} without reuse, {size_text(plan.after)} with it"
    return f"{counted(len(plan.lifetimes), 'tensor')} in {blocks}: {peaks}. {plan.remark}".strip()


IN_BYTES = Pass(
    NAME,
    "Plan memory",
    "Lets activations that are never live together share a block of memory. "
    "This is a preview: a runtime such as MACE plans its memory itself at load, so it is not written to the file.",
    _in_bytes,
    "Not in the plan",
)
IN_IMAGES = replace(IN_BYTES, summary=IN_BYTES.summary.replace("a block of memory", "an image"), find=_in_images)
