"""Parts of a graph in words, for the canvas and the panels."""

import numpy as np
import onnx_ir as ir

from inspector.graph.external import readable
from inspector.graph.nodes import input_roles
from inspector.graph.onnx_ops import schema_of
from inspector.graph.texts import numbers_text
from inspector.lowering import DIALECTS

_NEWEST = 1000


def input_role(node: ir.Node, index: int) -> str:
    if not (roles := DIALECTS[node.domain].roles(node) if node.domain in DIALECTS else input_roles(node)):
        schema = schema_of(node.op_type.removeprefix("Fused"), _NEWEST)
        roles = tuple(formal.name for formal in schema.inputs) if schema and schema.max_input < 100 else ()
    return roles[index] if index < len(roles) else f"#{index}"


def statistics_text(tensor: ir.TensorProtocol) -> str:
    if tensor.dtype == ir.DataType.STRING or tensor.size == 0 or "COMPLEX" in tensor.dtype.name:
        return ""
    if tensor.size <= 8:
        return numbers_text(readable(tensor).numpy().tolist())
    if isinstance(tensor, ir.ExternalTensor):
        return f"In {tensor.location}. The Tensor panel reads it."
    array = tensor.numpy()
    array = array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)
    with np.errstate(all="ignore"):
        text = f"{array.min():.3g} to {array.max():.3g}, mean {array.mean():.3g}, std {array.std():.3g}"
    zeros, odd = array.size - np.count_nonzero(array), array.size - np.count_nonzero(np.isfinite(array))
    return (
        text
        + (f", {zeros / array.size:.0%} zeros" if zeros * 100 > array.size else "")
        + (f", {odd} NaN or Inf" if odd else "")
    )
