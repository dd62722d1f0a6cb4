"""Exact rewrites of what MNN lacks or gets wrong."""

from collections.abc import Callable, Collection
from functools import partial

import onnx_ir as ir

from inspector.backends.mnn.target.legalise import broadcasts, convolutions, formulas, padding, resizing, windows
from inspector.backends.mnn.target.legalise.flaw import Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import is_standard
from inspector.graph.nodes import all_nodes, element_type
from inspector.graph.onnx_ops import CONVOLUTIONS, FUSED_SINCE
from inspector.passes.base import Findings, Match, Pass
from inspector.passes.legalise.outputs import find_read_outputs

_CHECKS: list[tuple[Collection[str], Callable[[Scope, ir.Node], Flaw | None]]] = [
    (CONVOLUTIONS, convolutions.computed_bias),
    (("ConvTranspose",), convolutions.groups),
    (windows.WINDOWED, windows.window),
    (("GlobalAveragePool", "GlobalMaxPool"), windows.global_pool),
    (broadcasts.ARITHMETIC, broadcasts.leading_constant),
    (("Add",), convolutions.false_bias),
    (("Concat",), formulas.lone_concat),
    (("BatchNormalization",), formulas.batch_norm),
    (FUSED_SINCE, formulas.fused),
    (("Gemm",), formulas.gemm),
    (("LogSoftmax", "Softmax"), formulas.softmax),
    (("ReduceMean",), formulas.spelled_norm),
    (("PRelu",), formulas.prelu),
    (("Pad",), padding.pad),
    (("Resize", "Upsample"), resizing.resize),
    (("Slice",), formulas.backward_slice),
]


def flaw_of(scope: Scope, node: ir.Node) -> Flaw | None:
    """The first one. What its rewrite leaves is looked at again."""
    checks = (check for ops, check in _CHECKS if node.op_type in ops and is_standard(node))
    return next((flaw for check in checks if (flaw := check(scope, node))), None)


def _apply(node: ir.Node, rewrite: Callable[[Builder, ir.Node], ir.Value], editor: Editor) -> None:
    builder = Builder(editor, node)
    builder.stand_in_for_anchor(rewrite)
    for each in builder.created:  # they may have flaws of their own
        if (flaw := flaw_of(editor.scope, each)) and flaw.rewrite:
            _apply(each, flaw.rewrite, editor)


def _find(scope: Scope) -> Findings:
    for node in all_nodes(scope.model.graph):
        if (flaw := flaw_of(scope, node)) and flaw.rewrite:
            yield Match([node], f"{flaw.reason}. {flaw.remedy}", partial(_apply, node, flaw.rewrite))
    yield from find_read_outputs(scope, "MNN's converter may fuse its reader into it", _copy, _is_float)


def _is_float(value: ir.Value) -> bool:
    return element_type(value) == ir.DataType.FLOAT


def _copy(builder: Builder, value: ir.Value) -> ir.Value:
    """The converter would drop an Identity. It fuses nothing into a tensor with a second reader."""
    return builder.op("Max", value, value)


PASS = Pass("legalise", "Legalise for MNN", "Rewrites, exactly, the ops that MNN lacks or gets wrong.", _find)
