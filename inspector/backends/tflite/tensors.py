"""A tensor's type, shape, numbers and quantisation."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir
from ai_edge_litert import schema_py_generated as schema

from inspector import limits
from inspector.backends.tflite.format import indices, names_of
from inspector.errors import InspectorError
from inspector.graph.editor import make_weight
from inspector.graph.formats import Format, set_format
from inspector.graph.shapes import set_shape, set_type

_TYPES = names_of(schema.TensorType)
_OTHER_NAMES = {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE", "INT4": "INT8"}


def dtype_of(number: int) -> ir.DataType | None:
    """None for a resource or a variant. Four-bit integers are held as bytes."""
    name = _TYPES.get(number, "")
    return ir.DataType.__members__.get(_OTHER_NAMES.get(name, name))


def value_of(model: Any, tensor: Any, name: str, is_written: bool) -> ir.Value:
    """`is_written` holds for an input and for an op's result. Any other has numbers, unless it is sparse."""
    dtype, shape = dtype_of(tensor.type), indices(tensor.shape)
    limits.check_shape(name, shape)
    if tensor.externalBuffer:
        raise InspectorError(f"the numbers of {name} are in another file, which we do not read.")
    if is_written or tensor.sparsity is not None or dtype is None:
        set_type(value := ir.Value(name=name), dtype)
        set_shape(value, [size if size >= 0 else None for size in indices(tensor.shapeSignature) or shape])
    else:
        value = make_weight(name, _numbers(model.buffers[tensor.buffer].data, tensor, name, dtype, shape))
    set_format(
        value,
        _format(tensor.quantization, name, ir.DataType.INT4 if _TYPES.get(tensor.type) == "INT4" else dtype, shape),
    )
    return value


def _numbers(data: np.ndarray | None, tensor: Any, name: str, dtype: ir.DataType, shape: list[int]) -> np.ndarray:
    count = math.prod(shape)
    if data is None or not len(data):
        if count and not tensor.isVariable:
            raise InspectorError(f"nothing computes {name}, and it has no numbers.")
        zero = next(iter(indices(tensor.quantization and tensor.quantization.zeroPoint)), 0)
        return np.broadcast_to(np.array(zero, dtype.numpy()), shape)  # a recurrent layer's state at the start
    if dtype == ir.DataType.STRING:
        ends = data[4 : 4 * count + 8].view(np.int32)
        return np.array([data[a:b].tobytes() for a, b in zip(ends, ends[1:], strict=False)], object).reshape(shape)  # noqa: RUF007
    if _TYPES[tensor.type] == "INT4":
        return (np.stack([data << 4, data], -1).view(np.int8) >> 4).ravel()[:count].reshape(shape)
    if len(data) != count * dtype.itemsize:
        raise InspectorError(f"{name} has {len(data):,} bytes, and its shape needs {int(count * dtype.itemsize):,}.")
    return data.view(dtype.numpy()).reshape(shape)


def _format(given: Any, name: str, dtype: ir.DataType | None, shape: list[int]) -> Format | None:
    if given is not None and given.details is not None:
        raise InspectorError(f"{name} is quantised in blocks or in a custom way, which we do not read.")
    if given is None or given.scale is None or not len(given.scale) or dtype is None or not dtype.is_integer():
        return None
    scale, zero = np.array(given.scale, np.float32), np.array(indices(given.zeroPoint) or [0], np.float32)
    if scale.size == 1:
        return Format(dtype.numpy(), name, scale.reshape(()), float(zero[0]))
    axis = min(given.quantizedDimension, len(shape) - 1)  # old converters give a bias its kernel's axis
    if shape[axis] != scale.size:
        raise InspectorError(f"{name} has {scale.size} scales for {shape[axis]} channels.")
    return Format(dtype.numpy(), name, scale, np.broadcast_to(zero, scale.shape), axis)
