"""The standard ops that passes recognise, in a model of any opset.

Where the opset lacks one, its node is in our own domain, with the standard inputs and attributes. It becomes the
standard op in an export whose opset has it, and is spelled out in any other.
"""

import contextlib
import hashlib
from typing import Any

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder, Operand
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN, drop_unused_functions, is_ahead_of_opset, is_standard
from inspector.graph.fused.attention import is_guarded
from inspector.graph.fused.kernels import suit_the_kernel
from inspector.graph.fused.spellings import SPELLINGS
from inspector.graph.nodes import all_nodes, dims, is_read, name_of, present_inputs
from inspector.graph.onnx_ops import FUSED_SINCE, FUSED_UNTIL
from inspector.graph.shapes import set_shape


def is_fused(node: ir.Node) -> bool:
    return node.op_type in FUSED_SINCE and is_standard(node)


def add_op(builder: Builder, op_type: str, *operands: Operand, **attributes: Any) -> ir.Node:
    """Any standard op, also one of those that the opset lacks."""
    is_own = builder.editor.opset < FUSED_SINCE.get(op_type, 0)
    node = builder.node(op_type, *operands, is_own=is_own, **attributes)
    if not is_own:
        suit_the_kernel(builder.editor, node)
    return node


def spelled_out(builder: Builder, node: ir.Node) -> ir.Value:
    """Its result, from older ops. Raises `Refused` for the uses that no pass makes, such as a cache of keys."""
    if any(map(is_read, node.outputs[1:])):
        raise Refused("it has more than one result")
    return SPELLINGS[node.op_type](builder, node)


def lacking_in(model: ir.Model, opset: int) -> list[ir.Node]:
    """The fused ops that this opset lacks. One that the model has although its own opset lacks it is left alone."""
    has, fused = model.opset_imports.get("", 1), filter(is_fused, all_nodes(model.graph))
    return [
        node
        for node in fused
        if (node.domain or FUSED_SINCE[node.op_type] <= has)
        and not FUSED_SINCE[node.op_type] <= opset <= FUSED_UNTIL.get(node.op_type, opset)
    ]


def without_lacking(model: ir.Model, opset: int) -> None:
    """Before a model moves to `opset`. One that cannot be spelled out stays. All are left without their functions."""
    for node in filter(is_ahead_of_opset, all_nodes(model.graph)):
        model.functions.pop(node.op_identifier(), None)
        node.overload = ""
    if nodes := lacking_in(model, opset):
        editor = Editor(Scope(model))
        for node in nodes:
            with contextlib.suppress(Refused):
                spell_out(editor, node)
        editor.finish()


def spell_out(editor: Editor, node: ir.Node) -> None:
    builder = Builder(editor, node)
    builder.stand_in_for_anchor(spelled_out)
    builder.take_identity(builder.created[-1], node)
    editor.remove(node)


def make_standard(model: ir.Model) -> None:
    """After it has moved."""
    if nodes := list(filter(is_ahead_of_opset, all_nodes(model.graph))):
        editor = Editor(Scope(model))
        for node in nodes:
            node.domain = ""
            suit_the_kernel(editor, node)
        editor.finish()


def define_functions(model: ir.Model) -> None:
    """Give each such node of our domain a body for its attributes and shapes, so that the step runs as it is."""
    if not (nodes := list(filter(is_ahead_of_opset, all_nodes(model.graph)))):
        return
    model.opset_imports[OWN_DOMAIN] = 1
    for node in nodes:
        types = [(value.type, _fixed_sizes(value)) for value in present_inputs(node)]
        settings = sorted((name, attr.value) for name, attr in node.attributes.items())
        node.overload = hashlib.sha256(repr((types, settings, is_guarded(node))).encode()).hexdigest()[:8]
        if node.op_identifier() not in model.functions:
            model.functions[node.op_identifier()] = _function(node, model.opset_imports[""])
    drop_unused_functions(model)


def _fixed_sizes(value: ir.Value) -> list[int | None] | None:
    return None if (shape := dims(value)) is None else [size if isinstance(size, int) else None for size in shape]


def _function(call: ir.Node, opset: int) -> ir.Function:
    inputs = [ir.Value(name=f"input{index}", type=value.type) for index, value in enumerate(present_inputs(call))]
    for formal, given in zip(inputs, present_inputs(call), strict=True):
        set_shape(formal, _fixed_sizes(given))
    node = ir.Node(OWN_DOMAIN, call.op_type, inputs, list(call.attributes.values()), name=call.op_type)
    node.meta.update(call.meta)
    body = ir.Graph(inputs, node.outputs, nodes=[node], opset_imports={"": opset})
    editor = Editor(Scope(ir.Model(body, ir_version=8)))
    editor.stand_in(node.outputs[0], spelled_out(Builder(editor, node), node))
    editor.finish()
    for weight in list(body.initializers.values()):  # a function can hold none
        constant = ir.node("Constant", [], {"value": weight.const_value}, name=name_of(weight))
        body.insert_before(body[0], constant)
        weight.replace_all_uses_with(constant.outputs[0])
        del body.initializers[name_of(weight)]
    declared = [ir.Attr(attr.name, attr.type, None) for attr in call.attributes.values()]
    return ir.Function(OWN_DOMAIN, call.op_type, call.overload, graph=body, attributes=declared)
