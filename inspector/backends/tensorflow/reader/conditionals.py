"""TensorFlow 1 spells a branch as Switch and Merge nodes. Those that belong together become one If."""

from collections.abc import Callable
from functools import partial

import onnx_ir as ir

from inspector.backends.tensorflow.reader.regions import moved_into_graph, put_in_place, within
from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs
from inspector.graph.boundary import drop_nodes
from inspector.graph.groups import connected_groups
from inspector.graph.nodes import dependencies, input_of, is_read, name_of, produced_by, upstream

Arm = tuple[tuple[ir.Value, int], ...]
"""The predicates, from the outermost on, and the truth that each must have for a tensor to be computed."""


def gather_conditionals(graph: ir.Graph, is_open: Callable[[ir.Value], bool]) -> None:
    """Those whose predicate `is_open`, and all inside them. What is not of the usual form stays as it is."""
    while any(node.op_type == "Merge" for node in graph):
        arms = _arms(graph)
        merges = {node: arm for node in graph if (arm := _merged_arm(node, arms))}
        opened = {predicate for predicate in {p for arm in merges.values() for p, _ in arm} if is_open(predicate)}
        merges = {node: arm for node, arm in merges.items() if any(predicate in opened for predicate, _ in arm)}
        depth = max(map(len, merges.values()), default=0)
        inside = [node for node in graph if node.op_type != "Switch" and _depth(node, arms) == depth > 0]
        members = set(inside)
        groups = connected_groups(inside, partial(_links, members))
        gathered = [_gather(graph, group, [node for node in group if node in merges], arms) for group in groups]
        if not any(gathered):
            return
        graph.sort()


def predicate_source(value: ir.Value) -> ir.Value:
    while node := produced_by(value, "Identity", "Switch", domain=DOMAIN):
        value = input_of(node)
    return value


def _arms(graph: ir.Graph) -> dict[ir.Value, Arm]:
    arms: dict[ir.Value, Arm] = {}
    for node in graph:
        arm = max((arms.get(value, ()) for value in dependencies(node)), key=len, default=())
        if node.op_type == "Switch" and len(data_inputs(node)) == 2:
            predicate = predicate_source(input_of(node, 1))
            arms.update({value: (*arm, (predicate, side)) for side, value in enumerate(node.outputs)})
        else:
            arms.update(dict.fromkeys(node.outputs, arm[:-1] if node.op_type == "Merge" else arm))
    return arms


def _depth(node: ir.Node, arms: dict[ir.Value, Arm]) -> int:
    return max((len(arms.get(value, ())) for value in dependencies(node)), default=0)


def _links(members: set[ir.Node], node: ir.Node) -> list[object]:
    producers = (value.producer() for value in dependencies(node))
    return [node, *(each for each in producers if each is not None and each in members and each.op_type != "Merge")]


def _merged_arm(node: ir.Node, arms: dict[ir.Value, Arm]) -> Arm | None:
    """The true arm, if the node joins it with the false one."""
    if node.op_type != "Merge" or len(inputs := data_inputs(node)) != 2 or is_read(node.outputs[1]):
        return None
    false, true = sorted((arms.get(value, ()) for value in inputs), key=lambda arm: [side for _, side in arm])
    return true if true and true[-1][1] == 1 and false == (*true[:-1], (true[-1][0], 0)) else None


def _gather(graph: ir.Graph, group: list[ir.Node], merges: list[ir.Node], arms: dict[ir.Value, Arm]) -> bool:
    if not merges or len({_merged_arm(node, arms) for node in merges}) > 1:
        return False
    inner, members = [node for node in group if node not in merges], set(group)
    made = [value for node in inner for value in node.outputs]
    if any(value.is_graph_output() or not members.issuperset(_outermost_readers(value, graph)) for value in made):
        return False
    read = [value for node in group for value in dependencies(node)]
    depth = len(_merged_arm(merges[0], arms) or ())
    switched = {value: node for value in read if (node := produced_by(value, "Switch", domain=DOMAIN))}
    switched = {value: node for value, node in switched.items() if len(arms.get(value, ())) == depth}
    if not switched or any(node.op_type == "Merge" for node in inner):
        return False
    if len(merges) > 1 and not upstream(switched).isdisjoint(merges):
        return False
    outer, bodies = {value: input_of(node) for value, node in switched.items()}, {}
    for side, key in ((1, "then_branch"), (0, "else_branch")):
        results = [value for node in merges for value in data_inputs(node) if arms[value][-1][1] == side]
        bodies[key] = moved_into_graph(f"{name_of(merges[0])}/{key}", within(inner, results), [], results, outer)
    predicate = input_of(next(iter(switched.values())), 1)
    put_in_place(graph, "If", merges[0], [predicate], bodies, [node.outputs[:1] for node in merges], group)
    _drop_spent(graph, list(dict.fromkeys(switched.values())))
    return True


def _outermost_readers(value: ir.Value, graph: ir.Graph) -> list[ir.Node]:
    """A reader inside a body counts through the node that holds it, which is linked to the value's producer."""
    return [node for node in value.consumers() if node.graph is graph and node.op_type != "Switch"]


def _drop_spent(graph: ir.Graph, switches: list[ir.Node]) -> None:
    drop_nodes(graph, [node for node in switches if not any(map(is_read, node.outputs))])
