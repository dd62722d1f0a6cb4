"""Replace a node by other ops that compute the same, and those in turn until no rule applies."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import is_standard
from inspector.graph.fused import spelled_out
from inspector.graph.nodes import dims, element_type, is_read, present_inputs, static_shape, static_size
from inspector.graph.onnx_ops import CHANNELS_FIRST, FUSED_SINCE
from inspector.passes.base import Findings, Match

Build = Callable[[Builder, ir.Node], ir.Value]
Condition = Callable[[Constants, ir.Node], bool]


@dataclass(frozen=True)
class Spelling:
    """It is offered only nodes with static shapes and one float32 result. `build` may raise `Refused`."""

    ops: tuple[str, ...]
    explanation: str
    when: Condition
    build: Build


def spelling(ops: str, explanation: str, when: Condition = lambda constants, node: True) -> Callable[[Build], Spelling]:
    return partial(Spelling, tuple(ops.split()), explanation, when)


FUSED_OPS = spelling(" ".join(FUSED_SINCE), "It is spelled out by its definition.")(spelled_out)


def sizes(value: ir.Value) -> list[int]:
    shape = static_shape(value)
    if shape is None:
        raise Refused(f"the shape of {value.name} is not fixed")
    return list(shape)


def settings_of(node: ir.Node, without: Collection[str] = ()) -> dict[str, Any]:
    """A node's attributes as plain values, to build another node from."""
    return {name: attr.value for name, attr in node.attributes.items() if name not in without}


def find_spellings(spellings: Sequence[Spelling], scope: Scope) -> Findings:
    for node in scope.model.graph:
        if found := _first(spellings, scope.constants, node):
            yield Match([node], found.explanation, partial(_spell_out, spellings, found, node))


def _first(spellings: Sequence[Spelling], constants: Constants, node: ir.Node) -> Spelling | None:
    offered = [each for each in spellings if node.op_type in each.ops and is_standard(node)]
    if not offered or element_type(node.outputs[0]) != ir.DataType.FLOAT or any(map(is_read, node.outputs[1:])):
        return None
    data = [value for value in present_inputs(node) if not constants.is_constant(value)]
    if not data or not all(static_size(dims(value)) for value in (*data, node.outputs[0])):
        return None
    for each in offered:
        with contextlib.suppress(Refused):
            if each.when(constants, node):
                return each
    return None


def _spell_out(spellings: Sequence[Spelling], chosen: Spelling, node: ir.Node, editor: Editor) -> None:
    b = Builder(editor, node)
    try:
        result = chosen.build(b, node)
    except Refused:
        b.undo()
        raise
    if result.producer() not in b.created:
        result = b.op("Identity", result)
    editor.stand_in(node.outputs[0], result)
    b.take_identity(next((each for each in b.created if each.op_type in CHANNELS_FIRST), b.created[-1]), node)
    editor.remove(node)
    for each in b.created:
        if found := _first(spellings, editor.constants, each):
            with contextlib.suppress(Refused):  # it stays, and the target names it
                _spell_out(spellings, found, each, editor)
