"""TensorFlow's ways to call a function."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs
from inspector.backends.tensorflow.switches import written_constant
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, input_of, is_op
from inspector.passes.prune.inlining import Call, plain_call


def call_of(scope: Scope, node: ir.Node) -> Call | None:
    if node.domain != DOMAIN or not scope.model.functions:
        return plain_call(scope, node)
    name, is_branch = node.op_type, False
    if is_op(node, "PartitionedCall", "StatefulPartitionedCall", domain=DOMAIN):
        name = attribute(node, "f")
    elif is_op(node, "If", "StatelessIf", domain=DOMAIN) and (taken := written_constant(input_of(node))) is not None:
        name, is_branch = attribute(node, "then_branch" if taken else "else_branch"), True
    function = scope.model.functions.get((DOMAIN, name, ""))
    return None if function is None else Call(function, data_inputs(node)[is_branch:], is_branch)
