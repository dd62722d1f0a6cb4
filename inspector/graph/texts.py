"""A node's attributes and weights in words."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.external import readable
from inspector.graph.nodes import optional_input, shape_text


def node_text(node: ir.Node) -> str:
    """Its op, its constants and its attributes, such as "Conv (8×3×3×3, 8): pads [1, 1, 1, 1]"."""
    parts = [f"{name} {attribute_text(attr)}" for name, attr in node.attributes.items() if not name.startswith("_")]
    constants = [text for value in node.inputs if (text := weight_text(value))]
    title = f"{node.op_type} ({', '.join(constants)})" if constants else node.op_type
    return f"{title}: {', '.join(parts)}" if parts else title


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
    return numbers_text(_flat(tensor).tolist()) if is_setting else shape_text(tensor.shape.numpy())


def _flat(tensor: ir.TensorProtocol) -> np.ndarray:
    """One number needs no brackets for each axis."""
    array = readable(tensor).numpy()
    return array.reshape(()) if array.size == 1 and array.ndim > 1 else array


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
