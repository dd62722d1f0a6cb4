"""Matrix products and masks."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.lowering.context import Lowering


@rule("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", "MatMul")
def matmul(b: Lowering) -> ir.Value:
    is_plain = b.source.op_type == "MatMul"
    operands = []
    for value, flag in zip(b.inputs, ("transpose_a", "transpose_b") if is_plain else ("adj_x", "adj_y"), strict=True):
        if b.attr(flag, 0):
            value = b.matrices_transposed(value, 2 if is_plain else b.rank(value))
        operands.append(value)
    return b.op("MatMul", *operands)


@rule("Einsum", "Einsum")
def einsum(b: Lowering) -> ir.Value:
    return b.op("Einsum", *b.inputs, equation=b.attr("equation"))


@rule("MatrixBandPart", "Where, with a mask built from Range")
def band_part(b: Lowering) -> ir.Value:
    x, lower, upper = b.inputs
    rows, columns = b.op("Unsqueeze", b.count_to(b.size(x, -2)), axes=[1]), b.count_to(b.size(x, -1))

    def within(distance: ir.Value, limit: ir.Value) -> ir.Value:
        limit = b.int64(limit)
        return b.op("Or", b.op("Less", limit, 0), b.op("LessOrEqual", distance, limit))

    band = b.op("And", within(b.op("Sub", rows, columns), lower), within(b.op("Sub", columns, rows), upper))
    return b.op("And", band, x) if x.dtype == ir.DataType.BOOL else b.op("Where", band, x, b.like(x, 0))
