"""Turn a program into a graph of the `paddle` domain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.base import model_of
from inspector.backends.paddle.format.program import BY_PRODUCTS, Op, Program, Slots, TensorType
from inspector.backends.paddle.format.schema import DTYPES
from inspector.backends.paddle.rules.dialect import DOMAIN
from inspector.graph.editor import make_weight
from inspector.graph.nodes import set_input_roles
from inspector.graph.shapes import set_shape, set_type
from inspector.names import Names

_MAIN_SLOTS = ("X", "Input", "Ids", "Out", "Output")
_BOOKKEEPING = ("op_callstack", "op_device", "op_namescope", "op_role", "op_role_var", "place", "stop_gradient")


def build_model(program: Program, weights: Mapping[str, np.ndarray]) -> ir.Model:
    tensors = {name: make_weight(name, array) for name, array in weights.items()}
    tensors |= {name: _value(name, program.types.get(name), is_input=True) for name in program.inputs}
    read, node_names, nodes = {*program.outputs, *(name for op in program.ops for name in op.reads)}, Names(), []
    for op in program.ops:
        if (array := _setting(op)) is not None and op.writes[0] not in program.outputs:
            tensors[op.writes[0]] = make_weight(op.writes[0], array)
            continue
        inputs = _in_order(op.inputs)
        written = [name for slot, name in _in_order(op.outputs) if slot not in BY_PRODUCTS or name in read]
        outputs = {name: _value(name, program.types.get(name)) for name in written or op.writes or [f"{op.name}.done"]}
        attributes = [_attribute(*item) for item in sorted(op.attributes.items()) if item[0] not in _BOOKKEEPING]
        node = ir.Node(
            DOMAIN,
            op.type,
            [tensors[name] for _, name in inputs],
            attributes,
            outputs=list(outputs.values()),
            name=node_names.claim(op.name),
        )
        set_input_roles(node, [slot for slot, _ in inputs])
        nodes.append(node)
        tensors |= outputs
    graph = ir.Graph(
        [tensors[name] for name in program.inputs],
        [tensors[name] for name in program.outputs],
        nodes=nodes,
        initializers=[value for value in tensors.values() if value.const_value is not None],
        name="main",
    )
    return model_of(graph, DOMAIN)


def _in_order(slots: Slots) -> list[tuple[str, str]]:
    """The data comes first, whatever order the file has."""
    ordered = sorted(slots, key=lambda slot: (slot not in _MAIN_SLOTS, slot in BY_PRODUCTS))
    return [(slot, name) for slot in ordered for name in slots[slot]]


def _setting(op: Op) -> np.ndarray | None:
    """PIR spells an axis or a factor as an op. It is shown as a weight, inside the node that reads it."""
    is_number = op.type == "full" and op.attributes.get("shape") in ([], [1])
    dtype = op.attributes.get("dtype")
    if not (is_number or op.type == "full_int_array") or len(op.writes) != 1 or dtype not in DTYPES.values():
        return None
    try:
        with np.errstate(all="ignore"):
            return np.array(op.attributes["value"]).astype(dtype).reshape(op.attributes.get("shape", -1))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None  # the op stays, and its rule says what is wrong


def _value(name: str, declared: TensorType | None, is_input: bool = False) -> ir.Value:
    """Inner sizes go stale when an input's shape is changed, but the rank lets lowering pass an unknown op."""
    value = ir.Value(name=name)
    if declared is not None:
        set_type(value, None if declared.dtype is None else ir.DataType.from_numpy(np.dtype(declared.dtype)))
        if declared.dims or is_input:
            set_shape(value, [size if is_input and size >= 0 else None for size in declared.dims])
    return value


def _attribute(name: str, value: Any) -> ir.Attr:
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, int) and -(2**63) <= item < 2**63 for item in items):
        return ir.AttrInt64s(name, list(map(int, items))) if items is value else ir.AttrInt64(name, int(value))
    if all(isinstance(item, float) for item in items):
        return ir.AttrFloat32s(name, items) if items is value else ir.AttrFloat32(name, value)
    return ir.AttrStrings(name, list(map(str, items))) if items is value else ir.AttrString(name, str(value))
