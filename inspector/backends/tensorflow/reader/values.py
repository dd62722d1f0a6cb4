"""Decode a GraphDef's constants and attributes."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector import limits
from inspector.backends.tensorflow.reader.schema import REFERENCE_OFFSET, TYPE_NAMES
from inspector.backends.tensorflow.rules.types import DTYPES
from inspector.errors import InspectorError
from inspector.graph.editor import make_weight

_MOST_REPEATS = 2**26

_RENAMED = {"FLOAT": "float32", "DOUBLE": "float64", "HALF": "float16"}
_LIST_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "float16": "half_val",
    "bfloat16": "half_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "string": "string_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
}


def type_name(number: int) -> str:
    name = TYPE_NAMES[number % REFERENCE_OFFSET]
    return _RENAMED.get(name, name.lower())


def decode_shape(shape: Any) -> list[int | None] | None:
    return None if shape.unknown_rank else [dim.size if dim.size >= 0 else None for dim in shape.dim]


def decode_tensor(tensor: Any, owner: str) -> np.ndarray | None:
    """None for a dtype that NumPy cannot hold, such as a resource."""
    name = type_name(tensor.dtype)
    if name not in DTYPES:
        return None
    dtype, shape = DTYPES[name].numpy(), [dim.size for dim in tensor.tensor_shape.dim]
    size = math.prod(shape)
    if min(shape, default=0) < 0:
        raise InspectorError(f"the constant {owner} declares the shape {shape}.")
    limits.check_shape(f"the constant {owner}", shape)
    if content := tensor.tensor_content:
        if name == "string" or len(content) != size * dtype.itemsize:
            raise InspectorError(f"the constant {owner} holds {len(content)} bytes, which is not {name} {shape}.")
        return np.frombuffer(content, dtype).reshape(shape)
    listed = _decode_list(tensor, name, dtype)
    if len(listed) <= 1:
        default = b"" if name == "string" else 0
        return np.broadcast_to(np.array(listed[0] if len(listed) else default, dtype), shape)
    # The last value of a short list repeats.
    if size - len(listed) > _MOST_REPEATS:
        raise InspectorError(f"the constant {owner} lists {len(listed):,} values for the shape {shape}.")
    return np.concatenate([listed[:size], np.repeat(listed[-1:], max(size - len(listed), 0))]).reshape(shape)


def _decode_list(tensor: Any, name: str, dtype: np.dtype) -> np.ndarray:
    field = _LIST_FIELDS.get(name, "int_val")
    items = list(getattr(tensor, field))
    if field == "half_val":
        return np.array(items, np.int32).astype(np.uint16).view(dtype)
    if dtype.kind == "c":
        return np.array(items[: len(items) // 2 * 2], np.finfo(dtype).dtype).view(dtype)
    return np.array(items, np.int32).astype(dtype) if field == "int_val" else np.array(items, dtype)


def decode_attribute(name: str, proto: Any, owner: str) -> ir.Attr | None:
    """Types, shapes and function names become text, since ONNX has no attributes of those kinds."""
    for field, value in proto.ListFields():
        kind = field.name
        if kind == "placeholder":
            return ir.RefAttr(name, value, ir.AttributeType.STRING)
        if kind == "tensor":
            array = decode_tensor(value, owner)
            return (
                None if array is None else ir.Attr(name, ir.AttributeType.TENSOR, make_weight(name, array).const_value)
            )
        if kind != "list":
            return ir.Attr(name, _SINGLE.get(kind, ir.AttributeType.STRING), _plain(kind, value))
        for item_field, items in value.ListFields():
            plain = [_plain(item_field.name, item) for item in items]
            return ir.Attr(name, _LISTED.get(item_field.name, ir.AttributeType.STRINGS), plain)
        return ir.AttrInt64s(name, [])
    return None


_SINGLE = {"i": ir.AttributeType.INT, "b": ir.AttributeType.INT, "f": ir.AttributeType.FLOAT}
_LISTED = {"i": ir.AttributeType.INTS, "b": ir.AttributeType.INTS, "f": ir.AttributeType.FLOATS}


def _plain(kind: str, value: Any) -> Any:
    match kind:
        case "s":
            return value.decode(errors="replace")
        case "b":
            return int(value)
        case "type":
            return type_name(value)
        case "shape":
            return "unknown" if value.unknown_rank else str([dim.size for dim in value.dim])
        case "func":
            return value.name
        case "tensor":
            return "tensor"
    return value
