"""Complex arithmetic, on real and imaginary parts."""

from collections.abc import Callable

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import DIALECT, PASS_THROUGH, overload, rule
from inspector.backends.tensorflow.rules.elementwise import angle_of
from inspector.backends.tensorflow.rules.pairs import Parts, from_pairs, from_parts, pairs_of, parts_of
from inspector.backends.tensorflow.rules.types import COMPLEX, dtype_named
from inspector.errors import Refused
from inspector.graph.nodes import dims, element_type
from inspector.lowering.context import Lowering

_PART_TYPES = {ir.DataType.COMPLEX64: ir.DataType.FLOAT, ir.DataType.COMPLEX128: ir.DataType.DOUBLE}
_LINEAR = (
    "Add AddN AddV2 BiasAdd BroadcastTo Concat ConcatV2 Cumsum ExpandDims Fill Gather GatherNd GatherV2 Mean "
    "MirrorPad Neg Pack Pad PadV2 Reshape ReverseV2 Roll ScatterNd Select SelectV2 Slice Split SplitV Squeeze "
    "StridedSlice Sub Sum Tile Transpose Unpack ZerosLike"
)


def _on_reals(b: Lowering, inputs: list[ir.Value], op: str | None = None) -> list[ir.Value]:
    """The op's usual rule, on other inputs."""
    given, b.inputs = b.inputs, inputs
    try:
        results = DIALECT.rules[op or b.source.op_type].lower(b)
    finally:
        b.inputs = given
    return [results] if isinstance(results, ir.Value) else [each for each in results if each is not None]


def _sides(b: Lowering) -> list[list[ir.Value]]:
    """The inputs with each complex one's real part, and with its imaginary part."""
    both = [parts_of(b, each) if element_type(each) in COMPLEX else (each, each) for each in b.inputs]
    return [list(side) for side in zip(*both, strict=True)]


def _product(b: Lowering, x: Parts, y: Parts, times: Callable[[ir.Value, ir.Value], ir.Value] | None = None) -> Parts:
    times = times or (lambda p, q: b.op("Mul", p, q))
    return Parts(
        b.op("Sub", times(x.real, y.real), times(x.imaginary, y.imaginary)),
        b.op("Add", times(x.real, y.imaginary), times(x.imaginary, y.real)),
    )


def _conjugate(b: Lowering, z: Parts) -> Parts:
    return Parts(z.real, b.op("Neg", z.imaginary))


def _reciprocal(b: Lowering, value: ir.Value) -> Parts:
    size = _magnitude(b, value)
    return Parts(*(b.op("Div", b.op("Div", part, size), size) for part in _conjugate(b, parts_of(b, value))))


def _magnitude(b: Lowering, value: ir.Value) -> ir.Value:
    return b.op("Sqrt", b.op("Add", *(b.op("Mul", part, part) for part in parts_of(b, value))))


@rule("Complex", "Concat of the two parts, along a new last axis")
def join(b: Lowering) -> ir.Value:
    real, imaginary = b.inputs
    if dims(real) is None or dims(real) != dims(imaginary):
        real, imaginary = (b.op("Expand", x, b.op("Shape", y)) for x, y in ((real, imaginary), (imaginary, real)))
    return from_parts(b, real, imaginary)


@rule("Real Imag", "Gather of that part")
def part(b: Lowering) -> ir.Value:
    return b.op("Gather", pairs_of(b, b.inputs[0]), int(b.source.op_type == "Imag"), axis=-1)


@rule("ComplexAbs", "Sqrt of the parts' squares")
def magnitude(b: Lowering) -> ir.Value:
    return _magnitude(b, b.inputs[0])


@rule("Angle", "Atan of the parts' ratio, put in its quadrant")
def angle(b: Lowering) -> ir.Value:
    z = parts_of(b, b.inputs[0])
    return angle_of(b, z.imaginary, z.real)


@rule("Conj", "Neg of the imaginary part")
def conjugate(b: Lowering) -> ir.Value:
    return from_parts(b, *_conjugate(b, parts_of(b, b.inputs[0])))


@rule("ConjugateTranspose", "Transpose, and Neg of the imaginary part")
def conjugate_transpose(b: Lowering) -> ir.Value:
    x, perm = b.inputs
    if element_type(x) not in COMPLEX:
        return _on_reals(b, b.inputs, "Transpose")[0]
    real, imaginary = (_on_reals(b, [each, perm], "Transpose")[0] for each in _conjugate(b, parts_of(b, x)))
    return from_parts(b, real, imaginary)


@overload(f"{PASS_THROUGH} IdentityN StopGradient", COMPLEX)
def identity(b: Lowering) -> list[ir.Value]:
    return [
        from_pairs(b, b.op("Identity", pairs_of(b, x)), index) if element_type(x) in COMPLEX else x
        for index, x in enumerate(b.inputs[: len(b.source.outputs)])
    ]


@overload(_LINEAR, COMPLEX)
def part_by_part(b: Lowering) -> list[ir.Value]:
    results = enumerate(zip(*(_on_reals(b, side) for side in _sides(b)), strict=True))
    return [from_parts(b, real, imaginary, index) for index, (real, imaginary) in results]


@overload("Rank Shape ShapeN Size", COMPLEX)
def measure(b: Lowering) -> list[ir.Value]:
    return _on_reals(b, _sides(b)[0])


@overload("Cast", COMPLEX)
def cast(b: Lowering) -> ir.Value:
    (x,), target = b.inputs, dtype_named(b.attr("DstT"))
    if b.attr("Truncate", 0) or target == ir.DataType.BOOL:
        raise Refused("ONNX has no such cast of complex numbers")
    if target not in COMPLEX:
        return b.op("Cast", parts_of(b, x).real, to=target)
    if element_type(x) in COMPLEX:
        return from_pairs(b, b.op("Cast", pairs_of(b, x), to=_PART_TYPES[target]))
    real = b.cast(x, _PART_TYPES[target])
    return from_pairs(b, b.op("Pad", b.op("Unsqueeze", real, axes=[-1]), [0, 1], axes=[-1]))


@overload("Mul Square", COMPLEX)
def multiply(b: Lowering) -> ir.Value:
    return from_parts(b, *_product(b, parts_of(b, b.inputs[0]), parts_of(b, b.inputs[-1])))


@overload("Div RealDiv", COMPLEX)
def divide(b: Lowering) -> ir.Value:
    return from_parts(b, *_product(b, parts_of(b, b.inputs[0]), _reciprocal(b, b.inputs[1])))


@overload("DivNoNan", COMPLEX)
def divide_or_zero(b: Lowering) -> ir.Value:
    x, y = b.inputs
    quotient = _product(b, parts_of(b, x), _reciprocal(b, y))
    zero = b.like(quotient.real, 0)
    is_zero = b.op("Equal", _magnitude(b, y), zero)
    real, imaginary = (b.op("Where", is_zero, zero, each) for each in quotient)
    return from_parts(b, real, imaginary)


@overload("Inv Reciprocal", COMPLEX)
def reciprocal(b: Lowering) -> ir.Value:
    return from_parts(b, *_reciprocal(b, b.inputs[0]))


@overload("BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum MatMul", COMPLEX)
def matrix_product(b: Lowering) -> ir.Value | list[ir.Value]:
    if len(b.inputs) == 1:
        return part_by_part(b)
    x, y = (parts_of(b, each) for each in b.inputs)
    x, y = (_conjugate(b, z) if b.attr(flag, 0) else z for z, flag in ((x, "adj_x"), (y, "adj_y")))
    return from_parts(b, *_product(b, x, y, lambda p, q: _on_reals(b, [p, q])[0]))


@overload("Exp", COMPLEX)
def exponential(b: Lowering) -> ir.Value:
    z = parts_of(b, b.inputs[0])
    return _from_polar(b, b.op("Exp", z.real), z.imaginary)


@overload("Log", COMPLEX)
def logarithm(b: Lowering) -> ir.Value:
    return from_parts(b, b.op("Log", magnitude(b)), angle(b))


@overload("Sqrt", COMPLEX)
def square_root(b: Lowering) -> ir.Value:
    turn = angle(b)
    return _from_polar(b, b.op("Sqrt", magnitude(b)), b.op("Mul", turn, b.like(turn, 0.5)))


def _from_polar(b: Lowering, size: ir.Value, turn: ir.Value) -> ir.Value:
    return from_parts(b, b.op("Mul", size, b.op("Cos", turn)), b.op("Mul", size, b.op("Sin", turn)))


@overload("Equal NotEqual", COMPLEX)
def compare(b: Lowering) -> ir.Value:
    return b.op("And" if b.source.op_type == "Equal" else "Or", *(_on_reals(b, side)[0] for side in _sides(b)))


@overload("OnesLike", COMPLEX)
def ones_like(b: Lowering) -> ir.Value:
    pairs = pairs_of(b, b.inputs[0])
    return from_pairs(b, b.op("Expand", b.like(pairs, [1, 0]), b.op("Shape", pairs)))
