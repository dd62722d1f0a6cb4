"""A cause proposes single changes. It is named only if one of them brings the layer within tolerance."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.facts import Counterpart, SourceFacts
from inspector.compare.causes.fault import Fault
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import dependencies, graph_of, name_of, optional_input
from inspector.graph.origins import set_origin
from inspector.graph.settings import does_the_work_of

Change = Callable[[Editor, ir.Node], None]
_MOST_CANDIDATES = 12


@dataclass(frozen=True)
class Suspect:
    """A node of a faulty layer, or the one op that several of its nodes spell out."""

    scope: Scope
    node: ir.Node
    fault: Fault

    @property
    def op(self) -> str:
        """The standard op, also for a runtime's own form of it."""
        return does_the_work_of(self.node)[0]

    @property
    def weights(self) -> np.ndarray | None:
        return self.scope.constants.get(optional_input(self.node, 1))

    @property
    def facts(self) -> SourceFacts:
        return self.fault.context.facts

    @cached_property
    def counterparts(self) -> list[Counterpart]:
        return self.facts.counterparts(self.fault.source_nodes)

    @cached_property
    def candidates(self) -> list[ir.Value]:
        """The source tensors that it may be meant to give, since one converted layer may stand for several."""
        reference = self.facts.reference
        found = [reference.source.tensors[self.fault.pair.source]]
        for each in found:
            if len(found) < _MOST_CANDIDATES and (node := each.producer()) is not None:
                found += [v for v in dependencies(node)[:2] if v not in found and not v.is_initializer()]
        return [each for each in found if each.name in reference.files]


@dataclass(frozen=True)
class Fix:
    """One change at one node, with the cause that it would prove."""

    cause: str
    node: str
    sentence: str
    change: Change | None
    """None if the cause has been shown in another way."""
    is_for_this_sample: bool = False
    """If so, it proves the cause, and a graft repairs the layer."""
    layer: str = ""
    """The converted tensor that it mends, once it is proven."""

    def apply(self, editor: Editor) -> None:
        assert self.change is not None
        self.change(editor, node_named(editor, self.node))


def node_named(editor: Editor, name: str) -> ir.Node:
    for node in editor.model.graph:
        if node.name == name:
            return node
    raise Refused(f"{name} has been replaced")


Proposals = Iterable[tuple[str, Change] | tuple[str, Change, str]]
"""Sentences with their changes, the simplest first. One may bring the id of a cause of its own."""
Attempts = Iterable[tuple[Fault, Fix]]
"""Each with the layer that it is to mend, which may be wider than the one whose row it explains."""

_OF_NODES: list[tuple[str, bool, Callable[[Suspect], Proposals]]] = []
_OF_LAYERS: list[tuple[bool, Callable[[Fault], Attempts]]] = []
OfNode = TypeVar("OfNode", bound=Callable[[Suspect], Proposals])
OfLayer = TypeVar("OfLayer", bound=Callable[[Fault], Attempts])


def cause(name: str, is_generic: bool = False) -> Callable[[OfNode], OfNode]:
    """A generic cause fits any op and says little, so it is tried only when the others have failed."""

    def register(propose: OfNode) -> OfNode:
        _OF_NODES.append((name, is_generic, propose))
        return propose

    return register


def layer_cause(is_generic: bool = False) -> Callable[[OfLayer], OfLayer]:
    """For one that lies in several nodes, or in none."""

    def register(propose: OfLayer) -> OfLayer:
        _OF_LAYERS.append((is_generic, propose))
        return propose

    return register


def fixes_for(suspect: Suspect, are_generic: bool) -> Iterator[Fix]:
    for name, is_generic, propose in _OF_NODES if does_the_work_of(suspect.node) else ():
        for each in propose(suspect) if is_generic == are_generic else ():
            yield Fix(each[2] if len(each) == 3 else name, name_of(suspect.node), each[0], each[1])


def attempts_on(fault: Fault, are_generic: bool) -> Attempts:
    return (each for is_generic, propose in _OF_LAYERS if is_generic == are_generic for each in propose(fault))


def new_weights(array: np.ndarray) -> Change:
    return lambda editor, node: editor.set_input(node, 1, np.ascontiguousarray(array))


def new_attributes(**values: Any) -> Change:
    return lambda editor, node: editor.set_attributes(node, **values)


def add_after(editor: Editor, node: ir.Node, build: Callable[[Builder, ir.Value], ir.Node]) -> ir.Node:
    """A node of one input, through which all that read the result of `node` then get it."""
    before = node.outputs[0]
    new = build(Builder(editor, node), before)
    graph_of(node).insert_after(node, new)
    editor.stand_in(before, new.outputs[0])
    editor.set_input(new, 0, before)
    set_origin(before, None)
    return new
