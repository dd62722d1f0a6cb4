"""Source ops become ONNX ops, by the rules in `inspector.lowering`."""

from functools import partial

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.lowering import is_foreign, lower_node, rule_for, why_no_rule
from inspector.lowering.context import KernelCache
from inspector.passes.base import Findings, Match, Pass, refuse


def find(scope: Scope) -> Findings:
    kernels = KernelCache()
    for node in scope.model.graph:
        if rule := rule_for(node):
            yield Match([node], f"{node.op_type} becomes {rule.becomes}.", partial(_lower, node, kernels))
        elif is_foreign(node, scope.model):
            yield refuse(node, why_no_rule(node))


def _lower(node: ir.Node, kernels: KernelCache, editor: Editor) -> None:
    if any(not reader.domain for reader in node.successors()):  # such as the Transpose of an edit
        editor.shapes_are_stale = True
    lower_node(editor, node, kernels)


PASS = Pass(
    "lower",
    "Lower to ONNX",
    "Turns source ops into ONNX ops. Channels-last ops get visible Transposes, and kernels are reordered.",
    find,
    "Not lowered",
)
