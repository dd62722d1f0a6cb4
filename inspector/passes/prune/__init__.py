"""Drop what does nothing at inference time, and inline the source's functions."""

from collections.abc import Callable

from inspector.graph.editor import Scope
from inspector.passes.base import Findings, Pass
from inspector.passes.prune import dead_nodes, inlining, pass_through


def pruning(*first: Callable[[Scope], Findings], call_of: inlining.CallOf = inlining.plain_call) -> Pass:
    """A dialect may have sites of its own, and its own ways to call a function."""

    def find(scope: Scope) -> Findings:
        for each in first:
            yield from each(scope)
        yield from inlining.find(scope, call_of)
        yield from dead_nodes.find(scope)
        yield from pass_through.find(scope)

    return Pass("prune", "Prune", "Drops dead nodes, Identity, Dropout and training branches; inlines functions.", find)


PASS = pruning()
