"""The fused ops by their definitions, in ops that every opset has."""

import math
from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.fused.attention import attention, rotary
from inspector.graph.nodes import attribute, dims, element_type, input_of, optional_input, rank
from inspector.graph.onnx_ops import FUSED_SINCE


def _gelu(b: Builder, node: ir.Node) -> ir.Value:
    """In the order that runtimes look for when they fuse it."""
    x = input_of(node)
    if attribute(node, "approximate", "none") == "tanh":
        cubic = b.op("Mul", b.op("Mul", b.op("Mul", x, x), x), b.like(x, 0.044715))
        step = b.op("Tanh", b.op("Mul", b.op("Add", x, cubic), b.like(x, math.sqrt(2 / math.pi))))
    else:
        step = b.op("Erf", b.op("Div", x, b.like(x, math.sqrt(2))))
    return b.op("Mul", b.op("Mul", x, b.op("Add", step, b.like(x, 1))), b.like(x, 0.5))


def _swish(b: Builder, node: ir.Node) -> ir.Value:
    x, alpha = input_of(node), attribute(node, "alpha", 1.0)
    return b.op("Mul", x, b.op("Sigmoid", x if alpha == 1 else b.op("Mul", x, b.like(x, alpha))))


def _hard_swish(b: Builder, node: ir.Node) -> ir.Value:
    return b.op("Mul", input_of(node), b.op("HardSigmoid", input_of(node), alpha=1 / 6, beta=0.5))


def _mish(b: Builder, node: ir.Node) -> ir.Value:
    return b.op("Mul", input_of(node), b.op("Tanh", b.op("Softplus", input_of(node))))


def _rank(value: ir.Value) -> int:
    if (count := rank(value)) is None:
        raise Refused(f"the rank of {value.name} is unknown")
    return count


def _normalised(b: Builder, node: ir.Node, first_axis: int, is_centred: bool = True) -> ir.Value:
    given = input_of(node)
    x = b.cast(given, ir.DataType.FLOAT) if given.dtype in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16) else given
    axes = list(range(first_axis, 0) if rank(x) is None and first_axis < 0 else range(_rank(x))[first_axis:])
    x = b.op("Sub", x, b.op("ReduceMean", x, axes=axes)) if is_centred else x
    variance = b.op("ReduceMean", b.op("Pow", x, b.like(x, 2)), axes=axes)
    deviation = b.op("Sqrt", b.op("Add", variance, b.like(x, attribute(node, "epsilon", 1e-5))))
    return b.cast(b.op("Div", x, deviation), element_type(given))


def _scaled_and_shifted(b: Builder, node: ir.Node, x: ir.Value, unit_axes: int = 0) -> ir.Value:
    for op_type, neutral, value in (("Mul", 1, input_of(node, 1)), ("Add", 0, optional_input(node, 2))):
        numbers, shape = b.constants.get(value), [-1] + [1] * unit_axes
        if numbers is not None and numbers.size and (numbers == numbers.flat[0]).all():
            x = x if numbers.flat[0] == neutral else b.op(op_type, x, np.asarray(numbers.flat[0]))
        elif value is not None and unit_axes:
            x = b.op(op_type, x, b.op("Reshape", value, shape) if numbers is None else numbers.reshape(shape))
        elif value is not None:
            x = b.op(op_type, x, value)
    return x


def _layer_norm(b: Builder, node: ir.Node) -> ir.Value:
    is_centred = node.op_type == "LayerNormalization"
    return _scaled_and_shifted(b, node, _normalised(b, node, attribute(node, "axis", -1), is_centred))


def _instance_norm(b: Builder, node: ir.Node) -> ir.Value:
    return _scaled_and_shifted(b, node, _normalised(b, node, 2), _rank(input_of(node)) - 2)


def _group_norm(b: Builder, node: ir.Node) -> ir.Value:
    x, groups = input_of(node), attribute(node, "num_groups")
    count, sizes = _rank(x), (dims(x) or ())[1:]
    neutral = [b.like(x, [number] * groups) for number in (1, 0)]
    grouped = b.op("Reshape", x, [0, groups, -1])
    rows = b.op("InstanceNormalization", grouped, *neutral, epsilon=attribute(node, "epsilon", 1e-5))
    shape = [0, *sizes] if all(isinstance(size, int) for size in sizes) else b.op("Shape", x)
    if not node.domain and b.editor.opset < FUSED_SINCE[node.op_type]:  # it then has a scale for each group
        return b.op("Reshape", _scaled_and_shifted(b, node, rows, 1), shape)
    return _scaled_and_shifted(b, node, b.op("Reshape", rows, shape), count - 2)


SPELLINGS: dict[str, Callable[[Builder, ir.Node], ir.Value]] = {
    "Attention": attention,
    "Gelu": _gelu,
    "GroupNormalization": _group_norm,
    "HardSwish": _hard_swish,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "Mish": _mish,
    "RMSNormalization": _layer_norm,
    "RotaryEmbedding": rotary,
    "Swish": _swish,
}
