"""A model's functions: the source's own, and those that define our target ops."""

from typing import Any

import onnx
import onnx_ir as ir

from inspector.graph.nodes import all_nodes
from inspector.graph.onnx_ops import FUSED_SINCE, schema_of

OWN_DOMAIN = "inspector"


def called_functions(model: ir.Model, node: ir.Node) -> list[Any]:
    """The keys of the functions that a node runs. TensorFlow's ops name theirs in attributes."""
    texts = [attr.value for attr in node.attributes.values() if attr.type is ir.AttributeType.STRING]
    texts += [
        text for attr in node.attributes.values() if attr.type is ir.AttributeType.STRINGS for text in attr.value or ()
    ]
    named = [(node.domain, text, "") for text in texts]
    return [key for key in (node.op_identifier(), *named) if key in model.functions]


def nodes_run_by(model: ir.Model, node: ir.Node) -> list[ir.Node]:
    """The node, then those of its bodies and of the functions that it calls."""
    nodes, seen = list(all_nodes([node])), set[Any]()
    for each in nodes if model.functions else ():
        for key in set(called_functions(model, each)) - seen:
            seen.add(key)
            nodes += all_nodes(model.functions[key])
    return nodes


def drop_unused_functions(model: ir.Model) -> None:
    used: set[Any] = set()
    pending = list(all_nodes(model.graph)) if model.functions else []
    while pending:
        for key in set(called_functions(model, pending.pop())) - used:
            used.add(key)
            pending += all_nodes(model.functions[key])
    for key in set(model.functions) - used:
        del model.functions[key]


def standard_op(node: ir.Node) -> str:
    """For a layer with a fused activation, the layer's own op."""
    return node.op_type.removeprefix("Fused") if node.domain == OWN_DOMAIN else node.op_type


def is_ahead_of_opset(node: ir.Node) -> bool:
    """Whether it is a standard op that is in our domain only because the model's opset is too old for it."""
    return node.domain == OWN_DOMAIN and node.op_type in FUSED_SINCE


def is_standard(node: ir.Node) -> bool:
    return not node.domain or is_ahead_of_opset(node)


def schema_for(node: ir.Node, opset: int) -> onnx.defs.OpSchema | None:
    """Of a standard op."""
    if is_ahead_of_opset(node):
        return schema_of(node.op_type, FUSED_SINCE[node.op_type])
    return None if node.domain else schema_of(node.op_type, opset)
