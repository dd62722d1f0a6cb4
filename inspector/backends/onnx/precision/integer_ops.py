"""Ops that work on integer codes, written again as float ops between a DequantizeLinear and a QuantizeLinear."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor
from inspector.graph.formats import integer_rounding, set_rounding
from inspector.graph.nodes import (
    attribute,
    element_type,
    graph_of,
    input_of,
    is_op,
    only_reader,
    optional_input,
    present_inputs,
)
from inspector.graph.shapes import set_type

DOMAINS = ("", "com.microsoft")
FLOAT_WEIGHT = "{}/float"


class Spelling(NamedTuple):
    """Where a QLinear op has what. Each of `codes` is followed by its scale and its zero point."""

    op: str
    codes: Sequence[int]
    result: int
    """The place of the result's scale, and then of its zero point."""
    bias: int | None = None


_UNARY = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool")
_SPELLINGS = {
    **{f"QLinear{op}": Spelling(op, (0, 3), 6, 8) for op in ("Conv", "ConvTranspose")},
    **{f"QLinear{op}": Spelling(op, (0, 3), 6) for op in ("MatMul", "Add", "Mul")},
    **{f"QLinear{op}": Spelling(op, (0,), 3) for op in _UNARY},
    "QGemm": Spelling("Gemm", (0, 3), 7, 6),
    "QLinearWhere": Spelling("Where", (1, 4), 7),
}
_PRODUCTS: dict[str, tuple[Sequence[int | None], Sequence[int | None], int | None]] = {
    "DynamicQuantizeMatMul": ((None, 2), (None, 3), 4),
    "MatMulIntegerToFloat": ((2, 3), (4, 5), 6),
}
"""The places of the scales, the zero points and the bias."""
_MIDDLE_CODE = 128


def is_named(node: ir.Node | None, *op_types: str) -> bool:
    """ONNX Runtime has some of ONNX's ops again in its own domain, for more types."""
    return node is not None and node.op_type in op_types and node.domain in DOMAINS


def spelling_of(node: ir.Node | None) -> Spelling | None:
    if node is None or node.domain not in DOMAINS or attribute(node, "channels_last"):
        return None
    is_concat = node.op_type == "QLinearConcat"
    return Spelling("Concat", range(2, len(node.inputs), 3), 0) if is_concat else _SPELLINGS.get(node.op_type)


def pair_at(node: ir.Node, index: int) -> tuple[ir.Value | None, ir.Value | None]:
    """A scale and its zero point."""
    return optional_input(node, index), optional_input(node, index + 1)


def spread(numbers: np.ndarray, shape: Sequence[int], axis: int, block: int = 0) -> np.ndarray:
    """Scales or zero points, shaped to go with their codes."""
    numbers = numbers.astype(np.float32)
    if block:
        return np.repeat(numbers, block, axis).take(range(shape[axis]), axis)
    return numbers.reshape([-1 if numbers.size > 1 and each == axis % len(shape) else 1 for each in range(len(shape))])


def rounded_weight(builder: Builder, array: np.ndarray, steps: np.ndarray, bits: int, name: str) -> ir.Value:
    weight = builder.editor.weight(graph_of(builder.anchor), array, FLOAT_WEIGHT.format(name))
    set_rounding(weight, integer_rounding(bits, lambda: steps))
    return weight


def dequantised(builder: Builder, codes: ir.Value, scale: Any, zero_point: Any, axis: int = 1, block: int = 0) -> Any:
    """Constant codes become a float weight."""
    array, steps, zero = (
        builder.constants.get(each) if isinstance(each, ir.Value) else each for each in (codes, scale, zero_point)
    )
    if array is None or steps is None or (zero is None and zero_point is not None):
        result = builder.op("DequantizeLinear", codes, scale, zero_point)
        set_type(result, ir.DataType.FLOAT)
        return result
    dtype, steps = steps.dtype, spread(steps, array.shape, axis, block)
    floats = (array.astype(np.float32) - (0 if zero is None else spread(zero, array.shape, axis, block))) * steps
    bits = 5 if "float" in array.dtype.name else ml_dtypes.iinfo(array.dtype).bits
    return rounded_weight(builder, np.asarray(floats, dtype), steps, bits, codes.name or "")


def requantise(builder: Builder, old: ir.Value, result: ir.Value, scale: Any, zero_point: ir.Value | None) -> None:
    """Put `result` in the place of `old`, in codes."""
    set_type(result, ir.DataType.FLOAT)
    if scale is not None:
        result = builder.op("QuantizeLinear", result, scale, zero_point)
        set_type(result, element_type(zero_point) if zero_point is not None else ir.DataType.UINT8)
    builder.editor.stand_in(old, result)


def spell_out(editor: Editor, node: ir.Node, spelling: Spelling) -> None:
    builder, constants = Builder(editor, node), editor.constants
    axis = {"Conv": 0, "Gemm": 0 if attribute(node, "transB") else 1, "MatMul": -1}.get(spelling.op, 1)
    operands = [input_of(node)] * (spelling.op == "Where")
    operands += [dequantised(builder, input_of(node, at), *pair_at(node, at + 1), axis) for at in spelling.codes]
    if spelling.bias is not None and (bias := optional_input(node, spelling.bias)) is not None:
        first, second = (constants.get(input_of(node, at + 1)) for at in spelling.codes)
        assert first is not None and second is not None
        operands.append(dequantised(builder, bias, first * second * np.float32(attribute(node, "alpha", 1)), None, -1))
    kept = {name: each.value for name, each in node.attributes.items() if name not in ("channels_last", "opset")}
    new = builder.node(spelling.op, *operands, **kept)
    builder.take_identity(new, node)
    requantise(builder, node.outputs[0], new.outputs[0], *pair_at(node, spelling.result))
    editor.remove(node)


class Known(NamedTuple):
    """The floats that some codes were made from, and how."""

    codes: ir.Value
    floats: ir.Value
    scale: ir.Value | None
    zero_point: ir.Value | None


def spell_out_product(editor: Editor, node: ir.Node, known: Known | None) -> None:
    """An op that sums products of codes. If a later Mul scales the sums, the weights take that over."""
    builder, constants, op = (
        Builder(editor, node),
        editor.constants,
        "Conv" if node.op_type == "ConvInteger" else "MatMul",
    )
    scale_places, zero_places, bias = _PRODUCTS.get(node.op_type, ((None, None), (2, 3), None))
    scales: list[Any] = [np.ones((), np.float32) if at is None else input_of(node, at) for at in scale_places]
    result, own_scale = node.outputs[0], constants.get(known.scale) if known else None
    if known and own_scale is not None and input_of(node) is known.codes and (later := _scaled(constants, node, op)):
        result, scales = later[0], [known.scale, later[1] / own_scale]
    operands = []
    for codes, scale, at in zip(present_inputs(node), scales, zero_places, strict=False):
        zero_point = None if at is None else optional_input(node, at)
        if at is None:
            operands.append(codes)
        elif known and codes is known.codes:
            operands.append(_as_believed(builder, known, scale, zero_point))
        else:
            operands.append(dequantised(builder, codes, scale, zero_point, 0 if op == "Conv" else -1))
    new = builder.node(op, *operands, **{name: each.value for name, each in node.attributes.items()})
    _finish_product(builder, new, None if bias is None else optional_input(node, bias), result)


def _scaled(constants: Constants, node: ir.Node, op: str) -> tuple[ir.Value, np.ndarray] | None:
    """The result of the Cast and the Mul that follow, and its factor, if that is one for each column."""
    cast = only_reader(node.outputs[0])
    mul = only_reader(cast.outputs[0]) if cast is not None and is_op(cast, "Cast") else None
    if mul is None or not is_op(mul, "Mul") or not constants.is_constant(input_of(node, 1)):
        return None
    factor = next((array for value in mul.inputs if (array := constants.get(value)) is not None), None)
    fits = factor is not None and (factor.size == 1 or (factor.ndim == 1 and op == "MatMul"))
    return (mul.outputs[0], factor) if fits and factor is not None else None


def _as_believed(builder: Builder, known: Known, scale: Any, zero_point: ir.Value | None) -> ir.Value:
    """What a reader makes of the codes that takes them to have this scale and zero point."""
    zeros = [0 if each is None else builder.constants.scalar(each) for each in (known.zero_point, zero_point)]
    is_same = zero_point is known.zero_point
    shift = 0 if is_same else _MIDDLE_CODE if None in zeros else zeros[0] - zeros[1]
    if scale is known.scale and not shift:
        return known.floats
    steps = builder.op("Div", known.floats, known.scale)
    return builder.op("Mul", builder.op("Add", steps, builder.like(known.floats, shift)) if shift else steps, scale)


def spell_out_packed_product(editor: Editor, node: ir.Node) -> None:
    """MatMulNBits has each column's codes in blocks, several to a byte and the first in the lowest bits."""
    packed, scales, zero_points = (editor.constants.get(optional_input(node, index)) for index in (1, 2, 3))
    bits, block, (rows, columns) = (
        attribute(node, "bits", 4),
        attribute(node, "block_size"),
        map(node.attributes.get_int, "KN"),
    )
    if packed is None or scales is None or 8 % bits or optional_input(node, 4) is not None:
        return

    def unpacked(array: np.ndarray) -> np.ndarray:
        parts = array.reshape(columns or 1, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8)
        return (parts & (2**bits - 1)).reshape(columns or 1, -1)

    codes, builder = unpacked(packed)[:, :rows], Builder(editor, node)
    steps = spread(scales.reshape(len(codes), -1), codes.shape, 1, block)
    zero: Any = 2 ** (bits - 1)
    if zero_points is not None:
        zero = unpacked(zero_points) if zero_points.dtype == np.uint8 else zero_points.reshape(len(codes), -1)
        zero = spread(zero, codes.shape, 1, block)
    floats = np.ascontiguousarray(((codes.astype(np.float32) - zero) * steps).T, scales.dtype)
    weight = rounded_weight(builder, floats, np.abs(steps.T), bits, input_of(node, 1).name or "")
    _finish_product(builder, builder.node("MatMul", input_of(node), weight), optional_input(node, 5), node.outputs[0])


def _finish_product(builder: Builder, product: ir.Node, bias: ir.Value | None, result: ir.Value) -> None:
    last = product if bias is None else builder.node("Add", product.outputs[0], bias)
    builder.take_identity(last, builder.anchor)
    dtype = element_type(result)
    set_type(last.outputs[0], dtype if dtype is not None and dtype.is_floating_point() else ir.DataType.FLOAT)
    builder.editor.stand_in(result, last.outputs[0])
    builder.editor.remove(builder.anchor)
