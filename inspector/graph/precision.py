"""Which nodes the half-precision pass has changed, and how."""

from typing import Literal

import numpy as np
import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import element_type, input_of, is_op
from inspector.graph.shapes import set_type

Half = Literal["weights", "everything"]
"""What is float16. Weights alone are rounded but stay float32, as a runtime that widens them at load has them."""

LARGEST_HALF = float(np.finfo(np.float16).max)


def half_of(node: ir.Node) -> Half | None:
    return node.meta.get("half")


def set_half(node: ir.Node, half: Half | None) -> None:
    node.meta["half"] = half


def largest_finite(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def widened(model: ir.Model) -> ir.Model:
    """The graph in float32 and without the pass's Casts, for a writer whose format has precision as a flag."""
    halved = {node.name for node in model.graph if half_of(node) == "everything"}
    if not halved:
        return model
    editor = Editor(Scope(model.clone()))
    nodes = [node for node in editor.model.graph if node.name in halved]
    for node in nodes:
        for value in node.outputs:
            if element_type(value) == ir.DataType.FLOAT16:
                set_type(value, ir.DataType.FLOAT)
        for index, operand in enumerate(node.inputs):
            if operand is not None and operand.const_value is not None and operand.dtype == ir.DataType.FLOAT16:
                editor.set_input(node, index, operand.const_value.numpy().astype(np.float32))
    for node in nodes:
        if is_op(node, "Cast"):
            editor.replace(node.outputs[0], input_of(node))
    editor.finish()
    return editor.model
