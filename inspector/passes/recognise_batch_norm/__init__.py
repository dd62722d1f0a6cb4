"""A batch norm that is spread over several ops becomes one BatchNormalization."""

from inspector.graph.editor import Scope
from inspector.passes.base import Findings, Match, Pass
from inspector.passes.recognise_batch_norm import arithmetic, scales


def find(scope: Scope) -> Findings:
    spelled_out = list(arithmetic.find(scope))
    yield from spelled_out
    yield from scales.find(scope, {node for each in spelled_out if isinstance(each, Match) for node in each.nodes})


PASS = Pass(
    "recognise-batch-norm",
    "Recognise batch norm",
    "Turns a batch norm that is spelled out in arithmetic, or split into BatchNorm and Scale, into one op.",
    find,
    "Not recognised",
)
