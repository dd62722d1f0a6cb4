"""A MACE net as a graph of its own ops. A 4-D tensor that has a data format is held as NCHW."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector import limits
from inspector.backends.base import model_of
from inspector.backends.mace.format import GPU_IMAGE_MEMORY, STORED_AS, TO_NCHW, DataFormat, DataType, Runtime
from inspector.backends.mace.rules.dialect import DOMAIN, Setting
from inspector.errors import InspectorError
from inspector.graph.editor import make_weight
from inspector.graph.nodes import set_input_roles
from inspector.graph.permutations import permute
from inspector.graph.shapes import set_shape
from inspector.names import Names

_ROLES = {
    **dict.fromkeys(
        ("Conv2D", "DepthwiseConv2d", "Deconv2D", "DepthwiseDeconv2d", "FullyConnected"), ("x", "filter", "bias")
    ),
    "BatchNorm": ("x", "scale", "offset", "mean", "variance"),
}


def build_model(net: Any, data: bytes) -> ir.Model:
    limits.check_node_count(len(net.op))
    is_gpu = _is_for_gpu(net)
    graph = ir.Graph([], [], nodes=[], name="mace")
    tensors: dict[str, ir.Value] = {}
    formats: dict[str, int] = {}

    def define(value: ir.Value, data_format: int) -> ir.Value:
        if not value.name or value.name in tensors:
            raise InspectorError(f"the tensor name {value.name!r} is not valid, or is used twice.")
        tensors[value.name], formats[value.name] = value, data_format
        return value

    def find(name: str, reader: str) -> ir.Value:
        if name not in tensors:
            raise InspectorError(f"{reader} needs the tensor {name}, which nothing before it makes.")
        return tensors[name]

    for stored in net.tensors:
        graph.register_initializer(define(make_weight(stored.name, _array(stored, net, data)), DataFormat.NONE))
    for info in net.input_info:
        if info.data_type != DataType.FLOAT:
            raise InspectorError(f"its input {info.name} is not float32.")
        # The engine turns a caller's image into the device's layout.
        data_format = DataFormat.AUTO if info.data_format else DataFormat.NONE
        graph.inputs.append(define(_tensor(info.name, info.dims, info.data_format), data_format))
    names = Names()
    for op in net.op:
        name, attributes = names.claim(str(op.name or op.type)), list(filter(None, map(_attribute, op.arg)))
        data_format = next((each.i for each in op.arg if each.name == "data_format"), DataFormat.NONE)
        inputs = [find(each, name) for each in op.input]
        shapes = [shape.dims for shape in op.output_shape] + [None] * len(op.output)
        outputs = [define(_tensor(*each, data_format), data_format) for each in zip(op.output, shapes, strict=False)]
        node = ir.Node(DOMAIN, str(op.type), inputs, attributes, outputs=outputs, name=name)
        node.meta["setting"] = Setting(is_gpu, tuple(formats[each] for each in op.input))
        set_input_roles(node, _ROLES.get(op.type, ())[: len(inputs)])
        graph.append(node)
    graph.outputs.extend(find(info.name, "the list of outputs") for info in net.output_info)
    return model_of(graph, DOMAIN)


def _is_for_gpu(net: Any) -> bool:
    arguments = {each.name: each.i for each in net.arg if each.HasField("i")}
    if arguments.get("runtime_type") not in tuple(Runtime):
        raise InspectorError("its runtime_type is missing, or is neither the CPU nor the GPU.")
    is_gpu = arguments["runtime_type"] == Runtime.GPU
    if is_gpu and arguments.get("opencl_mem_type") not in (1, GPU_IMAGE_MEMORY):
        raise InspectorError("it is for the GPU, but it has no opencl_mem_type.")
    return is_gpu


def _array(stored: Any, net: Any, data: bytes) -> np.ndarray:
    if stored.quantized or stored.data_type not in STORED_AS:
        raise InspectorError(f"its weight {stored.name} is quantised, or is not float32, float16 or int32.")
    limits.check_shape(stored.name, stored.dims)
    dtype, count = np.dtype(STORED_AS[stored.data_type]), math.prod(stored.dims)
    if count != stored.data_size or min(stored.dims, default=0) < 0:
        raise InspectorError(f"the size of its weight {stored.name} does not fit its shape.")
    start = net.data_offset + stored.offset
    if start < 0 or start + count * dtype.itemsize > len(data):
        raise InspectorError(f"its .data file is too short for the weight {stored.name}.")
    array = np.frombuffer(data, dtype, count, start).reshape(tuple(stored.dims))
    return array.astype(np.float32) if stored.data_type == DataType.HALF else array


def _tensor(name: str, shape: Sequence[int] | None, data_format: int) -> ir.Value:
    value = ir.Value(name=name, type=ir.TensorType(ir.DataType.FLOAT))
    if shape is not None:
        is_nhwc = len(shape) == 4 and data_format in (DataFormat.NHWC, DataFormat.AUTO)
        set_shape(value, [size if size > 0 else None for size in (permute(shape, TO_NCHW) if is_nhwc else shape)])
    return value


def _attribute(argument: Any) -> ir.Attr | None:
    """It keeps the type of the field that it sits in, since MACE minds that."""
    name = str(argument.name)
    if argument.HasField("f"):
        return ir.AttrFloat32(name, argument.f)
    if argument.HasField("i"):
        return ir.AttrInt64(name, argument.i)
    if argument.HasField("s"):
        return ir.AttrString(name, argument.s.decode(errors="replace"))
    if argument.floats:
        return ir.AttrFloat32s(name, list(argument.floats))
    return ir.AttrInt64s(name, list(argument.ints)) if argument.ints else None
