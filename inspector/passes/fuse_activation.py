"""An activation joins the layer before it.

The fused op is an ONNX function with a body in standard ops, so the step runs and can be compared.
"""

from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import input_of, is_op, numpy_type, why_shared
from inspector.graph.onnx_ops import schema_of
from inspector.passes.base import Findings, Match, Pass, refuse

HOSTS = ("Conv", "ConvTranspose", "BatchNormalization")


def _find(hosts: tuple[str, ...], scope: Scope) -> Findings:
    for node in scope.nodes("Relu", "Clip", "Sigmoid", "Tanh"):
        host = input_of(node).producer()
        if host is None or not is_op(host, *hosts) or len(host.outputs) > 1:
            continue
        activation = _activation(scope.constants, node)
        if activation is None:
            yield refuse(node, "it clips to other bounds than 0 and 6")
        elif reason := why_shared(host.outputs[0], node):
            yield refuse(node, reason)
        else:
            yield Match([host, node], f"It applies {activation} itself.", partial(_fuse, host, node, activation))


def _activation(constants: Constants, node: ir.Node) -> str | None:
    if node.op_type != "Clip":
        return node.op_type
    return "Relu6" if constants.clip_bounds(node) == (0, 6) else None


def _fuse(host: ir.Node, node: ir.Node, activation: str, editor: Editor) -> None:
    dtype = numpy_type(host.outputs[0]) or np.dtype(np.float32)
    function = _define(host.op_type, len(host.inputs), activation, dtype, editor.opset)
    host.domain, host.op_type, host.overload = editor.register(function)
    editor.set_attributes(host, activation=activation)
    editor.absorb(host, node)


def _define(op_type: str, input_count: int, activation: str, dtype: np.dtype, opset: int) -> ir.Function:
    schema = schema_of(op_type, opset)
    assert schema is not None
    inputs = [ir.Value(name=formal.name) for formal in schema.inputs[:input_count]]
    declared: dict[str, Any] = schema.attributes
    forwarded = [ir.RefAttr(name, name, ir.AttributeType(int(each.type))) for name, each in declared.items()]
    nodes = [ir.Node("", op_type, inputs, forwarded, name=op_type)]
    if activation != "Relu6":
        nodes.append(ir.node(activation, nodes[0].outputs, name=activation))
    elif opset < 11:
        nodes.append(ir.node("Clip", nodes[0].outputs, {"min": 0.0, "max": 6.0}, name=activation))
    else:
        nodes += [ir.node("Constant", [], {"value": ir.tensor(np.array(bound, dtype))}) for bound in (0, 6)]
        nodes.append(ir.node("Clip", [each.outputs[0] for each in nodes], name=activation))
    body = ir.Graph(inputs, nodes[-1].outputs, nodes=nodes, opset_imports={"": opset})
    overload = f"{activation}_{input_count}_{dtype.name}"
    formals = [ir.Attr(each.name, each.type, None) for each in forwarded]  # shape inference passes on only these
    return ir.Function(OWN_DOMAIN, f"Fused{op_type}", overload, graph=body, attributes=formals)


def fuse_activation(hosts: tuple[str, ...], described: str) -> Pass:
    summary = f"Joins Relu, Relu6, Sigmoid or Tanh to the {described}"
    return Pass("fuse-activation", "Fuse activation", summary, partial(_find, hosts), "Not fused")


PASS = fuse_activation(
    HOSTS, "convolution or batch norm before it. ONNX has no such ops, so an ONNX export spells them out again."
)
