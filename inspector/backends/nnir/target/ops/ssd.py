"""The layers that `keep-ssd-layers` kept whole."""

import onnx_ir as ir

from inspector.backends.nnir.target.draft import Draft
from inspector.backends.nnir.target.ops.registry import writes
from inspector.errors import Refused
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import present_inputs
from inspector.passes.legalise.spelling import settings_of


@writes("Crop", OWN_DOMAIN)
def _crop(d: Draft, node: ir.Node) -> None:
    d.write("crop", [d.read(each) for each in present_inputs(node)], node.outputs[0], **settings_of(node))


@writes("DetectionOutput", OWN_DOMAIN)
def _detection_output(d: Draft, node: ir.Node) -> None:
    raise Refused(
        "MIVisionX's detection_output adds 1 to the sides of boxes from 0 to 1, so it keeps other boxes than Caffe's. "
        "End the model before this layer, and decode the boxes in the application"
    )
