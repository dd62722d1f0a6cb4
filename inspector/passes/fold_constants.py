"""Compute now what does not depend on the inputs, unless the result would swell the file."""

from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.groups import connected_groups
from inspector.graph.nodes import (
    all_nodes,
    dims,
    element_type,
    graph_of,
    input_of,
    is_op,
    is_read,
    name_of,
    present_inputs,
    static_size,
)
from inspector.graph.shapes import constant_reshape_target
from inspector.passes.base import Findings, Match, Pass, counted, refuse

ALLOWED_GROWTH = 8 * 1024
"""The bytes that one site may add to the file."""


def find(scope: Scope) -> Findings:
    constants = scope.constants
    candidates = [n for n in all_nodes(scope.model.graph) if n.outputs and constants.is_constant(n.outputs[0])]
    weights: dict[ir.Value, set[ir.Value]] = {}
    foldable: dict[ir.Node, None] = {}
    for node in candidates:
        # Small weights are left out: they cannot pay for growth, and sharing them should not join sites.
        sources = {w for v in present_inputs(node) for w in weights.get(v, {v} if _is_large_weight(v) else ())}
        weights.update(dict.fromkeys(node.outputs, sources))
        size = sum(_bytes(scope, value) for value in node.outputs)
        if size > ALLOWED_GROWTH + sum(_bytes(scope, value) for value in sources):
            yield refuse(node, f"its result would add {size:,} bytes to the file")
        elif not _is_bare_output(node) and any(map(is_read, node.outputs)):
            foldable[node] = None

    def links(node: ir.Node) -> list[object]:
        return [node, *(each for each in node.predecessors() if each in foldable), *weights[node.outputs[0]]]

    for group in connected_groups(foldable, links):
        members = set(group)
        results = [value for node in group for value in node.outputs if _is_seen_outside(value, members)]
        sources = {weight for node in group for weight in weights[node.outputs[0]]}
        freed = sum(_bytes(scope, weight) for weight in sources if not _is_seen_outside(weight, members))
        growth = sum(_bytes(scope, value) for value in results) - freed
        if growth > ALLOWED_GROWTH:
            yield refuse(group[-1], f"its result would add {growth:,} bytes to the file")
        else:
            explanation = f"The result of {counted(len(group), 'node')} is the same on every run."
            yield Match(group[::-1], explanation, partial(_fold, results))
    yield from _computed_reshape_targets(scope)


def _is_large_weight(value: ir.Value) -> bool:
    return value.const_value is not None and value.const_value.size > 64


def _is_bare_output(node: ir.Node) -> bool:
    """A graph output needs a node to produce it."""
    is_copy = is_op(node, "Constant") or (is_op(node, "Identity") and input_of(node).is_initializer())
    return is_copy and node.outputs[0].is_graph_output()


def _is_seen_outside(value: ir.Value, nodes: set[ir.Node]) -> bool:
    return value.is_graph_output() or not nodes.issuperset(value.consumers())


def _bytes(scope: Scope, value: ir.Value) -> int:
    size, dtype = static_size(dims(value)), element_type(value)
    if size is not None and dtype is not None and dtype != ir.DataType.STRING:
        return int(size * dtype.itemsize)
    array = scope.constants.get(value)
    return 0 if array is None else array.nbytes


def _fold(results: list[ir.Value], editor: Editor) -> None:
    arrays = [editor.constants.get(value) for value in results]
    if any(array is None for array in arrays):
        raise Refused("one of its ops cannot be evaluated ahead of time")
    for value, array in zip(results, arrays, strict=True):
        node = value.producer()
        assert node is not None
        weight = editor.weight(graph_of(node), array, name_of(value))
        if not value.is_graph_output():
            editor.hand_over_name(value, weight)
        editor.replace(value, weight)


def _computed_reshape_targets(scope: Scope) -> Findings:
    for node in scope.nodes("Reshape"):
        if scope.constants.is_constant(input_of(node, 1)):
            continue
        target = constant_reshape_target(dims(input_of(node)), dims(node.outputs[0]))
        if target is not None:
            yield Match([node], f"Its computed shape always amounts to {target}.", partial(set_target, node, target))


def set_target(reshape: ir.Node, target: list[int], editor: Editor) -> None:
    editor.set_input(reshape, 1, np.array(target, np.int64), "shape")
    editor.set_attributes(reshape, allowzero=None)


PASS = Pass(
    "fold-constants",
    "Fold constants",
    "Computes constants and static shape arithmetic ahead of time, without swelling the file.",
    find,
    "Not folded",
)
