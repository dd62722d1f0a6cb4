"""The layers that `keep-ssd-layers` kept whole. They already have NNIR's attributes."""

import onnx_ir as ir

from inspector.backends.nnir.format import as_generated, survives_generation
from inspector.backends.nnir.target.draft import Draft
from inspector.backends.nnir.target.legalise.linear_maps import around
from inspector.backends.nnir.target.ops.registry import writes
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import present_inputs
from inspector.passes.legalise.spelling import settings_of, sizes


@writes("PriorBox Crop", OWN_DOMAIN)
def _whole_layer(d: Draft, node: ir.Node) -> None:
    inputs = [d.read(each) for each in present_inputs(node)]
    d.write("crop" if node.op_type == "Crop" else "prior_box", inputs, node.outputs[0], **settings_of(node))


@writes("DetectionOutput", OWN_DOMAIN)
def _detection_output(d: Draft, node: ir.Node) -> None:
    (*predictions, priors), settings = present_inputs(node), settings_of(node)
    inputs = [d.read(each, around(sizes(each), 1, len(sizes(each)))) for each in predictions]
    for name in ("nms_threshold", "confidence_threshold"):
        if not survives_generation(settings[name]):
            d.notes.append(f"The generator will round the {name} of {node.name} to {as_generated(settings[name]):.6f}")
    d.add("detection_output", [*inputs, d.read(priors)], [d.place(node.outputs[0], (1, 1, 1, 7))], **settings)
