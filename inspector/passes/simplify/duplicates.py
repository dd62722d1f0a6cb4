"""Nodes that repeat an earlier node's computation."""

from collections.abc import Hashable
from functools import partial

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.external import readable
from inspector.graph.groups import connected_groups
from inspector.graph.nodes import all_graphs, is_read, subgraphs
from inspector.graph.onnx_ops import RANDOM
from inspector.graph.origins import add_sources
from inspector.passes.base import Findings, Match, counted

_COMPARED_BY_CONTENT = 64
"""Weights of up to this many elements count as the same if their numbers are."""


def find(scope: Scope) -> Findings:
    for graph in all_graphs(scope.model.graph):
        yield from _find_in(graph)


def _find_in(graph: ir.Graph) -> Findings:
    first_with: dict[Hashable, ir.Node] = {}
    originals: dict[ir.Node, ir.Node] = {}
    same_as: dict[ir.Value | None, ir.Value] = {}
    for node in graph:
        if node.domain or node.op_type in RANDOM or node.op_type == "Dropout" or subgraphs(node):
            continue
        if not any(map(is_read, node.outputs)):
            continue
        inputs = tuple(_value_key(same_as.get(value, value)) for value in node.inputs)
        attributes = frozenset(map(_attribute_key, node.attributes.values()))
        named = tuple(bool(value.name) for value in node.outputs)
        first = first_with.setdefault((node.op_type, inputs, attributes, named), node)
        if first is not node and not any(value.is_graph_output() for value in node.outputs):
            originals[node] = first
            same_as.update(zip(node.outputs, first.outputs, strict=True))

    def links(node: ir.Node) -> list[ir.Node]:
        return [node, originals[node], *(each for each in node.predecessors() if each in originals)]

    for group in connected_groups(originals, links):
        pairs = {node: originals[node] for node in group}
        explanation = (
            f"{counted(len(group), 'node')} here can reuse earlier results, first that of {pairs[group[0]].name}."
        )
        yield Match([*pairs, *pairs.values()], explanation, partial(_merge, pairs))


def _value_key(value: ir.Value | None) -> Hashable:
    tensor = None if value is None else value.const_value
    if tensor is None or tensor.size > _COMPARED_BY_CONTENT or tensor.dtype == ir.DataType.STRING:
        return value
    return tensor.dtype, tuple(tensor.shape.numpy()), readable(tensor).tobytes()


def _attribute_key(attr: ir.Attr) -> Hashable:
    if isinstance(attr.value, int | float | str):
        return attr.name, attr.value
    return ir.serde.serialize_attribute(attr).SerializeToString()


def _merge(pairs: dict[ir.Node, ir.Node], editor: Editor) -> None:
    for copy, original in pairs.items():
        add_sources(original, copy)
        for old, new in zip(copy.outputs, original.outputs, strict=True):
            editor.replace(old, new)
