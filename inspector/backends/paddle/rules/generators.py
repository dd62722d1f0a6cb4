"""Constants, shapes and ranges."""

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import dtype_setting, integers, operand, optional, size_vector, sizes
from inspector.errors import Refused
from inspector.graph.nodes import attribute, element_type
from inspector.lowering.context import Lowering

_VALUE_LISTS = ("values", "value", "fp32_values", "fp64_values", "int32_values", "int64_values", "bool_values")


@rule("shape shape64", "Shape")
def shape(b: Lowering) -> ir.Value:
    return b.cast(b.op("Shape", b.inputs[0]), ir.DataType.INT32 if b.source.op_type == "shape" else None)


def _filled(b: Lowering, target: ir.Value, usual: ir.DataType | None = None) -> ir.Value:
    dtype, value = dtype_setting(b, "dtype") or usual or ir.DataType.FLOAT, optional(b, "ValueTensor")
    if value is not None:
        return b.op("Expand", b.cast(b.op("Reshape", value, []), dtype), target)
    text = b.attr("str_value", "")  # it has the digits that a float loses
    given = (int(text) if text.lstrip("-").isdecimal() else float(text)) if text else b.attr("value", 0)
    return b.op("Expand", np.array(given).astype(dtype.numpy()), target)


@rule("fill_constant full full_with_tensor", "Expand of one number")
def fill(b: Lowering) -> ir.Value:
    return _filled(b, size_vector(b, "ShapeTensor ShapeTensorList shape"))


@rule("fill_any_like fill_zeros_like full_like", "Expand of one number")
def fill_like(b: Lowering) -> ir.Value:
    return _filled(b, b.op("Shape", b.inputs[0]), element_type(b.inputs[0]))


@rule("fill_constant_batch_size_like full_batch_size_like", "Expand of one number")
def fill_like_batch(b: Lowering) -> ir.Value:
    target = sizes(b, "shape")
    target[b.attr("output_dim_idx", 0)] = b.size(b.inputs[0], b.attr("input_dim_idx", 0))
    return _filled(b, b.vector(target))


@rule("assign_value full_int_array", "a weight")
def listed_values(b: Lowering) -> ir.Value:
    dtype = dtype_setting(b, "dtype")
    if dtype is None or optional(b, "ValuesTensor") is not None:
        raise Refused("its values are not listed with their data type")
    values = next((listed for name in _VALUE_LISTS if (listed := attribute(b.source, name))), ())
    target = integers(b, "shape") if "shape" in b.source.attributes else [-1]
    return b.weight(np.array(values).astype(dtype.numpy()).reshape(target), f"{b.source.name}/values")


@rule("range arange", "Range")
def count(b: Lowering) -> ir.Value:
    bounds = [b.op("Reshape", operand(b, name), []) for name in ("Start", "End", "Step")]
    return b.op("Range", *(b.cast(each, dtype_setting(b, "dtype")) for each in bounds))
