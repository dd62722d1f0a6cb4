"""Caffe layers that NNIR has as they are, and that lowering would break up.

Each becomes a call of a function whose body is its usual lowering, so the step runs. The call has NNIR's attributes.
"""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.caffe.rules.detections import detector_of
from inspector.backends.caffe.rules.dialect import DOMAIN, axis_of, image_of, listed
from inspector.backends.caffe.rules.prior_boxes import distinct_ratios, priors_of
from inspector.backends.nnir.format import survives_generation
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import dims, is_op, name_of, present_inputs
from inspector.graph.shapes import set_shape
from inspector.lowering import lower_node
from inspector.lowering.context import KernelCache, Lowering
from inspector.passes.base import Findings, Match, Pass, refuse

Attributes = dict[str, Any]

_CODE_TYPES = {"CORNER": 1, "CENTER_SIZE": 2}


def _prior_box(b: Lowering) -> Attributes:
    priors = priors_of(b)
    ratios, variances = distinct_ratios(priors), priors.variances * (4 // len(priors.variances))
    if len(priors.smallest) > 1 or len(ratios) not in (1, 2):
        raise Refused("NNIR's prior_box has one min_size, and one or two aspect ratios")
    has_own_step = priors.step is not None and not np.array_equal(priors.step, priors.image / priors.cells)
    if has_own_step or list(priors.image) != b.static_shape(image_of(b, 1), "image")[:1:-1]:
        raise Refused("NNIR's prior_box takes its step and the image's size from its inputs")
    if not survives_generation(*priors.smallest, *priors.largest, *ratios, *variances, priors.offset):
        raise Refused("the generator would round its settings to six decimals")
    return {
        "min_size": float(priors.smallest[0]),
        "max_size": float(sum(priors.largest)),
        "aspect_ratio": list(map(float, ratios)),
        "flip": int(priors.flip),
        "clip": int(priors.clip),
        "variance": list(map(float, variances)),
        "prior_offset": float(priors.offset),
    }


def _detection_output(b: Lowering) -> Attributes:
    detector = detector_of(b)
    if detector.coding not in _CODE_TYPES:
        raise Refused(f"NNIR's detection_output lacks the code type {detector.coding}")
    if detector.clips:
        raise Refused("NNIR's detection_output does not clip its boxes")
    least_score = np.finfo(np.float32).min if detector.least_score is None else detector.least_score
    return {
        "num_classes": detector.classes,
        "share_location": int(detector.shares_location),
        "background_label_id": detector.background,
        "nms_threshold": float(detector.overlap),
        "top_k": detector.per_class,
        "keep_top_k": detector.per_image,
        "code_type": _CODE_TYPES[detector.coding],
        "variance_encoded_in_target": int(detector.is_variance_encoded),
        "confidence_threshold": float(least_score),
        "eta": float(detector.eta),
    }


def _crop(b: Lowering) -> Attributes:
    if any(b.rank(value) != 4 for value in b.inputs):
        raise Refused("NNIR's crop needs four axes")
    axis, offsets = axis_of(b, default=2), listed(b, "offset") or [0]
    return {"axis": axis, "offset": [0] * axis + offsets * ((4 - axis) // len(offsets))}


_LAYERS: dict[str, Callable[[Lowering], Attributes]] = {
    "PriorBox": _prior_box,
    "DetectionOutput": _detection_output,
    "Crop": _crop,
}


def _find(scope: Scope) -> Findings:
    layers = {node.name: node for node in scope.nodes(*_LAYERS, domain=DOMAIN)}
    if not layers:
        return
    trial, kernels = Editor(Scope(scope.model.clone())), KernelCache()  # shapes are known only by lowering
    for node in list(trial.model.graph):
        if is_op(node, *_LAYERS, domain=DOMAIN):
            layer = layers[node.name]
            try:
                if any(map(_is_only_measured, present_inputs(layer))):
                    raise Refused("one of its inputs would be computed for its size alone")
                function = _define(node, scope.opset)
                attributes = _LAYERS[node.op_type](Lowering(trial, node, present_inputs(node), kernels))
                yield Match([layer], "NNIR has this layer.", partial(_call, layer, function, attributes))
            except Refused as refusal:
                yield refuse(layer, str(refusal))
        with contextlib.suppress(Refused):
            lower_node(trial, node, kernels)


def _is_only_measured(value: ir.Value) -> bool:
    is_inner = value.producer() is not None and not value.is_graph_output()
    return is_inner and all(
        node.op_type == "PriorBox" or (node.op_type, at) == ("Crop", 1) for node, at in value.uses()
    )


def _define(layer: ir.Node, opset: int) -> ir.Function:
    bottoms = enumerate(present_inputs(layer))
    inputs = [ir.Value(name=f"bottom{index}", type=value.type, shape=value.shape) for index, value in bottoms]
    node = ir.Node(DOMAIN, layer.op_type, inputs, list(layer.attributes.values()), name=layer.op_type)
    node.meta.update(layer.meta)
    body = ir.Graph(inputs, node.outputs, nodes=[node], opset_imports={"": opset})
    editor = Editor(Scope(ir.Model(body, ir_version=8)))
    lower_node(editor, node, KernelCache())
    editor.finish()
    return ir.Function(OWN_DOMAIN, layer.op_type, name_of(layer), graph=body, attributes=())


def _call(node: ir.Node, function: ir.Function, attributes: Attributes, editor: Editor) -> None:
    node.domain, node.op_type, node.overload = editor.register(function)
    node.attributes.clear()
    editor.set_attributes(node, **attributes)
    set_shape(node.outputs[0], dims(function.outputs[0]))


PASS = Pass(
    "keep-ssd-layers",
    "Keep SSD layers",
    "Keeps Caffe's PriorBox, DetectionOutput and Crop whole, since NNIR has them.",
    _find,
    "Lowered as usual",
)
