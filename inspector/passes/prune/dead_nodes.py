"""Nodes that no output depends on."""

from collections.abc import Collection
from functools import partial

import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.groups import connected_groups
from inspector.graph.nodes import all_graphs, dependencies, upstream
from inspector.passes.base import Findings, Match, counted


def find(scope: Scope) -> Findings:
    for graph in all_graphs(scope.model.graph):
        live = upstream(graph.outputs)
        dead = dict.fromkeys(node for node in graph if node not in live)
        for group in connected_groups(dead, partial(_dead_neighbours, dead)):
            yield Match(group, f"No output depends on {counted(len(group), 'node')} here.", partial(_drop, group))


def _dead_neighbours(dead: Collection[ir.Node], node: ir.Node) -> list[ir.Node | None]:
    return [node, *(value.producer() for value in dependencies(node) if value.producer() in dead)]


def _drop(nodes: list[ir.Node], editor: Editor) -> None:
    for node in reversed(nodes):
        editor.remove(node)
