"""TensorFlow's CPU kernels mostly refuse channels-first data, so such a node runs between two of its Transposes."""

from typing import Any

import tensorflow as tf

# For each op: which input is the image, and which inputs list a number per axis.
_INPUTS: dict[str, tuple[int, list[int]]] = dict.fromkeys(
    ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D"), (0, [])
)
_INPUTS |= {"DepthToSpace": (0, []), "SpaceToDepth": (0, []), "MaxPoolV2": (0, [1, 2])}
_INPUTS |= {"Conv2DBackpropInput": (2, [0]), "Conv3DBackpropInputV2": (2, [0])}
_CHANNELS_LAST = {b"NCHW": b"NHWC", b"NCDHW": b"NDHWC"}


def in_channels_last(node: Any) -> list[Any]:
    layout = node.attr["data_format"].s if node.op in _INPUTS and "data_format" in node.attr else b""
    if layout not in _CHANNELS_LAST:
        return [node]
    order = [0, *range(2, len(layout)), 1]
    nodes: list[Any] = []

    def add(op: str, inputs: list[str], name: str = "", **types: int) -> str:
        nodes.append(tf.compat.v1.NodeDef(name=name or f"{node.name}/inspector_{len(nodes)}", op=op, input=inputs))
        for key, value in types.items():
            nodes[-1].attr[key].type = value
        return str(nodes[-1].name)

    def constant(values: list[int]) -> str:
        name = add("Const", [], dtype=int32)
        nodes[-1].attr["value"].tensor.CopyFrom(tf.make_tensor_proto(values, tf.int32))
        return name

    int32, dtype, (image, per_axis) = tf.int32.as_datatype_enum, node.attr["T"].type, _INPUTS[node.op]
    inner = tf.compat.v1.NodeDef()
    inner.CopyFrom(node)
    inner.name, inner.attr["data_format"].s = f"{node.name}/inspector_op", _CHANNELS_LAST[layout]
    inner.input[image] = add("Transpose", [node.input[image], constant(order)], T=dtype)
    for index in per_axis:
        inner.input[index] = add("Gather", [node.input[index], constant(order)], Tparams=int32, Tindices=int32)
    for key, width in (("strides", 1), ("ksize", 1), ("dilations", 1), ("explicit_paddings", 2)):
        if key in node.attr and (values := node.attr[key].list.i):
            inner.attr[key].list.i[:] = [values[axis * width + offset] for axis in order for offset in range(width)]
    add("Transpose", [inner.name, constant([order.index(axis) for axis in range(len(order))])], node.name, T=dtype)
    return [inner, *nodes]
