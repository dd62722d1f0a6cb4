"""Nodes that hand their input on unchanged."""

from functools import partial

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope, can_bypass
from inspector.graph.nodes import all_nodes, is_op, is_read, optional_input
from inspector.lowering.tensorflow.elementwise import PASS_THROUGH
from inspector.lowering.tensorflow.types import DOMAIN, data_inputs
from inspector.passes.base import Findings, Match, refuse

_TENSORFLOW_OPS = PASS_THROUGH.split()


def find(scope: Scope) -> Findings:
    for node in all_nodes(scope.model.graph):
        if is_op(node, "Dropout") and (reason := _why_dropout_stays(scope, node)):
            yield refuse(node, reason)
        elif (is_identity(node) or is_op(node, "Dropout")) and is_read(node.outputs[0]) and can_bypass(node):
            yield Match([node], f"{node.op_type} hands its input on unchanged.", partial(Editor.bypass, node=node))


def is_identity(node: ir.Node) -> bool:
    if is_op(node, *_TENSORFLOW_OPS, domain=DOMAIN):
        return bool(node.inputs) and len(data_inputs(node)) == len(node.inputs)  # else a branch depends on it
    return is_op(node, "Identity")


def _why_dropout_stays(scope: Scope, node: ir.Node) -> str | None:
    mode = optional_input(node, 2)
    if mode is not None and scope.constants.scalar(mode) is not False:
        return "it is in training mode"
    return "its mask is read" if any(map(is_read, node.outputs[1:])) else None
