"""TensorFlow's ways to call a function."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs
from inspector.backends.tensorflow.switches import written_constant
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, input_of, is_op
from inspector.lowering.dialects import DIALECTS
from inspector.passes.prune.inlining import Call, plain_call


def call_of(scope: Scope, node: ir.Node) -> Call | None:
    if node.domain != DOMAIN or not scope.model.functions:
        return plain_call(scope, node)
    name, is_branch = DIALECTS[DOMAIN].callee(node), False
    if is_op(node, "If", "StatelessIf", domain=DOMAIN) and (taken := written_constant(input_of(node))) is not None:
        name, is_branch = attribute(node, "then_branch" if taken else "else_branch"), True
    function = scope.model.functions.get((DOMAIN, name, ""))
    return None if function is None else Call(function, data_inputs(node)[is_branch:], is_branch)


def body_named(editor: Editor, body: str | ir.Graph) -> ir.Graph:
    """TensorFlow 2 names a function. What is gathered from TensorFlow 1's frames is a graph."""
    if isinstance(body, ir.Graph):
        return body
    function = editor.model.functions.get((DOMAIN, body, ""))
    if function is None:
        raise Refused(f"its function {body} is not in the file")
    return function.graph


def passed_on(value: ir.Value) -> ir.Value:
    """A source tensor, as it was before the Identity nodes that hand it on."""
    while (node := value.producer()) is not None and node.domain == DOMAIN and DIALECTS[DOMAIN].is_identity(node):
        value = data_inputs(node)[0]
    return value
