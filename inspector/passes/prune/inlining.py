"""Function calls, and If nodes whose condition is constant."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import all_nodes, attribute, input_of, is_op, is_read
from inspector.graph.splice import inline_branch, inline_call
from inspector.passes.base import Findings, Match
from inspector.passes.prune.pass_through import is_identity


class Call(NamedTuple):
    """The function or the branch that a node always runs."""

    body: ir.Function | ir.Graph
    arguments: Sequence[ir.Value | None] = ()
    is_branch: bool = False


CallOf = Callable[[Scope, ir.Node], Call | None]


def plain_call(scope: Scope, node: ir.Node) -> Call | None:
    if is_op(node, "If") and (condition := scope.constants.scalar(input_of(node))) is not None:
        return Call(attribute(node, "then_branch" if condition else "else_branch"), is_branch=True)
    if not scope.model.functions or node.domain == OWN_DOMAIN:
        return None
    function = scope.model.functions.get(node.op_identifier())
    return None if function is None else Call(function, node.inputs)


def find(scope: Scope, call_of: CallOf = plain_call) -> Findings:
    for node in all_nodes(scope.model.graph):
        if not any(map(is_read, node.outputs)) or (call := call_of(scope, node)) is None:
            continue
        if call.is_branch:
            explanation = "Its condition is constant, so only the branch that it takes stays."
        else:
            explanation = f"The call is replaced by the body of {call.body.name}."
        yield Match([node], explanation, partial(_inline, node, call_of))


def _inline(first: ir.Node, call_of: CallOf, editor: Editor) -> None:
    pending = [first]
    while pending:
        node = pending.pop()
        if node.graph is None:
            continue
        if node is not first and is_identity(node):
            editor.bypass(node)
        elif call := call_of(editor.scope, node):
            if isinstance(call.body, ir.Graph):
                pending += all_nodes(inline_branch(editor, node, call.body))
            else:
                pending += all_nodes(inline_call(editor, node, call.body, call.arguments))
