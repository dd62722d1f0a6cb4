"""TensorFlow's CPU kernels keep a running sum of float16 in float16, which loses the later terms of a long one.

Its GPU kernels and XLA sum in float32, and Keras asks for XLA on that account. So does the reference.
"""

from typing import Any

import tensorflow as tf

_SUMS = ("Mean", "Sum")
HALVES = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)


def is_half_sum(node: Any) -> bool:
    return node.op in _SUMS and "T" in node.attr and node.attr["T"].type in HALVES and bool(node.input)


def summed_in_float32(node: Any) -> list[Any]:
    if not is_half_sum(node):
        return [node]
    half, wide, inner = node.attr["T"].type, tf.float32.as_datatype_enum, tf.compat.v1.NodeDef()
    inner.CopyFrom(node)
    before = _cast(f"{node.name}/inspector_wide", node.input[0], half, wide)
    inner.name, inner.input[0], inner.attr["T"].type = f"{node.name}/inspector_op", before.name, wide
    return [before, inner, _cast(node.name, inner.name, wide, half)]


def _cast(name: str, tensor: str, given: int, wanted: int) -> Any:
    node = tf.compat.v1.NodeDef(name=name, op="Cast", input=[tensor])
    node.attr["SrcT"].type, node.attr["DstT"].type = given, wanted
    return node
