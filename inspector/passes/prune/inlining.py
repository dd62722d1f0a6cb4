"""Function calls, and If nodes whose condition is constant."""

from functools import partial
from typing import Any

import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs
from inspector.backends.tensorflow.switches import written_constant
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import all_nodes, attribute, input_of, is_op, is_read
from inspector.graph.splice import inline_branch, inline_call
from inspector.passes.base import Findings, Match
from inspector.passes.prune.pass_through import is_identity


def find(scope: Scope) -> Findings:
    for node in all_nodes(scope.model.graph):
        if not any(map(is_read, node.outputs)) or (body := _body(scope, node)) is None:
            continue
        if node.op_type in ("If", "StatelessIf"):
            explanation = "Its condition is constant, so only the branch that it takes stays."
        else:
            explanation = f"The call is replaced by the body of {body.name}."
        yield Match([node], explanation, partial(_inline, node))


def _body(scope: Scope, node: ir.Node) -> Any:
    """The function or the branch that a node always runs."""
    functions = scope.model.functions
    if is_op(node, "If"):
        condition = scope.constants.scalar(input_of(node))
        return None if condition is None else attribute(node, "then_branch" if condition else "else_branch")
    if not functions or node.domain == OWN_DOMAIN:
        return None
    if is_op(node, "PartitionedCall", "StatefulPartitionedCall", domain=DOMAIN):
        return functions.get((DOMAIN, attribute(node, "f"), ""))
    if is_op(node, "If", "StatelessIf", domain=DOMAIN) and (taken := written_constant(input_of(node))) is not None:
        return functions.get((DOMAIN, attribute(node, "then_branch" if taken else "else_branch"), ""))
    return functions.get(node.op_identifier())


def _inline(call: ir.Node, editor: Editor) -> None:
    pending = [call]
    while pending:
        node = pending.pop()
        if node.graph is None:
            continue
        if node is not call and is_identity(node):
            editor.bypass(node)
        elif isinstance(body := _body(editor.scope, node), ir.Graph):
            pending += all_nodes(inline_branch(editor, node, body))
        elif body is not None:
            arguments = data_inputs(node)[node.op_type.endswith("If") :] if node.domain == DOMAIN else node.inputs
            pending += all_nodes(inline_call(editor, node, body, arguments))
