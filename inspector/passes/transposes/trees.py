"""A tensor and the Transposes below it, seen as one tensor that is wanted in several axis orders."""

from collections.abc import Iterator
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.nodes import attribute, dims, graph_of, input_of, is_op, name_of, rank
from inspector.graph.origins import set_origin, transposed_origin
from inspector.graph.permutations import Perm, identity, inverse, is_identity, permute
from inspector.graph.shapes import set_shape

Order = Perm | None
"""None is the root's own order, whatever its rank."""


class Leaf(NamedTuple):
    """A reader of the tensor, and the axis order that it wants."""

    reader: ir.Node | None
    """None for a graph output."""
    position: int
    order: Order


def then(first: Order, second: Order) -> Order:
    combined = permute(first, second) if first and second else first or second
    return None if combined is None or is_identity(combined) else combined


def undone(order: Order) -> Order:
    return order and inverse(order)


def perm_of(node: ir.Node) -> Perm | None:
    if not is_op(node, "Transpose"):
        return None
    if (perm := attribute(node, "perm")) is not None:
        return tuple(perm)
    count = rank(input_of(node))
    return None if count is None else identity(count)[::-1]


def root_of(value: ir.Value, graph: ir.Graph) -> tuple[ir.Value, Order]:
    order: Order = None
    while (node := value.producer()) is not None and node.graph is graph and (perm := perm_of(node)) is not None:
        value, order = input_of(node), then(perm, order)
    return value, order


def branches(root: ir.Value, graph: ir.Graph) -> Iterator[tuple[ir.Node, Order]]:
    """Every Transpose below the root, upper ones first, with the order of its result."""
    pending: list[tuple[ir.Value, Order]] = [(root, None)]
    for value, order in pending:
        for node in value.consumers():
            if node.graph is graph and (perm := perm_of(node)) is not None:
                pending.append((node.outputs[0], then(order, perm)))
                yield node, pending[-1][1]


def leaves(root: ir.Value, graph: ir.Graph) -> list[Leaf]:
    below = dict(branches(root, graph))
    found = []
    for value, order in ((root, None), *((node.outputs[0], order) for node, order in below.items())):
        found += [Leaf(reader, index, order) for reader, index in value.uses() if reader not in below]
        if value.is_graph_output():
            found.append(Leaf(None, 0, order))
    return found


def is_tidy(root: ir.Value, graph: ir.Graph) -> bool:
    seen: set[Order] = {None}
    for node, order in branches(root, graph):
        if order in seen or input_of(node) is not root:
            return False
        seen.add(order)
    return True


def tidy(root: ir.Value, graph: ir.Graph, editor: Editor) -> None:
    """Leave one Transpose, straight from the root, for each order that is wanted."""
    holders: dict[Order, ir.Value] = {None: root}
    for node, order in list(branches(root, graph)):
        if order in holders:
            editor.replace(node.outputs[0], holders[order])
        else:
            holders[order] = node.outputs[0]
            if input_of(node) is not root:
                editor.set_input(node, 0, root)
                editor.set_attributes(node, perm=list(order or ()))
    editor.sweep()


def turn_output(editor: Editor, value: ir.Value, perm: Perm) -> None:
    """Its producer now writes `value` transposed by `perm`. Readers get the old order back through a Transpose."""
    node, uses, shape = value.producer(), list(value.uses()), dims(value)
    if node is None or is_identity(perm):
        return
    set_origin(value, transposed_origin(value, perm))
    set_shape(value, None if shape is None else permute(shape, perm))
    builder = Builder(editor, node)
    restored = builder.transpose(value, inverse(perm))
    graph = graph_of(node)
    graph.insert_after(node, builder.created)
    restored.name, value.name = name_of(value), editor.value_names.claim(name_of(node))
    for reader, index in uses:
        reader.replace_input_with(index, restored)
    for index, output in enumerate(graph.outputs if value.is_graph_output() else ()):
        if output is value:
            graph.outputs[index] = restored
    editor.release(restored)
