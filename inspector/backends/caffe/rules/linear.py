"""Convolutions and inner products."""

import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import axis_of, blobs, channels_of, image_of, is_set, listed, rule
from inspector.errors import Refused
from inspector.graph.nodes import dims, rank, static_size
from inspector.lowering.context import Lowering


def per_axis(b: Lowering, name: str, default: int | None, count: int = 2) -> list[int]:
    """A window's setting, from `NAME_h` and `NAME_w` or from a list."""
    stem = name.removesuffix("_size")
    if is_set(b, f"{stem}_h") or is_set(b, f"{stem}_w"):
        values = [b.attr(f"{stem}_{axis}", 0 if default == 0 else None) for axis in "hw"]
    else:
        values = listed(b, name) or [b.attr(name, default)]
    if len(values) not in (1, count) or (default != 0 and 0 in values):
        raise Refused(f"its {name} {values} does not suit {count} axes")
    return values * (count // len(values))


@rule("Convolution ConvolutionDepthwise DepthwiseConvolution", "Conv")
@rule("Deconvolution", "ConvTranspose")
def convolution(b: Lowering) -> ir.Value:
    if axis_of(b) != 1:
        raise Refused("its channels are not on axis 1")
    if rank(b.inputs[0]) is None:
        image_of(b, 0, 2 + max(2, len(listed(b, "kernel_size"))))
    count, inputs, outputs = b.rank(b.inputs[0]) - 2, channels_of(b.inputs[0]), b.attr("num_output")
    groups = inputs if "Depthwise" in b.source.op_type else b.attr("group", 1)
    if not groups or count < 1 or outputs % groups or (inputs or 0) % groups:
        raise Refused("its input and output channels cannot be split into its groups")
    kernel, is_transposed = per_axis(b, "kernel_size", None, count), b.source.op_type == "Deconvolution"
    channels = [inputs, outputs // groups] if is_transposed else [outputs, inputs and inputs // groups]
    weights = blobs(b, [*channels, *kernel], *([[outputs]] if b.attr("bias_term", True) else []))
    if len(b.inputs) > 1:
        raise Refused("it convolves several bottoms")
    return b.op(
        "ConvTranspose" if is_transposed else "Conv",
        b.inputs[0],
        *weights,
        kernel_shape=kernel,
        strides=per_axis(b, "stride", 1, count),
        pads=per_axis(b, "pad", 0, count) * 2,
        dilations=per_axis(b, "dilation", 1, count),
        group=groups,
    )


@rule("InnerProduct", "Flatten and Gemm; MatMul if it starts at another axis than 1")
def inner_product(b: Lowering) -> ir.Value:
    x, axis, outputs, is_transposed = b.inputs[0], axis_of(b), b.attr("num_output"), b.attr("transpose", False)
    shape = dims(x)
    matrix = [outputs, None if shape is None else static_size(shape[axis:])]
    weights, *bias = blobs(
        b, matrix[:: -1 if is_transposed else 1], *([[outputs]] if b.attr("bias_term", True) else [])
    )
    if axis == 1:
        flat = x if rank(x) == 2 else b.op("Flatten", x, axis=1)
        return b.op("Gemm", flat, weights, *bias, transB=int(not is_transposed))
    flat = x if rank(x) == axis + 1 else b.op("Reshape", x, [0] * axis + [-1])
    product = b.op("MatMul", flat, weights if is_transposed else b.reordered(weights, (1, 0)))
    return b.op("Add", product, *bias) if bias else product
