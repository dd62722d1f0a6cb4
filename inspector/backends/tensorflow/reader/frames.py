"""TensorFlow 1 spells a loop as a frame of Enter, Merge, Switch, NextIteration and Exit. Each becomes one While."""

from collections import defaultdict
from typing import NamedTuple

import onnx_ir as ir

from inspector.backends.tensorflow.reader.conditionals import gather_conditionals
from inspector.backends.tensorflow.reader.regions import moved_into_graph, put_in_place, within
from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs
from inspector.graph.nodes import attribute, dependencies, input_of, name_of, produced_by

BACK_EDGE = "next_iteration"
"""Where a Merge's meta names its NextIteration. As an input, that would make a cycle."""

Frame = tuple[str, ...]


class _Variable(NamedTuple):
    """The nodes that take one value around the loop."""

    enter: ir.Node
    merge: ir.Node
    switch: ir.Node | None
    next: ir.Node
    exits: list[ir.Node]


def gather_loops(graph: ir.Graph) -> None:
    """A frame that is not of the usual form stays as it is."""
    while any(node.op_type == "LoopCond" for node in graph):
        members = _frames(graph)
        innermost = [frame for frame in members if frame and all(other[:-1] != frame for other in members)]
        gathered = [_gather(graph, members[frame]) for frame in innermost]
        if not any(gathered):
            return
        graph.sort()


def _frames(graph: ir.Graph) -> dict[Frame, list[ir.Node]]:
    frame_of: dict[ir.Value, Frame] = {}
    members = defaultdict(list)
    for node in graph:
        frame = max((frame_of.get(value, ()) for value in dependencies(node)), key=len, default=())
        if node.op_type == "Enter":
            frame = (*frame, attribute(node, "frame_name", ""))
        members[frame].append(node)
        frame_of.update(dict.fromkeys(node.outputs, frame[:-1] if node.op_type == "Exit" else frame))
    return members


def _variables(nodes: list[ir.Node], test: ir.Node) -> list[_Variable] | None:
    by_name, variables = {name_of(node): node for node in nodes}, []
    for merge in (node for node in nodes if BACK_EDGE in node.meta):
        enter = produced_by(merge.inputs[0] if merge.inputs else None, "Enter", domain=DOMAIN)
        following = by_name.get(merge.meta[BACK_EDGE])
        switches = [node for node in merge.successors() if node.op_type == "Switch" and test in node.predecessors()]
        if enter is None or following is None or len(switches) > 1 or merge.outputs[1].uses():
            return None
        exits = [node for switch in switches for node in switch.outputs[0].consumers()]
        if any(node.op_type != "Exit" for node in exits):
            return None
        variables.append(_Variable(enter, merge, switches[0] if switches else None, following, exits))
    return variables


def _gather(graph: ir.Graph, nodes: list[ir.Node]) -> bool:
    tests = [node for node in nodes if node.op_type == "LoopCond"]
    variables = _variables(nodes, tests[0]) if len(tests) == 1 else None
    if not variables or not all(map(data_inputs, (node for node in nodes if node.op_type != "Const"))):
        return False
    skeleton = {tests[0], *(node for each in variables for node in (*each[:4], *each.exits) if node is not None)}
    fixed = {node.outputs[0]: input_of(node) for node in nodes if node.op_type == "Enter" and node not in skeleton}
    inner = [node for node in nodes if node not in skeleton and node.op_type != "Enter"]
    before = [each.merge.outputs[0] for each in variables]
    during = [(each.switch or each.merge).outputs[each.switch is not None] for each in variables]
    parts = {"cond": (before, [input_of(tests[0])]), "body": (during, [input_of(each.next) for each in variables])}
    regions = {key: within(inner, results) for key, (_, results) in parts.items()}
    for key, (given, results) in parts.items():
        read = {*results, *(value for node in regions[key] for value in _data_read(node))}
        if any(value.producer() in skeleton for value in read.difference(given)):
            return False
    if not set(regions["cond"]).isdisjoint(regions["body"]):
        return False
    name = name_of(tests[0]).removesuffix("/LoopCond")
    bodies = {
        key: moved_into_graph(f"{name}/{key}", regions[key], given, results, fixed)
        for key, (given, results) in parts.items()
    }
    for body in bodies.values():
        gather_conditionals(body, lambda _: True)
    outputs = [[node.outputs[0] for node in each.exits] for each in variables]
    put_in_place(graph, "While", tests[0], [input_of(each.enter) for each in variables], bodies, outputs, nodes)
    return True


def _data_read(node: ir.Node) -> list[ir.Value]:
    return [*data_inputs(node), *dependencies(node)[len(node.inputs) :]]
