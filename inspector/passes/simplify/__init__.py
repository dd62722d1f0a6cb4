"""Small local clean-ups. Where two of them want the same node, the second waits for the next round."""

import onnx_ir as ir

from inspector.graph.editor import Scope
from inspector.passes.base import Findings, Match, Pass
from inspector.passes.prune import inlining
from inspector.passes.simplify import duplicates, no_ops, reshapes


def find(scope: Scope) -> Findings:
    claimed: set[ir.Node] = set()
    for rule in (inlining.find, duplicates.find, no_ops.find, reshapes.find):
        for found in rule(scope):
            if isinstance(found, Match) and claimed.isdisjoint(found.nodes):
                claimed.update(found.nodes)
                yield found


PASS = Pass("simplify", "Simplify", "Shortens Reshape chains, and drops no-ops and repeated computations.", find)
