"""Move a stretch of a TensorFlow 1 graph into the body of a new node."""

from collections.abc import Mapping, Sequence

import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs, set_control_count
from inspector.graph.boundary import drop_nodes
from inspector.graph.nodes import all_nodes, dependencies, graph_of, name_of


def within(nodes: Sequence[ir.Node], results: Sequence[ir.Value]) -> list[ir.Node]:
    """Those of these nodes that the results need. A control input counts only if it ties a node to an inner branch."""
    allowed, needed, pending = set(nodes), set(), list(results)
    while pending:
        node = pending.pop().producer()
        if node is not None and node in allowed and node not in needed:
            needed.add(node)
            pending += dependencies(node)
    return [node for node in nodes if node in needed]


def moved_into_graph(
    name: str,
    nodes: Sequence[ir.Node],
    given: Sequence[ir.Value],
    results: Sequence[ir.Value],
    outer: Mapping[ir.Value, ir.Value],
) -> ir.Graph:
    """`given` become its inputs. In the place of each key of `outer`, it reads that tensor from outside."""
    inputs = [ir.Value(name=value.name) for value in given]
    stand_ins, members = {**outer, **dict(zip(given, inputs, strict=True))}, set(nodes)
    for node in nodes:
        data = data_inputs(node)
        controls = [value for value in node.inputs[len(data) :] if value is not None and value.producer() in members]
        node.resize_inputs(len(data) + len(controls))
        set_control_count(node, len(controls))
        for index, value in enumerate(controls, len(data)):
            node.replace_input_with(index, value)
        graph_of(node).remove(node)
    for node in all_nodes(nodes):
        for index, read in enumerate(node.inputs):
            if read is not None and read in stand_ins:
                node.replace_input_with(index, stand_ins[read])
    graph = ir.Graph(inputs, [], nodes=nodes, name=name)
    for index, value in enumerate(results):
        if value.producer() not in members or value.is_graph_output():
            copy = ir.Value(name=f"{name}/result_{index}:0")
            source = [stand_ins.get(value, value)]
            graph.append(ir.Node(DOMAIN, "Identity", source, outputs=[copy], name=f"{name}/result_{index}"))
            value = copy
        graph.outputs.append(value)
    return graph


def put_in_place(
    graph: ir.Graph,
    op_type: str,
    named_after: ir.Node,
    inputs: Sequence[ir.Value],
    bodies: Mapping[str, ir.Graph],
    outputs: Sequence[Sequence[ir.Value]],
    old: Sequence[ir.Node],
) -> None:
    """Each output stands for these tensors, and keeps the first one's name, by which TensorFlow can fetch it."""
    name = name_of(named_after)
    values = [ir.Value(name=same[0].name if same else f"{name}:{index + 1}") for index, same in enumerate(outputs)]
    attributes = [ir.AttrGraph(key, body) for key, body in bodies.items()]
    graph.insert_before(named_after, ir.Node(DOMAIN, op_type, inputs, attributes, outputs=values, name=name))
    for same, new in zip(outputs, values, strict=True):
        for value in same:
            new.type, new.shape = value.type, value.shape
            value.replace_all_uses_with(new, replace_graph_outputs=True)
    drop_nodes(graph, [node for node in old if node.graph is graph])
