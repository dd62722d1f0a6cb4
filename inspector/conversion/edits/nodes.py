"""Edits of one node."""

from functools import partial
from typing import Annotated, Any

import msgspec
import onnx_ir as ir

from inspector.conversion.edits.shapes import updating_shapes
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import is_ahead_of_opset, schema_for
from inspector.graph.nodes import all_nodes, is_read, present_inputs
from inspector.graph.shapes import ShapeError, has_schema, infer_by_schema
from inspector.passes.base import Findings, Match, Refusal, refuse

_T = ir.AttributeType
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_Float32 = Annotated[float, msgspec.Meta(ge=-3.4028235e38, le=3.4028235e38)]  # a project's JSON has no infinity
_ITEM_TYPES = {
    _T.INT: _Int64,
    _T.FLOAT: _Float32,
    _T.STRING: str,
    _T.INTS: _Int64,
    _T.FLOATS: _Float32,
    _T.STRINGS: str,
}


class Attribute(msgspec.Struct, forbid_unknown_fields=True):
    """The settings of the edit that sets an attribute."""

    node: str
    name: str
    value: int | float | str | list[int | float | str] | None
    """None removes it."""


class Bypass(msgspec.Struct, forbid_unknown_fields=True):
    """The settings of the edit that takes a node out."""

    node: str


def attribute_types(node: ir.Node, model: ir.Model) -> dict[str, ir.AttributeType]:
    """The attributes that can be edited: those it has, and those that its op allows."""
    function = None if is_ahead_of_opset(node) else model.functions.get(node.op_identifier())
    if function is not None:  # the others only describe its body
        used = (attr for inner in all_nodes(function) for attr in inner.attributes.values() if attr.is_ref())
        types = {attr.ref_attr_name or "": attr.type for attr in used}
    else:
        schema = schema_for(node, model.opset_imports.get("", 1))
        declared: dict[str, Any] = schema.attributes if schema else {}
        types = {name: attr.type for name, attr in node.attributes.items()}
        types |= {name: _T(int(each.type)) for name, each in declared.items()}
    return {name: kind for name, kind in types.items() if kind in _ITEM_TYPES}


def _node_named(scope: Scope, name: str) -> ir.Node | None:
    return next((node for node in all_nodes(scope.model.graph) if node.name == name), None)


def _no_such_node(name: str) -> Refusal:
    return Refusal(name, (name,), "there is no node of that name")


def set_attribute(settings: Attribute, scope: Scope) -> Findings:
    node, name = _node_named(scope, settings.node), settings.name
    if node is None:
        yield _no_such_node(settings.node)
    elif (kind := attribute_types(node, scope.model).get(name)) is None:
        yield refuse(node, f"{node.op_type} has no attribute {name} that can be edited")
    else:
        item = _ITEM_TYPES[kind]
        wanted = list[item] if kind.name.endswith("S") else item  # type: ignore[valid-type]
        try:
            attr = None if settings.value is None else ir.Attr(name, kind, msgspec.convert(settings.value, wanted))
        except msgspec.ValidationError as error:
            yield refuse(node, f"{name} does not take that value: {error}")
            return
        explanation = f"Its {name} is {'removed' if attr is None else f'set to {settings.value}'}."
        yield Match([node], explanation, partial(_set, node, name, attr))


def _set(node: ir.Node, name: str, attr: ir.Attr | None, editor: Editor) -> None:
    with updating_shapes(node, editor):
        node.attributes.pop(name, None)
        if attr is not None:
            node.attributes[name] = attr
        if has_schema(node) and all(value.type is not None for value in present_inputs(node)):
            try:
                infer_by_schema(node, editor.constants)
            except ShapeError as error:
                raise Refused(f"the node would be invalid: {error}") from error


def bypass(settings: Bypass, scope: Scope) -> Findings:
    node = _node_named(scope, settings.node)
    if node is None:
        yield _no_such_node(settings.node)
        return
    data = [value for value in present_inputs(node) if not scope.constants.is_constant(value)]
    if not data:
        yield refuse(node, "it has no input but constants to hand on")
    elif any(map(is_read, node.outputs[1:])):
        yield refuse(node, "more than its first output is read")
    else:
        yield Match([node], f"Its readers get {data[0].name} instead.", partial(_bypass, node, data[0]))


def _bypass(node: ir.Node, value: ir.Value, editor: Editor) -> None:
    with updating_shapes(node, editor):
        editor.replace(node.outputs[0], value)
