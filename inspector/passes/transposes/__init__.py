"""The layout pass: Transposes move through the graph until they meet and vanish, or sink into another op.

Each connected region is one site, and runs to a fixed point by three kinds of move:

- `trees`: Transposes in a row, or side by side, merge.
- `sinks`: a neighbour does the Transpose's work for free.
- `flips`: ops that work in any axis order switch to another, chosen by a minimum cut.
"""

from collections.abc import Callable, Iterator
from functools import partial

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import is_standard
from inspector.graph.groups import connected_groups
from inspector.graph.nodes import all_graphs, is_op, is_read, present_inputs
from inspector.passes.base import Findings, Match, Pass, counted
from inspector.passes.transposes import flips, sinks, trees
from inspector.passes.transposes.movable import Movable, as_movable

_MAX_SWEEPS = 200


def find(scope: Scope) -> Findings:
    for graph in all_graphs(scope.model.graph):
        if any(is_op(node, "Transpose") for node in graph):
            yield from _find_in(scope, graph)


def _find_in(scope: Scope, graph: ir.Graph) -> Findings:
    members: dict[ir.Node, Movable | None] = {}
    for node in graph:
        if not is_standard(node) or not any(map(is_read, node.outputs)) or scope.constants.is_constant(node.outputs[0]):
            continue
        movable = as_movable(scope, node)
        if movable or trees.perm_of(node) is not None or node.op_type in sinks.RANK_CHANGERS:
            members[node] = movable

    def tensors(node: ir.Node) -> list[ir.Value]:
        return [*(value for value in present_inputs(node) if not scope.constants.is_constant(value)), *node.outputs]

    for nodes in connected_groups(members, tensors):
        transposes = [node for node in nodes if node.op_type == "Transpose"]
        if not transposes:
            continue
        roots = list(dict.fromkeys(trees.root_of(value, graph)[0] for node in nodes for value in tensors(node)))
        moves = partial(_moves, scope, graph, roots, [movable for node in nodes if (movable := members[node])])
        if next(moves(), None) is not None:
            explanation = f"{counted(len(transposes), 'Transpose')} here can cancel, or move out of the way."
            yield Match([*transposes, *nodes], explanation, partial(_settle, moves))


def _moves(
    scope: Scope, graph: ir.Graph, roots: list[ir.Value], movables: list[Movable]
) -> Iterator[Callable[[Editor], None]]:
    """Each move is worked out when it is asked for, so it may be made before asking for the next."""
    for root in roots:
        if not trees.is_tidy(root, graph):
            yield partial(trees.tidy, root, graph)
    for group in flips.groups(graph, movables):
        if flip := flips.best_flip(scope, graph, group):
            yield flip
    for root in roots:
        if sink := sinks.find_move(scope, root, graph):
            yield sink


def _settle(moves: Callable[[], Iterator[Callable[[Editor], None]]], editor: Editor) -> None:
    for _ in range(_MAX_SWEEPS):
        has_moved = False
        for move in moves():
            editor.scope.progress.check()
            move(editor)
            editor.sweep()
            has_moved = True
        if not has_moved:
            return


PASS = Pass(
    "cancel-transposes",
    "Cancel transposes",
    "Moves Transposes through the graph until they meet and vanish, or sink into weights.",
    find,
)
