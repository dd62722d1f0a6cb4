"""The shapes below an edited node."""

import contextlib
from collections.abc import Iterator

import onnx_ir as ir

from inspector.graph.boundary import declared_shapes, forget_declared_shapes
from inspector.graph.editor import Editor
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import all_nodes, dims, graph_of, name_of, present_inputs, subgraphs
from inspector.graph.shapes import ShapeError, infer_node, set_shape

Sizes = tuple[int | None, ...] | None


@contextlib.contextmanager
def updating_shapes(edited: ir.Node, editor: Editor) -> Iterator[None]:
    """Inference keeps what was known where it says nothing, so the old shapes go before the edit.

    A Loop or one of our own ops, which nothing can infer, gets them back if what it reads looks as it did.
    """
    graph = editor.model.graph
    stale, declared = _affected(edited, graph), declared_shapes(graph)
    read = {node: list(map(_sizes, _reads(node))) for node in stale}
    made = {value: _sizes(value) for node in stale for value in node.outputs}
    ends = [place for place, value in enumerate(graph.outputs) if value in made]
    for value in made:
        value.shape = None
    yield
    lost: set[ir.Value] = set()
    for node in (node for node in _bodies_first(graph) if node in stale):
        with contextlib.suppress(ShapeError):
            infer_node(node, editor.constants)
        is_as_before = (
            node is not edited and lost.isdisjoint(_reads(node)) and read[node] == [*map(_sizes, _reads(node))]
        )
        for value in (value for value in node.outputs if value.shape is None):
            if not is_as_before:
                lost.add(value)
            elif (sizes := made[value]) is not None:  # the sizes of other ops may follow from the numbers they read
                set_shape(value, sizes if node.domain == OWN_DOMAIN else [None] * len(sizes))
    outputs = [graph.outputs[place] for place in ends]
    forget_declared_shapes(graph, outputs)
    for value in outputs:
        if value.shape is None and value not in lost and value.name in declared:
            declared_shapes(graph)[name_of(value)] = [None] * len(declared[name_of(value)])
    editor.shapes_are_stale = True


def _sizes(value: ir.Value) -> Sizes:
    shape = dims(value)
    return None if shape is None else tuple(dim if isinstance(dim, int) else None for dim in shape)


def _reads(node: ir.Node) -> list[ir.Value]:
    """What its results follow from. What a body reads from outside counts through the body's results."""
    return [*present_inputs(node), *(value for body in subgraphs(node) for value in body.outputs)]


def _affected(start: ir.Node, graph: ir.Graph) -> set[ir.Node]:
    owners = {body: node for node in all_nodes(graph) for body in subgraphs(node)}
    pending, found = [start], {start}
    while pending:
        node = pending.pop()
        more = {*node.successors(), owners.get(graph_of(node), node)} - found
        found |= more
        pending += more
    return found


def _bodies_first(graph: ir.Graph) -> Iterator[ir.Node]:
    for node in graph:
        for body in subgraphs(node):
            yield from _bodies_first(body)
        yield node
