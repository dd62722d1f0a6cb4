"""A cause proposes single changes to a node. It is named only if one of them brings the layer within tolerance."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.facts import SourceFacts
from inspector.graph.editor import Editor, Scope
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import name_of, optional_input
from inspector.graph.permutations import Perm

Change = Callable[[Editor, ir.Node], None]


@dataclass(frozen=True)
class Suspect:
    """A node of a faulty layer."""

    scope: Scope
    node: ir.Node
    actual: np.ndarray | None
    """What the node gives on right inputs."""
    candidates: Sequence[ir.Value]
    """The source tensors that it may be meant to give, or lead to."""
    order: Perm | None
    """Of its result's axes, against the source's."""
    facts: SourceFacts

    @property
    def weights(self) -> np.ndarray | None:
        return self.scope.constants.get(optional_input(self.node, 1))


@dataclass(frozen=True)
class Fix:
    """One change to one node, with the cause that it would prove."""

    cause: str
    node: str
    sentence: str
    change: Change
    layer: str = ""
    """The converted tensor that it mends, once it is proven."""

    def apply(self, editor: Editor) -> None:
        self.change(editor, next(node for node in editor.model.graph if node.name == self.node))


Proposals = Iterable[tuple[str, Change]]
"""Sentences with their changes, the simplest first."""

_CAUSES: list[tuple[str, Callable[[Suspect], Proposals]]] = []


def cause(name: str) -> Callable[[Callable[[Suspect], Proposals]], Callable[[Suspect], Proposals]]:
    def register(propose: Callable[[Suspect], Proposals]) -> Callable[[Suspect], Proposals]:
        _CAUSES.append((name, propose))
        return propose

    return register


def fixes_for(suspect: Suspect) -> Iterator[Fix]:
    for name, propose in _CAUSES if not suspect.node.domain or Kind.NORM in kind_of(suspect.node) else ():
        for sentence, change in propose(suspect):
            yield Fix(name, name_of(suspect.node), sentence, change)


def new_weights(array: np.ndarray) -> Change:
    return lambda editor, node: editor.set_input(node, 1, np.ascontiguousarray(array))


def new_attributes(**values: Any) -> Change:
    return lambda editor, node: editor.set_attributes(node, **values)
