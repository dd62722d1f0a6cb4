"""The decorators that register a Paddle rule."""

import onnx_ir as ir

from inspector.backends.paddle.kinds import KINDS
from inspector.graph.nodes import attribute, input_of, is_read
from inspector.lowering.dialects import Dialect

DOMAIN = "paddle"

_REASONS = {
    "while": "loops are not supported",
    "if conditional_block select_input select_output": "it is part of a branch that depends on the data",
    "py_func pylayer": "it calls Python code, which is not in the file",
}


def dropout_mode(node: ir.Node) -> str:
    return attribute(node, "mode") or attribute(node, "dropout_implementation", "downgrade_in_infer")


def _is_identity(node: ir.Node) -> bool:
    if not node.inputs or any(map(is_read, node.outputs[1:])):
        return False
    if node.op_type == "dropout":
        return bool(attribute(node, "is_test")) and dropout_mode(node) == "upscale_in_train"
    if node.op_type == "scale" and len(node.inputs) <= 2 and attribute(node, "bias", 0) == 0:
        if len(node.inputs) == 1:
            return attribute(node, "scale", 1) == 1
        factor = input_of(node, 1).const_value
        return "bias" in node.attributes and factor is not None and factor.numpy().tolist() in (1, [1])
    return node.op_type in ("assign", "share_data")


DIALECT = Dialect(DOMAIN, "Paddle", KINDS, is_identity=_is_identity, reasons=_REASONS)
rule = DIALECT.rule
one_to_one = DIALECT.one_to_one
