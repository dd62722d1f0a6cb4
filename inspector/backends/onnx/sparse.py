"""Sparse weights are read as the dense tensors that they stand for."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
import onnx_ir as ir

from inspector import limits
from inspector.backends.onnx.data_files import DataFiles
from inspector.backends.onnx.protos import Body
from inspector.errors import InspectorError, first_line


def densify(bodies: Sequence[Body], files: DataFiles) -> None:
    room = limits.MAX_UNSTORED_BYTES

    def dense(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
        nonlocal room
        name, shape = sparse.values.name, tuple(sparse.dims)
        limits.check_shape(f"the weight {name}", shape)
        try:
            values, indices = (_numbers(part, files) for part in (sparse.values, sparse.indices))
            if (room := room - math.prod(shape) * values.itemsize) < 0:
                raise InspectorError(f"its sparse weights stand for more than {limits.MAX_UNSTORED_BYTES:,} bytes.")
            return onnx.numpy_helper.from_array(_scattered(values, indices, shape), name)
        except (AssertionError, IndexError, TypeError, ValueError, ir.serde.SerdeError) as error:
            raise InspectorError(f"the sparse weight {name} is invalid: {first_line(error)}.") from error

    for body in bodies:
        if isinstance(body, onnx.GraphProto):
            body.initializer.extend(map(dense, body.sparse_initializer))
            body.ClearField("sparse_initializer")
        for attr in (attr for node in body.node if node.op_type == "Constant" for attr in node.attribute):
            if attr.HasField("sparse_tensor"):
                attr.CopyFrom(onnx.helper.make_attribute("value", dense(attr.sparse_tensor)))


def _numbers(part: onnx.TensorProto, files: DataFiles) -> np.ndarray:
    if not part.data_type:  # a weight of zeros alone may leave its indices out
        return np.empty(0, np.int64)
    return files.located(ir.serde.deserialize_tensor(part)).numpy()


def _scattered(values: np.ndarray, indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An index is either a position in the flat tensor or a row of coordinates."""
    if values.ndim != 1 or len(indices) != len(values) or indices.min(initial=0) < 0:
        raise ValueError("its indices do not fit its values")
    is_text = values.dtype.kind in "OS"
    array = np.full(math.prod(shape), b"", object) if is_text else np.zeros(math.prod(shape), values.dtype)
    array[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)] = values
    return array.reshape(shape)
