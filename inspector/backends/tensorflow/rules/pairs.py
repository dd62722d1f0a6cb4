"""A complex tensor is lowered to a real one whose last axis has the real and the imaginary part.

A `ComplexPair` node stands between that and the readers that are not lowered yet. It goes with the last of them, so one
that stays is an unsupported op, and no ONNX op ever sees a complex tensor.
"""

from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN, PAIR
from inspector.errors import Refused
from inspector.graph.nodes import dims, element_type, input_of, name_of, produced_by
from inspector.graph.origins import origin_of, set_origin
from inspector.graph.shapes import set_shape, set_type
from inspector.lowering.context import Lowering


class Parts(NamedTuple):
    """Two real tensors of one shape."""

    real: ir.Value
    imaginary: ir.Value


def pairs_of(b: Lowering, value: ir.Value) -> ir.Value:
    """The real tensor that holds a complex one."""
    if (node := produced_by(value, PAIR, domain=DOMAIN)) is not None:
        return input_of(node)
    if (array := b.constants.get(value)) is not None:
        return b.weight(np.stack([array.real, array.imag], -1), name_of(value).removesuffix(":0"))
    raise Refused(f"ONNX has no complex tensors, and {value.name} is not made from real ones by an op that converts")


def parts_of(b: Lowering, value: ir.Value) -> Parts:
    pairs = pairs_of(b, value)
    return Parts(*(b.op("Gather", pairs, index, axis=-1) for index in (0, 1)))


def from_parts(b: Lowering, real: ir.Value, imaginary: ir.Value, output: int = 0) -> ir.Value:
    return from_pairs(b, b.op("Concat", *(b.op("Unsqueeze", x, axes=[-1]) for x in (real, imaginary)), axis=-1), output)


def from_pairs(b: Lowering, pairs: ir.Value, output: int = 0) -> ir.Value:
    """What a rule returns for a complex output. The reference has such tensors in pairs too, so the origin holds."""
    set_origin(pairs, origin_of(b.source.outputs[output]))
    name, shape = b.editor.node_names.claim(f"{b.source.name}/{PAIR}"), dims(pairs)
    result = ir.Value(name=b.editor.value_names.claim(name))
    set_type(result, ir.DataType.COMPLEX128 if element_type(pairs) == ir.DataType.DOUBLE else ir.DataType.COMPLEX64)
    set_shape(result, None if shape is None else shape[:-1])
    node = ir.Node(DOMAIN, PAIR, [pairs], outputs=[result], name=name)
    b.insert(node)
    b.created.insert(0, b.created.pop())  # the last node takes the source's name, and this one is not there to stay
    return result
