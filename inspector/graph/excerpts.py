"""A few nodes of a model, as a model of their own."""

from collections.abc import Container, Sequence

import onnx_ir as ir

from inspector.graph.functions import drop_unused_functions
from inspector.graph.nodes import dependencies


def nodes_between(outputs: Sequence[ir.Value], cuts: Container[ir.Value]) -> list[ir.Node]:
    """What computes `outputs` from the cuts above them, in running order."""
    order: dict[ir.Node, None] = {}
    entered: set[ir.Node] = set()
    pending = [node for value in outputs if (node := value.producer()) is not None]
    while pending:
        if pending[-1] in entered:
            order.setdefault(pending.pop())
        else:
            entered.add(pending[-1])
            producers = [value.producer() for value in dependencies(pending[-1]) if value not in cuts]
            pending += [node for node in producers if node is not None and node not in entered]
    return list(order)


def excerpt(model: ir.Model, outputs: Sequence[ir.Value], cuts: Container[ir.Value]) -> ir.Model:
    nodes = nodes_between(outputs, cuts)
    made = {value for node in nodes for value in node.outputs}
    read = [value for value in dict.fromkeys(v for node in nodes for v in dependencies(node)) if value not in made]
    view = ir.GraphView(
        [value for value in read if not value.is_initializer()],
        outputs,
        nodes=nodes,
        initializers=[value for value in read if value.is_initializer()],
        opset_imports=dict(model.opset_imports),
        name="excerpt",
    )
    part = ir.Model(view.clone(), ir_version=max(model.ir_version, 4), functions=list(model.functions.values()))
    drop_unused_functions(part)
    return part
