"""Exact rewrites of what MNN lacks or gets wrong."""

from collections.abc import Callable
from functools import partial

import onnx_ir as ir

from inspector.backends.mnn.target.legalise import formulas, windows
from inspector.backends.mnn.target.legalise.flaw import Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import all_nodes
from inspector.passes.base import Findings, Match, Pass

_CHECKS: dict[str, Callable[[Scope, ir.Node], Flaw | None]] = {
    **dict.fromkeys(windows.WINDOWED, windows.window),
    "Gelu": formulas.gelu,
    "Gemm": formulas.gemm,
    "GroupNormalization": formulas.group_norm,
    "LogSoftmax": formulas.softmax,
    "Mish": formulas.mish,
    "Slice": formulas.backward_slice,
    "Softmax": formulas.softmax,
}


def flaw_of(scope: Scope, node: ir.Node) -> Flaw | None:
    check = None if node.domain else _CHECKS.get(node.op_type)
    return check(scope, node) if check else None


def _apply(node: ir.Node, rewrite: Callable[[Builder, ir.Node], ir.Value], editor: Editor) -> None:
    editor.stand_in(node.outputs[0], rewrite(Builder(editor, node), node))


def _find(scope: Scope) -> Findings:
    for node in all_nodes(scope.model.graph):
        if (flaw := flaw_of(scope, node)) and flaw.rewrite:
            yield Match([node], f"{flaw.reason}. {flaw.remedy}", partial(_apply, node, flaw.rewrite))


PASS = Pass("legalise", "Legalise for MNN", "Rewrites, exactly, the ops that MNN lacks or gets wrong.", _find)
