"""Parts of a graph in words, for the canvas and the panels."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.external import readable
from inspector.graph.nodes import input_roles, optional_input, shape_text
from inspector.graph.onnx_ops import schema_of
from inspector.lowering import DIALECTS

_NEWEST = 1000


def input_role(node: ir.Node, index: int) -> str:
    if not (roles := DIALECTS[node.domain].roles(node) if node.domain in DIALECTS else input_roles(node)):
        schema = schema_of(node.op_type.removeprefix("Fused"), _NEWEST)
        roles = tuple(formal.name for formal in schema.inputs) if schema and schema.max_input < 100 else ()
    return roles[index] if index < len(roles) else f"#{index}"


def weight_behind(value: ir.Value | None) -> ir.TensorProtocol | None:
    while value is not None and (producer := value.producer()) is not None and producer.op_type == "Identity":
        value = optional_input(producer, 0)
    return None if value is None else value.const_value


def weight_text(value: ir.Value | None) -> str:
    """Settings such as axes and bounds by value, real weights by shape."""
    tensor = weight_behind(value)
    if tensor is None:
        return ""
    is_setting = tensor.size == 1 or (tensor.size <= 8 and tensor.dtype.is_integer())
    return numbers_text(readable(tensor).numpy().tolist()) if is_setting else shape_text(tensor.shape.numpy())


def numbers_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        shown = [numbers_text(item) for item in value[:16]]
        return f"[{', '.join(shown)}{', …' if len(value) > 16 else ''}]"
    if isinstance(value, int) and abs(value) >= 2**62:
        return "end"
    return f"{value:.6g}" if isinstance(value, float) else str(value)[:200]


def attribute_text(attr: ir.Attr) -> str:
    if attr.is_ref():
        return f"the caller's {attr.ref_attr_name}"
    if isinstance(attr.value, ir.Graph):
        return f"{len(attr.value)} nodes"
    if attr.type is ir.AttributeType.TENSOR:
        return numbers_text(attr.value.numpy().tolist()) if attr.value.size <= 8 else shape_text(attr.value.shape)
    return numbers_text(attr.value)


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
