"""Choose which ops of a group should switch to another axis order.

Each op either keeps its order or flips, and a tensor costs one Transpose if the ops around it disagree. The cheapest
choice is a minimum cut. Between equal counts, we take the one with fewer Transposes right beside convolutions and
pools, since those would block the fusions that follow.
"""

from collections.abc import Callable
from functools import partial

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.groups import connected_groups
from inspector.graph.nodes import dims, input_of
from inspector.graph.onnx_ops import CHANNELS_FIRST
from inspector.graph.permutations import Perm, permute
from inspector.passes.transposes import sinks, trees
from inspector.passes.transposes.min_cut import FLIP, KEEP, largest_flipped_side
from inspector.passes.transposes.movable import Movable
from inspector.passes.transposes.trees import Leaf, Order, then, undone

View = tuple[ir.Value, Order]
Cost = tuple[int, int]


def _views(graph: ir.Graph, movable: Movable) -> list[View]:
    node = movable.node
    inputs = [trees.root_of(input_of(node, index), graph) for index in movable.data]
    return [*inputs, *((value, None) for value in node.outputs)]


def groups(graph: ir.Graph, movables: list[Movable]) -> list[list[Movable]]:
    """Ops that share tensors in the same order."""
    return connected_groups([each for each in movables if each.node.graph is graph], partial(_views, graph))


def best_flip(scope: Scope, graph: ir.Graph, group: list[Movable]) -> Callable[[Editor], None] | None:
    choice = _Choice(scope, graph, group)
    best, lowest = None, choice.cost(set(), None)
    for perm in choice.candidates():
        flipped = choice.cheapest(perm)
        if flipped and (cost := choice.cost(flipped, perm)) < lowest:
            best, lowest = partial(_flip, graph, [each for each in group if each.node in flipped], perm), cost
    return best


class _Choice:
    """One group of ops, and what each way to flip them costs in Transposes."""

    def __init__(self, scope: Scope, graph: ir.Graph, group: list[Movable]) -> None:
        self._scope = scope
        self._data = {each.node: each.data for each in group}
        self._touching: dict[View, list[ir.Node]] = {}
        for each in group:
            for view in _views(graph, each):
                self._touching.setdefault(view, []).append(each.node)
        self._leaves = {root: trees.leaves(root, graph) for root, _ in self._touching}
        self._graph = graph

    def candidates(self) -> list[Perm]:
        """The flips that would make some neighbour agree."""
        perms = (
            then(undone(order), other)
            for root, order in self._touching
            for other in (None, *(leaf.order for leaf in self._leaves[root]))
        )
        return [perm for perm in dict.fromkeys(perms) if perm]

    def cheapest(self, perm: Perm) -> set[ir.Node]:
        nets = []
        for (root, kept), nodes in self._touching.items():
            turned = then(kept, perm)
            net: list[object] = list(nodes)
            for side, order, other in ((KEEP, kept, turned), (FLIP, turned, kept)):
                is_source = order is None and root.producer() not in self._data
                if (is_source and not self._is_written_freely(root, other)) or any(
                    leaf.order == order and not self._moves_along(leaf) and not self._is_read_freely(root, leaf, other)
                    for leaf in self._leaves[root]
                ):
                    net.append(side)
            nets.append(net)
        return {node for node in largest_flipped_side(nets) if isinstance(node, ir.Node)}

    def cost(self, flipped: set[ir.Node], perm: Order) -> Cost:
        """The Transposes that would remain, and how many of them would touch a convolution or a pool."""
        total = blocking = 0
        for root, leaves in self._leaves.items():
            producer = root.producer()
            written = perm if producer in flipped else None
            needed: dict[Order, bool] = {}
            for leaf in leaves:
                moves = leaf.reader in flipped and self._moves_along(leaf)
                wanted = then(leaf.order, perm) if moves else leaf.order
                if self._moves_along(leaf) or wanted == written or not self._is_read_freely(root, leaf, written):
                    needed[wanted] = needed.get(wanted, False) or _is_channels_first(leaf.reader)
            if len(needed) == 1 and self._is_written_freely(root, next(iter(needed))):
                continue
            needed.pop(written, None)
            total += len(needed)
            blocking += sum(needed.values()) + len(needed) * _is_channels_first(producer)
        return total, blocking

    def _moves_along(self, leaf: Leaf) -> bool:
        return leaf.reader is not None and leaf.position in self._data.get(leaf.reader, ())

    def _is_read_freely(self, root: ir.Value, leaf: Leaf, offered: Order) -> bool:
        shape, perm = dims(root), then(undone(offered), leaf.order)
        if leaf.reader is None or leaf.reader.graph is not self._graph or leaf.position or shape is None or not perm:
            return False
        return (
            sinks.reader_adapter(self._scope, leaf.reader, permute(shape, offered) if offered else shape, perm)
            is not None
        )

    def _is_written_freely(self, root: ir.Value, order: Order) -> bool:
        return order is not None and root.graph is self._graph and sinks.writes_any_order(root, order) is not None


def _is_channels_first(node: ir.Node | None) -> bool:
    return node is not None and node.op_type in CHANNELS_FIRST


def _flip(graph: ir.Graph, movables: list[Movable], perm: Perm, editor: Editor) -> None:
    for movable in movables:
        node = movable.node
        movable.retarget(editor, perm)
        for index in movable.data:
            root, order = trees.root_of(input_of(node, index), graph)
            editor.set_input(node, index, Builder(editor, node).transpose(root, then(order, perm) or ()))
        for value in node.outputs:
            trees.turn_output(editor, value, perm)
    for root in dict.fromkeys(root for movable in movables for root, _ in _views(graph, movable)):
        trees.tidy(root, graph, editor)
