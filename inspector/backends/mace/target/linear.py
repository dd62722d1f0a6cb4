"""Convolutions, pooling and matrix products."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, TO_NHWC, DataFormat, Pooling
from inspector.backends.mace.target.builder import Frame, NetBuilder, framed, order_in, shape_of
from inspector.backends.mace.target.net import Shape, Tensor, View, Weight
from inspector.backends.mace.target.registry import LEGALISE, rule
from inspector.backends.mace.target.unary import fused_activation
from inspector.backends.mace.target.windows import (
    dilates_and_strides,
    has_unequal_strides,
    padding_values,
    pads_pointwise,
    spread,
)
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of, optional_input
from inspector.graph.permutations import inverse, permute
from inspector.passes.legalise.explicit_padding import counts_padding
from inspector.passes.legalise.sliding import Slide, slides

_FRAMES: dict[int, Frame] = {3: (0, None, 2, 1), 4: TO_NHWC}
_UNEVEN = f"MACE cannot pad this unevenly; {LEGALISE}"


def _frame(node: ir.Node) -> Frame:
    frame = _FRAMES.get(len(shape_of(input_of(node))))
    if frame is None:
        raise Refused("MACE's windows slide along one or two axes only")
    return frame


def _window(node: ir.Node) -> list[Slide]:
    """A 1-D window runs along an image of height 1. Its stride serves both axes, as the GPU wants."""
    axes = slides(node)
    return [Slide(1, 1, stride=axes[0].stride), *axes] if None in _frame(node) else axes


def _strides(window: list[Slide]) -> list[int]:
    return [each.stride for each in window]


def _slide(b: NetBuilder, node: ir.Node, op: str, weights: list[Weight | None], **arguments: object) -> View:
    frame = _frame(node)
    x, shape = b.image(input_of(node), frame), framed(shape_of(node.outputs[0]), frame)
    return View(b.op(op, [x, *weights], shape, **arguments, **fused_activation(node)), order_in(frame))


def _kernel(b: NetBuilder, node: ir.Node) -> np.ndarray:
    kernel = b.constant(node.inputs[1], "filter")
    return kernel[:, :, None] if kernel.ndim == 3 else kernel


def _bias(b: NetBuilder, node: ir.Node) -> Weight | None:
    bias = optional_input(node, 2)
    return None if bias is None else b.weight(b.constant(bias, "bias"), "bias")


@rule("Conv")
def convolution(b: NetBuilder, node: ir.Node) -> View:
    kernel, window, group = _kernel(b, node), _window(node), attribute(node, "group", 1)
    if group > 1:
        if kernel.shape[1] > 1 or (b.net.is_gpu and len(kernel) > group):
            raise Refused(f"MACE has no grouped convolution, and its GPU has no depthwise multiplier; {LEGALISE}")
        kernel = kernel.reshape(group, -1, *kernel.shape[2:]).swapaxes(0, 1)
    if dilates_and_strides(window):
        raise Refused(f"MACE cannot both dilate and stride; {LEGALISE}")
    if b.net.is_gpu and (has_unequal_strides(window) or pads_pointwise(window)):
        raise Refused(f"MACE's GPU needs equal strides, and cannot pad for a 1×1 filter; {LEGALISE}")
    if (totals := padding_values(window)) is None:
        raise Refused(_UNEVEN)
    return _slide(
        b,
        node,
        "DepthwiseConv2d" if group > 1 else "Conv2D",
        [b.weight(kernel, "filter"), _bias(b, node)],
        strides=_strides(window),
        dilations=[each.dilation if each.kernel > 1 else 1 for each in window],
        padding_values=totals,
        wino_block_size=node.meta.get("wino_block_size"),
    )


@rule("ConvTranspose")
def deconvolution(b: NetBuilder, node: ir.Node) -> View:
    kernel, window, group = _kernel(b, node), _window(node), attribute(node, "group", 1)
    if group > 1 and kernel.shape[:2] != (group, 1):
        raise Refused(f"MACE has no grouped transposed convolution; {LEGALISE}")
    # MACE crops both ends alike, or the far one by one more. Zeros around the filter make up the difference.
    crops = [(each.before, each.overhang) for each in window]
    zeros = [(max(after - before - 1, 0), max(before - after, 0)) for before, after in crops]
    totals = [sum(crop) + sum(added) for crop, added in zip(crops, zeros, strict=True)]
    kernel = np.pad(spread(kernel, window), [(0, 0), (0, 0), *zeros]).swapaxes(0, 1)
    op, weights = "DepthwiseDeconv2d" if group > 1 else "Deconv2D", [b.weight(kernel, "filter"), _bias(b, node)]
    return _slide(
        b, node, op, weights, strides=_strides(window), padding_values=totals, group=group if group > 1 else None
    )


@rule("MaxPool AveragePool GlobalMaxPool GlobalAveragePool")
def pooling(b: NetBuilder, node: ir.Node) -> View:
    window, kind = _window(node), Pooling.MAX if node.op_type.endswith("MaxPool") else Pooling.AVG
    if any(each.extent > each.kernel for each in window):
        raise Refused("MACE's dilated pooling is not established")
    if counts_padding(b.constants, node):
        raise Refused(f"MACE's average never counts padding; {LEGALISE}")
    for rounds_up in (False, True):
        if (totals := padding_values(window, rounds_up)) is not None:
            sliding = {
                "kernels": [each.kernel for each in window],
                "strides": _strides(window),
                "padding_values": totals,
            }
            return _slide(b, node, "Pooling", [], pooling_type=kind, round_mode=int(rounds_up), **sliding)
    raise Refused(_UNEVEN)


@rule("Gemm")
def fully_connected(b: NetBuilder, node: ir.Node) -> View:
    x, (rows, outward) = input_of(node), shape_of(node.outputs[0])
    matrix, alpha, bias = b.constant(node.inputs[1], "second matrix"), attribute(node, "alpha", 1.0), None
    matrix = matrix if attribute(node, "transB") else matrix.T
    if (added := optional_input(node, 2)) is not None:
        array = np.atleast_2d(b.constant(added, "bias"))
        if len(array) > 1:
            raise Refused("its bias differs from row to row")
        bias = b.weight(np.broadcast_to(array[0], outward) * attribute(node, "beta", 1.0), "bias")
    view = b.transposed(b.view(x), shape_of(x), (1, 0) if attribute(node, "transA") else (0, 1))
    if len(view.perm) != 4 or view.perm[0] != 0 or view.tensor.shape[0] != rows:
        view = View.of(b.arranged(view, (rows, 1, 1, matrix.shape[1])))
    # The weights take the order in which the image was flattened, so the image itself need not move.
    cells = matrix.reshape(outward, *permute(view.tensor.shape, view.perm)[1:]).transpose(inverse(view.perm))
    weights = b.weight((cells if alpha == 1 else cells * alpha).transpose(TO_NCHW), "weights")
    return View.of(
        b.op("FullyConnected", [view.tensor, weights, bias], (rows, 1, 1, outward), **fused_activation(node))
    )


@rule("MatMul")
def mat_mul(b: NetBuilder, node: ir.Node) -> View:
    left, right = shape_of(input_of(node)), shape_of(input_of(node, 1))
    left, right = (1, *left) if len(left) == 1 else left, (*right, 1) if len(right) == 1 else right
    batches = [math.prod(shape[:-2]) for shape in (left, right)]
    if min(batches) > 1 and left[:-2] != right[:-2]:
        raise Refused("MACE needs equal batch sizes, or a matrix on one side")
    operands = [_matrices(b, input_of(node, i), batches[i], shape[-2:]) for i, shape in enumerate((left, right))]
    shape = _stacked(max(batches), (left[-2], right[-1]))
    return View.of(b.op("MatMul", operands, shape, data_format=DataFormat.NONE))


def _stacked(count: int, matrix: Shape) -> Shape:
    return (count, *matrix) if count > 1 else matrix


def _matrices(b: NetBuilder, value: ir.Value, count: int, matrix: Shape) -> Tensor | Weight:
    if b.constants.is_constant(value):
        return b.weight(b.constant(value, "matrix").reshape(_stacked(count, matrix)), "weights")
    return b.plain(value, _stacked(count, matrix))
