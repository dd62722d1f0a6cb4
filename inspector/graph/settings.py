"""A node's settings: its attributes and its small constants, under the names that the standard op gives them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.editor import Editor
from inspector.graph.functions import is_standard, schema_for
from inspector.graph.fused.attention import head_size
from inspector.graph.kinds import WEIGHTED, Kind, kind_of
from inspector.graph.nodes import dims, input_of, is_float, is_op, rank, static_size

Settings = dict[str, Any]
"""Numbers, texts and lists of them. None stands for one that is not set, and has no default."""

_MOST_INTEGERS, _MOST_FLOATS = 8, 4
_PLAIN = {ir.AttributeType[each + plural] for each in ("FLOAT", "INT", "STRING") for plural in ("", "S")}
_EITHER_WAY_ROUND = ("Add", "Equal", "Max", "Min", "Mul")


class Equivalent(NamedTuple):
    """A runtime's own op, in terms of the standard ones whose work it does."""

    ops: tuple[str, ...]
    implied: Mapping[str, Any] = {}
    """Its settings where no attribute says otherwise."""
    own_names: Mapping[str, str] = {}
    """For the settings that its attributes call otherwise."""


_EQUIVALENTS: dict[tuple[str, str], Equivalent] = {}


def declare_equivalents(domain: str, table: Mapping[str, Equivalent]) -> None:
    """The table has the names of the ops, with spaces between."""
    _EQUIVALENTS.update({(domain, op): each for ops, each in table.items() for op in ops.split()})


def _equivalent(node: ir.Node) -> Equivalent:
    return _EQUIVALENTS.get((node.domain, node.op_type), Equivalent((node.op_type,) * is_standard(node)))


def does_the_work_of(node: ir.Node) -> tuple[str, ...]:
    """The standard ops, the main one first. None for an op that we know nothing of."""
    return _equivalent(node).ops


def settings_of(constants: Constants, node: ir.Node) -> Settings:
    equivalent, schema = _equivalent(node), schema_for(node, constants.opset)
    names, settings = {own: name for name, own in equivalent.own_names.items()}, dict(equivalent.implied)
    for name, formal in schema.attributes.items() if schema else ():
        default = formal.default_value
        settings[name] = ir.serde.deserialize_attribute(default).value if default.type else None
    settings |= {names.get(name, name): attr.value for name, attr in node.attributes.items() if attr.type in _PLAIN}
    settings |= {name: array.squeeze().tolist() for name, _, array in _small_constants(constants, node)}
    if schema and node.op_type == "Attention" and settings["scale"] is None and (size := head_size(node)):
        settings["scale"] = 1 / math.sqrt(size)
    if isinstance(settings.get("axis"), int) and node.op_type != "Flatten" and (count := rank(input_of(node))):
        settings["axis"] %= count
    return {name: _as_list(name, value) for name, value in settings.items()}


def _as_list(name: str, value: Any) -> Any:
    """Axes are an attribute in one opset, and a constant in the next."""
    return list(value) if isinstance(value, tuple) else [value] if name == "axes" and isinstance(value, int) else value


def is_an_input(constants: Constants, node: ir.Node, name: str) -> bool:
    return any(name == each for each, *_ in _small_constants(constants, node))


def _small_constants(constants: Constants, node: ir.Node) -> Iterator[tuple[str, int, np.ndarray]]:
    schema = None if kind_of(node) & (WEIGHTED | Kind.NORM) else schema_for(node, constants.opset)
    for index, value in enumerate(node.inputs) if schema and schema.inputs else ():
        size = static_size(dims(value)) if value is not None else None
        is_small = value is not None and size and size <= (_MOST_FLOATS if is_float(value) else _MOST_INTEGERS)
        if schema and is_small and (array := constants.get(value)) is not None and array.dtype.kind in "fiub":
            formal = schema.inputs[index].name if index < len(schema.inputs) else f"input {index}"
            yield _role(node) if node.op_type in _EITHER_WAY_ROUND else formal, index, array


def _role(node: ir.Node) -> str:
    is_under_a_root = any(is_op(each, "Sqrt", "Pow") for each in node.successors())
    return "epsilon" if is_under_a_root and node.op_type in ("Add", "Max") else "constant"


def change_settings(settings: Settings, editor: Editor, node: ir.Node) -> None:
    inputs = {name: (index, array) for name, index, array in _small_constants(editor.constants, node)}
    for name, value in settings.items():
        if name in inputs or node.op_type in _EITHER_WAY_ROUND:
            (index, old), new = inputs.get(name) or next(iter(inputs.values())), np.asarray(value)
            editor.set_input(
                node, index, new.astype(old.dtype).reshape(old.shape if old.size == new.size else -1), name
            )
        else:
            editor.set_attributes(node, **{_equivalent(node).own_names.get(name, name): value})
    editor.shapes_are_stale = True
