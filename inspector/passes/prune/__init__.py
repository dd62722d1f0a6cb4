"""Drop what does nothing at inference time, and inline the source's functions."""

from inspector.backends.tensorflow import switches
from inspector.graph.editor import Scope
from inspector.passes.base import Findings, Pass
from inspector.passes.prune import dead_nodes, inlining, pass_through


def find(scope: Scope) -> Findings:
    yield from switches.find(scope)
    yield from inlining.find(scope)
    yield from dead_nodes.find(scope)
    yield from pass_through.find(scope)


PASS = Pass("prune", "Prune", "Drops dead nodes, Identity, Dropout and training branches; inlines functions.", find)
