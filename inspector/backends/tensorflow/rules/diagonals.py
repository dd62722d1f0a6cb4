"""Reading and writing the diagonals of matrices."""

from typing import NamedTuple

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.elementwise import choose
from inspector.graph.builder import Operand
from inspector.lowering.context import Lowering, Size


class _Band(NamedTuple):
    """The diagonals from `low` to `high` of a matrix. They are stored as rows of one length, the highest first."""

    low: int
    high: int
    rows: ir.Value
    columns: ir.Value

    def length(self, b: Lowering, diagonal: Operand) -> ir.Value:
        down, across = b.op("Min", diagonal, 0), b.op("Max", diagonal, 0)
        return b.op("Min", b.op("Add", self.rows, down), b.op("Sub", self.columns, across))

    def longest(self, b: Lowering) -> ir.Value:
        return self.length(b, min(max(0, self.low), self.high))

    def indent(self, b: Lowering, diagonal: ir.Value) -> ir.Value:
        """Where a diagonal starts in its row."""
        align = b.attr("align", "RIGHT_LEFT") if b.source.op_type.endswith("V3") else "LEFT_LEFT"
        above, below = (int(side == "RIGHT") for side in align.split("_"))
        slack = b.op("Sub", self.longest(b), self.length(b, diagonal))
        return b.op("Mul", slack, b.op("Where", b.op("Greater", diagonal, 0), above, below))


def _limits(b: Lowering, index: int) -> tuple[int, int]:
    given = b.ints(index, "choice of diagonals") if len(b.inputs) > index else [0]
    return given[0], given[-1]


def _band_of(b: Lowering, x: ir.Value, index: int) -> _Band:
    return _Band(*_limits(b, index), b.vector([b.size(x, -2)]), b.vector([b.size(x, -1)]))


def _picked(b: Lowering, x: ir.Value, axes: int, places: ir.Value, is_inside: ir.Value, other: Operand) -> ir.Value:
    """From the last `axes` axes of `x`, taken as one."""
    if axes == 2:
        size = b.op("Mul", b.vector([b.size(x, -2)]), b.size(x, -1))
        x = b.op("Reshape", x, b.vector([*(b.size(x, axis) for axis in range(b.rank(x) - 2)), size]), allowzero=1)
    return choose(b, is_inside, b.op("Gather", x, b.op("Where", is_inside, places, 0), axis=-1), other)


def _written(b: Lowering, band: _Band, diagonals: ir.Value, other: Operand) -> ir.Value:
    row, column = b.op("Unsqueeze", b.count_to(band.rows), axes=[1]), b.count_to(band.columns)
    diagonal = b.op("Sub", column, row)
    start = b.op("Add", b.op("Mul", b.op("Sub", band.high, diagonal), band.longest(b)), band.indent(b, diagonal))
    is_inside = b.op("And", b.op("GreaterOrEqual", diagonal, band.low), b.op("LessOrEqual", diagonal, band.high))
    places = b.op("Add", start, b.op("Min", row, column))
    return _picked(b, diagonals, 1 + (band.low != band.high), places, is_inside, other)


@rule("MatrixDiag MatrixDiagV2 MatrixDiagV3", "Gather, Where")
def from_diagonals(b: Lowering) -> ir.Value:
    diagonals, (low, high) = b.inputs[0], _limits(b, 1)
    length = b.vector([b.size(diagonals, -1)])
    least = [b.op("Sub", length, min(high, 0)), b.op("Add", length, max(low, 0))]
    given = [b.as_vector(each) for each in b.inputs[2:4]] or [b.vector([-1])] * 2
    # A size of -1 is the least that fits, and if both are, the matrix is square.
    side = b.op("Where", b.op("Less", b.op("Max", *given), 0), b.op("Max", *least), 0)
    rows, columns = (b.op("Max", size, fitting, side) for size, fitting in zip(given, least, strict=True))
    padding = b.inputs[4] if len(b.inputs) > 4 else b.like(diagonals, 0)
    return _written(b, _Band(low, high, rows, columns), diagonals, padding)


@rule("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", "Gather, Where")
def set_diagonals(b: Lowering) -> ir.Value:
    x, diagonals = b.inputs[:2]
    return _written(b, _band_of(b, x, 2), diagonals, x)


@rule("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", "Gather, Where")
def read_diagonals(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    band = _band_of(b, x, 1)
    diagonal = b.vector(range(band.high, band.low - 1, -1))
    diagonal = diagonal if band.low == band.high else b.op("Unsqueeze", diagonal, axes=[1])
    step = b.op("Sub", b.count_to(band.longest(b)), band.indent(b, diagonal))
    row, column = b.op("Sub", step, b.op("Min", diagonal, 0)), b.op("Add", step, b.op("Max", diagonal, 0))
    is_inside = b.op("And", b.op("GreaterOrEqual", step, 0), b.op("Less", step, band.length(b, diagonal)))
    padding = b.inputs[2] if len(b.inputs) > 2 else b.like(x, 0)
    return _picked(b, x, 2, b.op("Add", b.op("Mul", row, band.columns), column), is_inside, padding)


@rule("Diag", "Range, Equal, Where")
def tensor_from_diagonal(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    flat, shape = b.op("Reshape", x, [-1]), b.op("Shape", x)
    places = b.count_to(b.size(flat, 0))
    matrix = b.op("Where", b.op("Equal", b.op("Unsqueeze", places, axes=[1]), places), flat, b.like(x, 0))
    return b.op("Reshape", matrix, b.op("Concat", shape, shape, axis=0), allowzero=1)


@rule("DiagPart", "Range, Gather")
def diagonal_of_tensor(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    sizes: list[Size] = [b.size(x, axis) for axis in range(b.rank(x) // 2)]
    count = b.op("ReduceProd", b.vector(sizes))
    places = b.op("Reshape", b.op("Mul", b.count_to(count), b.op("Add", count, 1)), b.vector(sizes), allowzero=1)
    return b.op("Gather", b.op("Reshape", x, [-1]), places)
