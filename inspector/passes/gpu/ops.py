"""The names of the GPU's own ops, and what the passes share to make and recognise them."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from inspector.graph.editor import Editor
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.kinds import Kind, declare_kinds
from inspector.graph.nodes import is_op, optional_input, produced_by
from inspector.graph.origins import add_sources
from inspector.graph.precision import half_of, set_half

TO_TILES, FROM_TILES = "WinogradTransform", "WinogradInverseTransform"
TO_IMAGE, TO_BUFFER = "BufferToImage", "ImageToBuffer"
declare_kinds(OWN_DOMAIN, {Kind.TRANSPOSE: f"{TO_IMAGE} {TO_BUFFER}", Kind.MOVE: f"{TO_TILES} {FROM_TILES}"})

IMAGE_TYPES = (ir.DataType.FLOAT, ir.DataType.FLOAT16)


def multiplies_tiles(node: ir.Node) -> bool:
    return is_op(node, "MatMul") and produced_by(optional_input(node, 1), TO_TILES, domain=OWN_DOMAIN) is not None


def new_node(
    editor: Editor, op: tuple[str, str, str], inputs: Sequence[ir.Value], stem: str, parent: ir.Node, **attributes: Any
) -> ir.Node:
    """A node that does a part of `parent`'s work, in its precision. The caller inserts it and gives its shape."""
    domain, op_type, overload = op
    name = editor.node_names.claim(f"{stem}/{op_type}")
    result = ir.Value(name=editor.value_names.claim(name), type=inputs[0].type)
    converted = ir.convenience.convert_attributes(attributes)
    node = ir.Node(domain, op_type, inputs, converted, overload=overload, outputs=[result], name=name)
    add_sources(node, parent)
    set_half(node, half_of(parent))
    return node


def set_inputs(editor: Editor, node: ir.Node, inputs: Sequence[ir.Value | None]) -> None:
    """Omitted inputs at the end are dropped."""
    for index, value in enumerate(inputs):
        editor.set_input(node, index, value)
    node.resize_inputs(max(index + 1 for index, value in enumerate(inputs) if value is not None))
