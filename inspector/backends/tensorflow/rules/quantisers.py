"""The rounding that quantisation-aware training leaves in a model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.graph.builder import Operand
from inspector.graph.nodes import attribute, element_type, input_of, present_inputs, produced_by
from inspector.graph.permutations import Perm
from inspector.lowering.context import Lowering

_CODES = (ir.DataType.UINT8, ir.DataType.INT8)
_BECOMES = "QuantizeLinear, DequantizeLinear; a weight is stored as integers. Over 8 bits, plain arithmetic"


class _Grid(NamedTuple):
    """The values `(code - zero) * scale`, for the codes from `low` to `high`."""

    scale: ir.Value
    zero: Operand
    low: int
    high: int
    axis: int | None
    """The one along which the scale and the zero differ."""


def _spread(b: Lowering, setting: Operand, axis: int | None) -> Operand:
    """A number per channel, shaped to broadcast with the input."""
    trailing = [] if axis is None else list(range(1, b.rank(b.inputs[0]) - axis))
    return b.op("Unsqueeze", setting, axes=trailing) if trailing and isinstance(setting, ir.Value) else setting


def _on_grid(b: Lowering, x: ir.Value, grid: _Grid, steps: Callable[[], ir.Value]) -> ir.Value:
    """`steps` builds TensorFlow's own rounding: each element's code less the zero.

    QuantizeLinear may take the other neighbour at a tie. A weight would carry that into every result of its layer.
    """
    dtype = next((each for each in _CODES if each.min <= grid.low and grid.high <= each.max), None)
    if dtype is None or element_type(x) != ir.DataType.FLOAT:
        return b.op("Mul", steps(), _spread(b, grid.scale, grid.axis))
    zero = b.op("Cast", b.op("Expand", grid.zero, b.op("Shape", grid.scale)), to=dtype)
    if b.constants.is_constant(x):
        codes = b.op("Cast", b.op("Add", steps(), _spread(b, grid.zero, grid.axis)), to=dtype)
    else:
        if (grid.low, grid.high) != (dtype.min, dtype.max):
            ends = (b.op("Mul", b.op("Sub", b.like(x, end), grid.zero), grid.scale) for end in (grid.low, grid.high))
            x = _clipped(b, x, *ends, axis=grid.axis)
        codes = b.op("QuantizeLinear", x, grid.scale, zero, axis=grid.axis)
    return b.op("DequantizeLinear", codes, grid.scale, zero, axis=grid.axis)


def _clipped(b: Lowering, x: ir.Value, *bounds: ir.Value, axis: int | None) -> ir.Value:
    if axis is None:
        return b.op("Clip", x, *bounds)
    low, high = (_spread(b, each, axis) for each in bounds)
    return b.op("Max", b.op("Min", x, high), low)


def _half_up(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Floor", b.op("Add", x, b.like(x, 0.5)))


@rule("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", _BECOMES)
def fake_quant(b: Lowering) -> ir.Value:
    """The range is moved so that 0 is on the grid."""
    x, *given = b.inputs
    axis = b.rank(x) - 1 if b.source.op_type.endswith("PerChannel") else None
    stated = (b.weight(b.like(x, b.attr(*each)), f"{b.source.name}/range") for each in (("min", -6.0), ("max", 6.0)))
    least, most = given or stated
    low, high = b.attr("narrow_range", 0), 2 ** b.attr("num_bits", 8) - 1
    count, span = b.like(x, high - low), b.op("Sub", most, least)
    # A range that training has not set yet is empty, and gives zeros.
    is_unset = b.op("Equal", span, b.like(x, 0))
    span = b.op("Where", is_unset, b.like(x, 1), span)
    scale = b.op("Div", span, count)
    ideal = b.op("Sub", b.like(x, low), b.op("Div", least, scale))
    zero = _half_up(b, b.op("Clip", ideal, b.like(x, low), b.like(x, high)))

    def steps() -> ir.Value:
        first, last = (b.op("Mul", b.op("Sub", b.like(x, end), zero), scale) for end in (low, high))
        above = b.op("Sub", _clipped(b, x, first, last, axis=axis), first)
        return _half_up(b, b.op("Sub", b.op("Mul", above, b.op("Div", count, span)), b.op("Sub", zero, b.like(x, low))))

    result = _on_grid(b, x, _Grid(scale, zero, low, high, axis), steps)
    unset = b.constants.get(is_unset)
    return result if unset is not None and not unset.any() else b.op("Where", is_unset, b.like(x, 0), result)


@rule("QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", _BECOMES)
def quantise_and_dequantise(b: Lowering) -> ir.Value:
    """The zero is code 0, and the scale is the least with which both ends of the range have a code."""
    x, op = b.inputs[0], b.source.op_type
    bits = b.ints(3, "number of bits")[0] if op.endswith("V3") else b.attr("num_bits", 8)
    axis = None if b.attr("axis", -1) == -1 else b.attr("axis")
    is_signed = b.attr("signed_input", 1)
    low, high = (b.attr("narrow_range", 0) - 2 ** (bits - 1), 2 ** (bits - 1) - 1) if is_signed else (0, 2**bits - 1)
    ends, codes = _range(b, axis), [b.like(x, low), b.like(x, high)]
    largest = b.like(x, np.finfo(codes[0].dtype).max)
    below, above = (
        b.op("Where", b.op("Greater", b.op("Mul", code, end), b.like(x, 0)), b.op("Div", code, end), largest)
        for code, end in zip(codes, ends, strict=True)
    )
    scale = b.op("Where", b.op("Less", below, above), b.op("Div", ends[0], codes[0]), b.op("Div", ends[1], codes[1]))
    scale = b.op("Max", scale, b.like(x, np.finfo(codes[0].dtype).smallest_normal))  # an input of zeros has no range
    if not is_signed and not _is_range_given(b):  # nothing clips then, so a negative input has a negative code
        low = -(2**31)

    def steps() -> ir.Value:
        scaled = b.op("Mul", x, _spread(b, b.op("Min", below, above), axis))
        scaled = b.op("Clip", scaled, *codes) if _is_range_given(b) else scaled
        return _half_up(b, scaled) if b.attr("round_mode", "HALF_TO_EVEN") == "HALF_UP" else b.op("Round", scaled)

    return _on_grid(b, x, _Grid(scale, b.like(x, 0), low, high, axis), steps)


def _is_range_given(b: Lowering) -> bool:
    return bool(b.attr("range_given", int(b.source.op_type.endswith("V3"))))


def _range(b: Lowering, axis: int | None) -> list[Operand]:
    x = b.inputs[0]
    if not _is_range_given(b):
        others = None if axis is None else [each for each in range(b.rank(x)) if each != axis]
        return [x if others == [] else b.op(op, x, axes=others, keepdims=0) for op in ("ReduceMin", "ReduceMax")]
    return [*b.inputs[1:3]] or [b.like(x, b.attr(name, 0.0)) for name in ("input_min", "input_max")]


def reordered_kernel(b: Lowering, kernel: ir.Value, perm: Perm) -> ir.Value:
    """A quantised kernel is reordered as integers, since runtimes look for DequantizeLinear right before the layer."""
    node = produced_by(kernel, "DequantizeLinear")
    if node is None or not b.constants.is_constant(input_of(node)):
        return b.reordered(kernel, perm)
    (codes, *settings), axis = present_inputs(node), attribute(node, "axis")
    return b.op(
        "DequantizeLinear", b.reordered(codes, perm), *settings, axis=None if axis is None else perm.index(axis)
    )
