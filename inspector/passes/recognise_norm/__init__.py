"""γ·(x − mean)/√(variance + ε) + β, in any order of its ops, becomes one of ONNX's norms. So does its RMS form."""

from collections.abc import Iterator
from functools import partial

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.editor import Scope
from inspector.graph.nodes import is_float, rank
from inspector.passes.base import Findings, Match, Pass, Refusal, refuse
from inspector.passes.recognise_norm.algebra import OPS, Algebra
from inspector.passes.recognise_norm.forms import Norm, norm_at, rewrite
from inspector.passes.recognising import ancestors, why_not_float32, why_seen_inside

_MOST_ANCESTORS = 14


def find(scope: Scope) -> Findings:
    claimed: set[ir.Node] = set()
    for anchor in scope.nodes("Sqrt", "Pow", "ReduceL2", "InstanceNormalization"):
        is_root = anchor.op_type != "Pow" or scope.constants.scalar(anchor.inputs[1]) in (0.5, -0.5)
        if not is_root or anchor in claimed or not is_float(anchor.outputs[0]):
            continue
        options = list(_around(anchor, scope.constants))
        norms = [each for each in options if isinstance(each, Norm) and claimed.isdisjoint(each.nodes)]
        if not norms:
            yield from [each for each in options if isinstance(each, Refusal)][:1]
            continue
        # A layer norm is also the RMS norm of what it has centred.
        norm = max(norms, key=lambda each: (each.is_centred, not why_seen_inside(each.nodes)))
        if anchor.op_type == "InstanceNormalization" and norm.op_type != "GroupNormalization":
            continue
        claimed.update(norm.nodes)
        if reason := why_not_float32(norm.x) or why_seen_inside(norm.nodes):
            yield refuse(norm.nodes[0], reason)
        else:
            yield Match(norm.nodes, f"These {len(norm.nodes)} ops spell out {norm}.", partial(rewrite, norm))


def _around(anchor: ir.Node, constants: Constants) -> Iterator[Norm | Refusal]:
    """From the nearest tensor on, and for each the longest first."""
    is_whole = anchor.op_type == "InstanceNormalization"
    for root in ancestors(anchor, constants, () if is_whole else OPS, _MOST_ANCESTORS):
        if not rank(root) or anchor.outputs[0] not in (algebra := Algebra(root, constants)).known:
            continue
        for end in reversed(algebra.known):
            try:
                if (norm := norm_at(algebra, end, constants)) and anchor in norm.nodes:
                    yield norm
            except Refused as refusal:
                yield refuse(anchor, str(refusal))
        if algebra.obstacle:
            yield refuse(*algebra.obstacle)


PASS = Pass(
    "recognise-norm",
    "Recognise norms",
    "Turns a layer, RMS, group or instance norm that is spelled out in arithmetic into one op.",
    find,
    "Not recognised",
)
