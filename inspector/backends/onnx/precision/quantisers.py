"""The edits of one quantised tensor: read it as floats, leave it unquantised, or give it another range."""

import zlib
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from inspector.backends.onnx.precision.integer_ops import (
    FLOAT_WEIGHT,
    Known,
    dequantised,
    is_named,
    pair_at,
    requantise,
    spell_out,
    spell_out_product,
    spelling_of,
)
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.formats import Format, rounding_of
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import (
    attribute,
    input_of,
    is_op,
    name_of,
    numpy_type,
    only_reader,
    optional_input,
    produced_by,
)

MOVES_CODES = Kind.COPY | Kind.RESHAPE | Kind.TRANSPOSE | Kind.MOVE | Kind.JOIN | Kind.POOL | Kind.RESAMPLING
_INTEGER_PRODUCTS = ("MatMulInteger", "ConvInteger", "MatMulIntegerToFloat")


def is_dynamic(node: ir.Node | None) -> bool:
    return is_named(node, "DynamicQuantizeLinear")


def format_at(editor: Editor, node: ir.Node) -> Format | None:
    """Of a QuantizeLinear's result, or of what a DequantizeLinear believes. None if it is computed or in blocks."""
    scale, zero_point = map(editor.constants.get, pair_at(node, 1))
    if scale is None or attribute(node, "block_size") or (zero_point is None) != (optional_input(node, 2) is None):
        return None
    codes = node.outputs[0] if is_named(node, "QuantizeLinear") else input_of(node)
    dtype = (numpy_type(codes) or np.dtype(np.uint8)) if zero_point is None else zero_point.dtype
    if "float" in dtype.name:
        return None
    shape = scale.shape if scale.size > 1 else ()
    zero = 0.0 if zero_point is None else zero_point.astype(np.float32).reshape(shape)
    held_in = name_of(codes) if dtype.isbuiltin == 1 else None
    return Format(dtype, held_in, scale.astype(np.float32).reshape(shape), zero, attribute(node, "axis", 1))


def have_one_range(one: Format | None, other: Format | None) -> bool:
    if one is None or other is None or one.scale is None or other.scale is None:
        return False
    return np.array_equal(one.scale, other.scale) and bool(np.all(one.zero_point == other.zero_point))


def unquantise(editor: Editor, quantiser: ir.Node, floats: ir.Value) -> None:
    """Its readers get `floats` in the place of its codes. It stays only for those that cannot do with floats."""
    codes, held = quantiser.outputs[0], format_at(editor, quantiser)
    scale, zero_point = quantiser.outputs[1:] if is_dynamic(quantiser) else pair_at(quantiser, 1)
    known = Known(codes, floats, scale, zero_point)
    if scale is not None and is_dynamic(quantiser):  # any scale will do, and one of its own shows who reads another's
        number = np.float32(2.0 ** -(zlib.crc32(name_of(codes).encode()) % 16))
        known = known._replace(scale=editor.weight(editor.model.graph, number, name_of(scale)))
        editor.replace(scale, known.scale or scale)
    for reader in codes.consumers():
        if spelling := spelling_of(reader):
            spell_out(editor, reader, spelling)
        elif is_named(reader, *_INTEGER_PRODUCTS):
            spell_out_product(editor, reader, known)
        elif held is not None and _moves_codes(reader) and reader.inputs[0] is codes:
            _move_floats(editor, reader, quantiser)
    for reader, index in list(codes.uses()):
        if Kind.MEASURE in kind_of(reader):
            editor.set_input(reader, index, floats)
        elif is_named(reader, "DequantizeLinear") and (held is None or have_one_range(held, format_at(editor, reader))):
            editor.replace(reader.outputs[0], floats)
            editor.remove(reader)
    if codes.is_graph_output() and not codes.uses():
        editor.replace(codes, floats)
    editor.release(codes)


def _moves_codes(node: ir.Node) -> bool:
    return not node.domain and bool(kind_of(node) & MOVES_CODES or is_op(node, "Relu"))


def _move_floats(editor: Editor, node: ir.Node, quantiser: ir.Node) -> None:
    builder, range_ = Builder(editor, node), pair_at(quantiser, 1)
    data = range(len(node.inputs)) if is_op(node, "Concat") else (0, 2) if is_op(node, "Pad") else (0,)
    operands = [
        dequantised(builder, value, *range_) if index in data and value is not None else value
        for index, value in enumerate(node.inputs)
    ]
    settings = {name: each.value for name, each in node.attributes.items()}
    new = builder.node(node.op_type, *operands, outputs=len(node.outputs), **settings)
    builder.take_identity(new, node)
    for index, (old, result) in enumerate(zip(node.outputs, new.outputs, strict=True)):
        if index and is_op(node, "MaxPool"):
            editor.stand_in(old, result)
        else:
            requantise(builder, old, result, *range_)
    editor.remove(node)


def tidy(editor: Editor, quantiser: ir.Node) -> None:
    """Some tools give each reader a quantiser of its own, and PyTorch casts the codes to the type that they have."""
    codes, held = quantiser.outputs[0], format_at(editor, quantiser)
    others = [
        each for each in input_of(quantiser).consumers() if each is not quantiser and is_named(each, "QuantizeLinear")
    ]
    for other in others:
        own = format_at(editor, other)
        if held and own and have_one_range(held, own) and held.dtype == own.dtype:
            editor.replace(other.outputs[0], codes)
            editor.remove(other)
    for cast in [each for each in codes.consumers() if is_op(each, "Cast") and attribute(each, "to") == codes.dtype]:
        if not cast.outputs[0].is_graph_output():
            editor.replace(cast.outputs[0], codes)
            editor.remove(cast)


def codes_of(editor: Editor, value: ir.Value) -> ir.Value:
    """A float twin's tensor has the name of its codes, of what is quantised to them, or of an output read from them."""
    if first := next((each for each in value.consumers() if is_named(each, "QuantizeLinear")), None):
        tidy(editor, first)
        if only_reader(value) is first:
            return first.outputs[0]
    maker = value.producer()
    if maker is not None and is_named(maker, "DequantizeLinear"):
        value = input_of(maker)
        value = input_of(cast) if (cast := produced_by(value, "Cast")) else value
    if (maker := value.producer()) is not None and is_named(maker, "QuantizeLinear"):
        tidy(editor, maker)
    return value


def _range_of(codes: ir.Value) -> tuple[ir.Node, int] | None:
    """The node that made these codes, with the place of their scale."""
    while (node := codes.producer()) is not None:
        if is_named(node, "QuantizeLinear"):
            return node, 1
        if spelling := spelling_of(node):
            return (node, spelling.result) if optional_input(node, spelling.result) is not None else None
        if not _moves_codes(node):
            break
        codes = input_of(node)
    return None


def as_floats(builder: Builder, value: ir.Value) -> ir.Value:
    """What the readers of a tensor see, in floats."""
    codes = codes_of(builder.editor, value)
    if (maker := codes.producer()) is not None and is_dynamic(maker):
        return input_of(maker)
    if place := _range_of(codes):
        readers = (each for each in codes.consumers() if is_named(each, "DequantizeLinear"))
        return next((each.outputs[0] for each in readers), None) or dequantised(builder, codes, *pair_at(*place))
    return value


def quantiser_of(editor: Editor, value: ir.Value) -> ir.Node | None:
    """The node that quantises a tensor. If that is part of its layer, the layer is spelled out."""
    codes = codes_of(editor, value)
    maker, place = codes.producer(), _range_of(codes)
    if maker is None or place is None or is_named(maker, "QuantizeLinear"):
        return maker if is_named(maker, "QuantizeLinear") or is_dynamic(maker) else None
    name = name_of(codes)
    if spelling := spelling_of(maker):
        spell_out(editor, maker, spelling)
    else:
        stand_in = ir.Node("", "QuantizeLinear", [None, *pair_at(*place)])
        _move_floats(editor, maker, stand_in)
        stand_in.resize_inputs(0)
    return next(node for node in editor.model.graph if node.outputs and node.outputs[0].name == name)


def set_range(editor: Editor, value: ir.Value, fitted: Format, twin: ir.Graph) -> None:
    """For its quantiser and all its readers. A bias in codes has a scale that follows from its layer's input's."""
    codes, constants = codes_of(editor, value), editor.constants
    place = _range_of(codes)
    assert place is not None and fitted.scale is not None
    places = [place] if place[0] is codes.producer() else []
    for node, index in [*places, *_places_of_readers(codes)]:
        old = constants.get(input_of(node, index))
        assert old is not None
        editor.set_input(node, index, fitted.scale.astype(old.dtype), "scale")
        editor.set_input(node, index + 1, np.asarray(fitted.zero_point).astype(fitted.dtype), "zero_point")
        for reader, at, has_scale in _biases_after(node, index) if (node, index) != place and old.size == 1 else ():
            if (bias := constants.get(input_of(reader, at))) is not None and bias.dtype == np.int32:
                ratio, most = float(old.item()) / float(fitted.scale), 2**31 - 1
                bias = _before_rounding(twin, name_of(input_of(reader, at)), bias)
                editor.set_input(reader, at, np.clip(np.rint(bias * ratio), -most, most).astype(np.int32), "bias")
                if has_scale and (steps := constants.get(input_of(reader, 1))) is not None:
                    editor.set_input(reader, 1, np.asarray(steps / ratio, steps.dtype), "scale")


def _before_rounding(twin: ir.Graph, name: str, codes: np.ndarray) -> np.ndarray:
    """In steps, with their fractions where the twin has the original. A coarse range has made the bias coarse too."""
    weight = twin.initializers.get(FLOAT_WEIGHT.format(name))
    rounding = None if weight is None else rounding_of(weight)
    if weight is None or weight.const_value is None or not rounding or rounding.allowance or not rounding.steps:
        return codes
    return weight.const_value.numpy() / rounding.steps().astype(np.float64)


def _places_of_readers(codes: ir.Value) -> Iterator[tuple[ir.Node, int]]:
    for node, index in list(codes.uses()):
        if is_named(node, "DequantizeLinear") or spelling_of(node):
            yield node, index + 1
        elif _moves_codes(node):
            for output in node.outputs:
                yield from _places_of_readers(output)


def _biases_after(node: ir.Node, scale_at: int) -> Iterator[tuple[ir.Node, int, bool]]:
    """Each as its reader, its place there, and whether that reader states its scale."""
    if spelling := spelling_of(node):
        if scale_at == 1 and spelling.bias is not None and optional_input(node, spelling.bias) is not None:
            yield node, spelling.bias, False
        return
    for layer, index in node.outputs[0].uses():
        bias = optional_input(layer, 2) if index == 0 and kind_of(layer) & (Kind.CONVOLUTION | Kind.PRODUCT) else None
        if bias is not None and (maker := bias.producer()) is not None and is_named(maker, "DequantizeLinear"):
            yield maker, 0, True
