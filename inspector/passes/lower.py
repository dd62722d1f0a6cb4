"""Source ops become ONNX ops, by the rules in `inspector.lowering`."""

from functools import partial

from inspector.graph.editor import Scope
from inspector.lowering import is_foreign, lower_node, rule_for, why_no_rule
from inspector.lowering.context import KernelCache
from inspector.passes.base import Findings, Match, Pass, refuse


def find(scope: Scope) -> Findings:
    kernels = KernelCache()
    for node in scope.model.graph:
        if rule := rule_for(node):
            explanation = f"{node.op_type} becomes {rule.becomes}."
            yield Match([node], explanation, partial(lower_node, node=node, kernels=kernels))
        elif is_foreign(node, scope.model):
            yield refuse(node, why_no_rule(node))


PASS = Pass(
    "lower",
    "Lower to ONNX",
    "Turns source ops into ONNX ops. Channels-last ops get visible Transposes, and kernels are reordered.",
    find,
    "Not lowered",
)
