"""Put a model on disk. Large weights go straight from where they are to the file, one at a time."""

from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnx_ir as ir

from inspector.backends.onnx.maps import restore_maps
from inspector.backends.onnx.protos import bodies_in
from inspector.backends.protobuf.wire import field_header
from inspector.errors import InspectorError
from inspector.graph.editor import with_weights_inside
from inspector.graph.external import readable
from inspector.graph.nodes import all_graphs, graphs_of, name_of
from inspector.progress import Progress

LARGEST_SINGLE_FILE = 1_900_000_000
"""Protobuf stops at 2 GiB. Larger weights go to NAME.data beside the model."""

_SMALLEST_STREAMED = 1024
_ALIGNMENT = 2**16  # runtimes map a weight only if it starts on a page, and Windows has the largest pages

Weights = dict[str, ir.TensorProtocol]


def save(model: ir.Model, path: Path, progress: Progress) -> None:
    """Takes the weights out of `model`, so give it a clone."""
    graphs = all_graphs(model.graph)
    is_split = sum(tensor.nbytes for graph in graphs for tensor in graph.initializers.tensors()) > LARGEST_SINGLE_FILE
    if is_split:
        _move_weights_beside(graphs, path.with_name(f"{path.name}.data"), progress)
        streamed = {}
    else:
        streamed = _set_aside(model.graph)
        with_weights_inside(model)
    proto = progress.wait_for(partial(_serialised, model))
    with path.open("wb") as file:
        for piece in _pieces(proto, streamed):
            progress.check()
            if isinstance(piece, bytes):
                file.write(piece)
            else:
                _write(piece, file)


def _serialised(model: ir.Model) -> onnx.ModelProto:
    for node in (node for graph in graphs_of(model) for node in graph):
        for attr in [attr for attr in node.attributes.values() if isinstance(attr.value, ir.ExternalTensor)]:
            node.attributes.add(ir.AttrTensor(attr.name, ir.Tensor(readable(attr.value).numpy(), attr.value.dtype)))
    proto = ir.serde.serialize_model(model)
    restore_maps(bodies_in(proto))
    return proto


def _is_streamed(tensor: ir.TensorProtocol) -> bool:
    return tensor.dtype != ir.DataType.STRING and tensor.nbytes >= _SMALLEST_STREAMED


def _move_weights_beside(graphs: list[ir.Graph], path: Path, progress: Progress) -> None:
    with path.open("wb") as file:
        for value in (value for graph in graphs for value in graph.initializers.values()):
            progress.check()
            if (tensor := value.const_value) is not None and _is_streamed(tensor):
                offset = file.seek(-file.tell() % _ALIGNMENT if tensor.nbytes > 16 * _ALIGNMENT else 0, 1)
                _write(tensor, file)
                shape = ir.Shape(tensor.shape.numpy())
                value.const_value = ir.ExternalTensor(
                    path.name, offset, tensor.nbytes, tensor.dtype, shape=shape, name=name_of(value)
                )
            elif tensor is not None:  # ONNX's shape inference reads only what is inside
                value.const_value = readable(tensor)


def _set_aside(graph: ir.Graph) -> Weights:
    """Leaves an empty tensor in the place of each large one."""
    weights = {}
    for name, value in graph.initializers.items():
        if (tensor := value.const_value) is not None and _is_streamed(tensor):
            weights[name] = tensor
            notes = {"doc_string": tensor.doc_string, "metadata_props": tensor.metadata_props}
            value.const_value = ir.Tensor(np.empty(0, tensor.dtype.numpy()), tensor.dtype, **notes)  # type: ignore[arg-type]
    return weights


def _pieces(proto: onnx.ModelProto, weights: Weights) -> list[bytes | ir.TensorProtocol]:
    """The file in order. The graph stays one field, since not every reader merges a field that comes twice."""
    initializers: list[bytes | ir.TensorProtocol] = []
    for each in proto.graph.initializer:
        tensor, size = weights.get(each.name), 0
        if tensor is not None:
            each.dims[:], size = tensor.shape.numpy(), tensor.nbytes
            each.ClearField("raw_data")
        start = each.SerializeToString() + (field_header(each.RAW_DATA_FIELD_NUMBER, size) if size else b"")
        initializers.append(field_header(proto.graph.INITIALIZER_FIELD_NUMBER, len(start) + size) + start)
        initializers += [] if tensor is None else [tensor]
    proto.graph.ClearField("initializer")
    graph = proto.graph.SerializeToString()
    proto.ClearField("graph")
    length = len(graph) + sum(len(piece) if isinstance(piece, bytes) else piece.nbytes for piece in initializers)
    return [proto.SerializeToString(), field_header(proto.GRAPH_FIELD_NUMBER, length), graph, *initializers]


def _write(tensor: ir.TensorProtocol, file: BinaryIO) -> None:
    start = file.tell()
    if isinstance(tensor, ir.ExternalTensor):
        tensor.tofile(file)
    elif isinstance(tensor, ir.Tensor):  # NumPy writes a transposed view one number at a time
        ir.Tensor(np.ascontiguousarray(tensor.numpy()), tensor.dtype).tofile(file)
    else:
        file.write(tensor.tobytes())
    if (size := file.tell() - start) != tensor.nbytes:
        raise InspectorError(f"The weight {tensor.name} holds {size:,} bytes, and its shape needs {tensor.nbytes:,}.")
