"""The graphs inside a node: the branches of an If, the body of a Loop, the function that it calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import onnx_ir as ir

from inspector.graph.functions import called_functions
from inspector.graph.nodes import all_nodes, name_of


@dataclass(frozen=True)
class Body:
    """One graph inside a node."""

    node: str
    title: str


BodyPath = tuple[Body, ...]
"""The way in from the model's own graph."""

_function_graphs: WeakKeyDictionary[Any, ir.Graph] = WeakKeyDictionary()


def bodies_of(model: ir.Model, node: ir.Node) -> dict[Body, ir.Graph]:
    graphs: dict[str, ir.Graph] = {}
    for name, attr in node.attributes.data.items():
        if attr.type is ir.AttributeType.GRAPH and attr.value is not None:
            graphs[name] = attr.value
        elif attr.type is ir.AttributeType.GRAPHS:
            graphs.update({f"{name} {number}": graph for number, graph in enumerate(attr.value or ())})
    for key in called_functions(model, node) if model.functions else ():
        graphs[key[1]] = _graph_of(model.functions[key])
    return {Body(name_of(node), title): graph for title, graph in graphs.items() if graph.outputs or len(graph)}


def graph_at(model: ir.Model, path: BodyPath) -> ir.Graph | None:
    return _choices(model, path).get(path[-1]) if path else model.graph


def branches_at(model: ir.Model, path: BodyPath) -> list[Body]:
    return list(_choices(model, path)) if path else []


def _choices(model: ir.Model, path: BodyPath) -> dict[Body, ir.Graph]:
    """The bodies of the last node on the path."""
    node = next((node for node in graph_at(model, path[:-1]) or () if node.name == path[-1].node), None)
    return {} if node is None else bodies_of(model, node)


def graphs_in(model: ir.Model) -> Iterator[tuple[BodyPath, ir.Graph]]:
    """The model's own graph first. A function comes once, under its first call."""
    paths: dict[ir.Graph, BodyPath] = {model.graph: ()}
    graphs = [model.graph]
    for graph in graphs:
        yield paths[graph], graph
        for node in graph:
            for body, inner in bodies_of(model, node).items():
                if inner not in paths:
                    paths[inner] = (*paths[graph], body)
                    graphs.append(inner)


def _graph_of(function: ir.Function) -> ir.Graph:
    """A copy whose nodes have names that are ids, which those of a function need not be."""
    if function not in _function_graphs:
        graph, taken = function.graph.clone(), set()
        label = function.name.replace(".", "·").replace("/", "·")  # so that it is not taken for a scope
        for number, node in enumerate(all_nodes(graph)):
            name = node.name if node.name and node.name not in taken else f"{node.op_type} #{number}"
            taken.add(name)
            node.name = f"{name} in {label}"
        _function_graphs[function] = graph
    return _function_graphs[function]
