"""Convolutions, products and attention."""

from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.pytorch.kinds import per_rank
from inspector.backends.pytorch.rules.arithmetic import scaled
from inspector.backends.pytorch.rules.dialect import in_a_batch, per_axis, rule, typed
from inspector.errors import Refused
from inspector.graph.fused import add_op
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window, halved

Setting = int | Sequence[int]


@rule(f"convolution {per_rank('conv{}d', 'conv_transpose{}d')}", "Conv or ConvTranspose")
def convolution(
    b: Lowering,
    x: ir.Value,
    weight: ir.Value,
    bias: ir.Value | None = None,
    stride: Setting = 1,
    padding: Setting | str = 0,
    dilation: Setting = 1,
    transposed: bool = False,
    output_padding: Setting = 0,
    groups: int = 1,
) -> ir.Value:
    count = len(kernel := b.static_shape(weight, "kernel")[2:])
    window = Window(kernel, per_axis(stride, count), per_axis(dilation, count))
    if isinstance(padding, str):
        pads = halved([reach - 1 if padding == "same" else 0 for reach in window.reach])
    else:
        pads = per_axis(padding, count) * 2
    settings = window.attributes() | {"pads": pads if any(pads) else None, "group": groups if groups > 1 else None}
    op = "ConvTranspose" if transposed or "transpose" in b.source.op_type else "Conv"
    if op == "ConvTranspose" and any(extra := per_axis(output_padding, count)):
        settings["output_padding"] = extra
    return in_a_batch(b, x, count + 2, lambda batch: b.op(op, batch, weight, bias, **settings))


@rule("linear", "Gemm; MatMul and Add for more than two axes")
def linear(b: Lowering, x: ir.Value, weight: ir.Value, bias: ir.Value | None = None) -> ir.Value:
    if b.rank(x) == b.rank(weight) == 2:
        return b.op("Gemm", x, weight, bias, transB=1)
    product = b.op("MatMul", x, b.reordered(weight, (1, 0)) if b.rank(weight) == 2 else weight)
    return product if bias is None else b.op("Add", product, bias)


@rule("matmul mm bmm mv dot", "MatMul")
def product(
    b: Lowering,
    x: ir.Value,
    other: ir.Value | None = None,
    mat2: ir.Value | None = None,
    vec: ir.Value | None = None,
    tensor: ir.Value | None = None,
) -> ir.Value:
    return b.op("MatMul", x, other or mat2 or vec or tensor)


@rule("addmm", "Gemm")
def add_product(
    b: Lowering, x: ir.Value, mat1: ir.Value, mat2: ir.Value, beta: float = 1, alpha: float = 1
) -> ir.Value:
    factors = {name: float(each) for name, each in (("alpha", alpha), ("beta", beta)) if each != 1}
    return b.node("Gemm", mat1, mat2, x if beta else None, **factors).outputs[0]  # type: ignore[arg-type]


@rule("baddbmm", "MatMul, Add")
def add_products(
    b: Lowering, x: ir.Value, batch1: ir.Value, batch2: ir.Value, beta: float = 1, alpha: float = 1
) -> ir.Value:
    result = scaled(b, b.op("MatMul", batch1, batch2), alpha)
    return b.op("Add", result, scaled(b, x, beta)) if beta else result


@rule("outer", "Unsqueeze, Mul")
def outer(b: Lowering, x: ir.Value, vec2: ir.Value) -> ir.Value:
    return b.op("Mul", b.op("Unsqueeze", typed(b, x), axes=[1]), typed(b, vec2))


@rule("einsum", "Einsum")
def einsum(b: Lowering, equation: str, tensors: list[ir.Value], path: Sequence[int] = ()) -> ir.Value:
    return b.op("Einsum", *tensors, equation=equation.replace(" ", ""))


@rule("scaled_dot_product_attention", "Attention")
def attention(
    b: Lowering,
    query: ir.Value,
    key: ir.Value,
    value: ir.Value,
    attn_mask: ir.Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> ir.Value:
    if dropout_p:
        raise Refused("it drops weights at random. Call model.eval(), and export it again")
    if (lacking := 4 - b.rank(query)) < 0 or not b.rank(query) == b.rank(key) == b.rank(value):
        raise Refused("its inputs have more than four axes, or differ in their number")
    if scale is None and not isinstance(size := b.size(query, -1), int):
        query, scale = b.op("Div", query, b.op("Sqrt", typed(b, size))), 1
    inputs = [b.op("Unsqueeze", each, axes=range(lacking)) if lacking else each for each in (query, key, value)]
    settings = {"is_causal": int(is_causal) or None, "scale": None if scale is None else float(scale)}
    result = add_op(b, "Attention", *inputs, attn_mask, **settings).outputs[0]
    return b.op("Squeeze", result, axes=range(lacking)) if lacking else result


@rule("cosine_similarity", "ReduceL2, Div, Mul, ReduceSum")
def cosine(b: Lowering, x1: ir.Value, x2: ir.Value, dim: int = 1, eps: float = 1e-8) -> ir.Value:
    units = (b.op("Div", each, b.op("Max", b.op("ReduceL2", each, axes=[dim]), typed(b, eps))) for each in (x1, x2))
    return b.op("ReduceSum", b.op("Mul", *units), axes=[dim], keepdims=0)
