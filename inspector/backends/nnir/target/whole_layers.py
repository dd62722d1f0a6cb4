"""Caffe layers that NNIR takes or refuses as a whole, and that lowering would break up.

Each becomes a call of a function whose body is its usual lowering, so the step runs. The call has NNIR's attributes.
A PriorBox is not among them: a constant is right on every back end, which MIVisionX's prior_box is not.
"""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import DOMAIN, axis_of, listed
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import dims, is_op, name_of, present_inputs
from inspector.graph.shapes import set_shape
from inspector.lowering import lower_node
from inspector.lowering.context import KernelCache, Lowering
from inspector.passes.base import Findings, Match, Pass, refuse

Attributes = dict[str, Any]


def _crop(b: Lowering) -> Attributes:
    if any(b.rank(value) != 4 for value in b.inputs):
        raise Refused("NNIR's crop needs four axes")
    axis, offsets = axis_of(b, default=2), listed(b, "offset") or [0]
    return {"axis": axis, "offset": [0] * axis + offsets * ((4 - axis) // len(offsets))}


_LAYERS: dict[str, tuple[str, Callable[[Lowering], Attributes]]] = {
    "DetectionOutput": ("NNIR cannot take this layer, so it stays one node to be named.", lambda b: {}),
    "Crop": ("NNIR has this layer.", _crop),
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
                explanation, attributes_of = _LAYERS[node.op_type]
                attributes = attributes_of(Lowering(trial, node, present_inputs(node), kernels))
                yield Match([layer], explanation, partial(_call, layer, function, attributes))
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
    "Keeps Caffe's Crop whole, since NNIR has it, and DetectionOutput, so that its refusal can say why.",
    _find,
    "Lowered as usual",
)
