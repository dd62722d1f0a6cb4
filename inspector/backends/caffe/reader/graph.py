"""A Caffe net as a graph of its own layers."""

from typing import Any

import onnx_ir as ir

from inspector.backends.base import model_of
from inspector.backends.caffe.format.fields import flattened
from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.format.net import Net
from inspector.backends.caffe.rules.dialect import BOTTOM, DIALECT, DOMAIN
from inspector.graph.editor import make_weight
from inspector.graph.nodes import set_input_roles
from inspector.graph.shapes import set_shape
from inspector.names import Names

_BLOB_ROLES = {
    **dict.fromkeys(
        ("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution", "InnerProduct"),
        ("weights", "bias"),
    ),
    "BatchNorm": ("mean", "variance", "factor"),
    "Scale": ("gain", "bias"),
    "Bias": ("bias",),
    "PReLU": ("slopes",),
    "Normalize": ("gain",),
}


def build_model(net: Net, is_outline: bool) -> ir.Model:
    """An outline has no weights."""
    tensors = {name: _tensor(name) for name in (*net.inputs, *(top for layer in net.layers for top in layer.tops))}
    for name, shape in net.inputs.items():
        set_shape(tensors[name], shape and [size if size > 0 else None for size in shape])
    graph = ir.Graph(
        [tensors[name] for name in net.inputs],
        [tensors[name] for name in net.outputs],
        nodes=[],
        name="caffe",
    )
    node_names, value_names = Names(), Names()
    value_names.taken.update(tensors)
    for layer in net.layers:
        name, roles = node_names.claim(layer.name or layer.type), _blob_roles(layer)
        blobs = [
            make_weight(value_names.claim(f"{name}/{role}"), blob)
            for role, blob in zip(roles, layer.blobs, strict=True)
        ]
        for value in blobs:
            graph.register_initializer(value)
        inputs, outputs = [*map(tensors.get, layer.bottoms), *blobs], [tensors[top] for top in layer.tops]
        node = ir.Node(DOMAIN, layer.type, inputs, _attributes(layer), outputs=outputs, name=name)
        set_input_roles(node, [BOTTOM] * len(layer.bottoms) + roles)
        node.meta.update(problem=layer.problem, is_outline=is_outline and not blobs)
        graph.append(node)
    return model_of(graph, DOMAIN)


def is_known(layer: Layer) -> bool:
    return layer.type in DIALECT.rules


def lacks_weights(layer: Layer) -> bool:
    is_given_a_bottom = len(layer.bottoms) > 1 and not layer.parameters.get("bias_term")
    return layer.type in _BLOB_ROLES and not layer.blobs and not is_given_a_bottom


def _tensor(name: str) -> ir.Value:
    return ir.Value(name=name, type=ir.TensorType(ir.DataType.FLOAT))


def _blob_roles(layer: Layer) -> list[str]:
    named = _BLOB_ROLES.get(layer.type, ())[1 if layer.type == "Scale" and len(layer.bottoms) > 1 else 0 :]
    return [named[index] if index < len(named) else f"blob{index}" for index in range(len(layer.blobs))]


def _attributes(layer: Layer) -> list[ir.Attr]:
    prefix = "ignored." if is_known(layer) else ""
    fields = flattened(layer.parameters) | {prefix + name: value for name, value in layer.unknown.items()}
    return [ir.convenience.convert_attribute(name, _storable(value)) for name, value in fields.items()]


def _storable(value: Any) -> Any:
    """An attribute holds one type. A fork's field may mix them, or hold a number too large for any."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, str) or (isinstance(item, int) and abs(item) >= 2**63) for item in items):
        items = list(map(str, items))
    else:
        items = list(map(float if any(isinstance(item, float) for item in items) else int, items))
    return items if isinstance(value, list) else items[0]
