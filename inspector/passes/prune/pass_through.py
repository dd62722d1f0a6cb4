"""Nodes that hand their input on unchanged."""

from functools import partial

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope, can_become_output
from inspector.graph.nodes import all_nodes, input_of, is_op, is_read, optional_input
from inspector.lowering import DIALECTS
from inspector.passes.base import Findings, Match, refuse


def find(scope: Scope) -> Findings:
    for node in all_nodes(scope.model.graph):
        if is_op(node, "Dropout") and (reason := _why_dropout_stays(scope, node)):
            yield refuse(node, reason)
        elif (is_identity(node) or is_op(node, "Dropout")) and _can_go(node):
            yield Match([node], f"{node.op_type} hands its input on unchanged.", partial(_bypass, node))


def is_identity(node: ir.Node) -> bool:
    return DIALECTS[node.domain].is_identity(node) if node.domain in DIALECTS else is_op(node, "Identity")


def _can_go(node: ir.Node) -> bool:
    """A graph output keeps its name, which the input can take on behalf of one output at most."""
    read = list(filter(is_read, node.outputs))
    ends = [value for value in read if value.is_graph_output()]
    return bool(read) and (not ends or (len(ends) == 1 and can_become_output(input_of(node), ends[0])))


def _bypass(node: ir.Node, editor: Editor) -> None:
    if node.graph is not None and _can_go(node):
        for output in filter(is_read, node.outputs):
            editor.replace(output, input_of(node))


def _why_dropout_stays(scope: Scope, node: ir.Node) -> str | None:
    mode = optional_input(node, 2)
    if mode is not None and scope.constants.scalar(mode) is not False:
        return "it is in training mode"
    return "its mask is read" if any(map(is_read, node.outputs[1:])) else None
