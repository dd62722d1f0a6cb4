"""Weights that lie in a file beside the model, and are read only when something needs their numbers."""

import io

import onnx
import onnx_ir as ir

from inspector.graph.nodes import all_graphs

_SMALLEST_MAPPED = 2**20


def has_external_weights(graph: ir.Graph) -> bool:
    return any(isinstance(t, ir.ExternalTensor) for each in all_graphs(graph) for t in each.initializers.tensors())


def readable(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    """A copy of a small external tensor. Mapping one keeps a file open, and a process may have only so many."""
    if not isinstance(tensor, ir.ExternalTensor) or tensor.nbytes >= _SMALLEST_MAPPED:
        return tensor
    content = io.BytesIO()
    tensor.tofile(content)
    proto = onnx.TensorProto(data_type=tensor.dtype, dims=tensor.shape.numpy(), raw_data=content.getvalue())
    return ir.serde.TensorProtoTensor(proto)
