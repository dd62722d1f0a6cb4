"""A padded average for a runtime whose way of counting the padding cannot be relied on."""

import functools

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, input_of
from inspector.passes.legalise.sliding import is_padded, slides
from inspector.passes.legalise.spelling import sizes, spelling


def is_uneven_average(constants: Constants, node: ir.Node) -> bool:
    axes = slides(node)
    return is_padded(axes) or any(each.dilation > 1 for each in axes)


@spelling("AveragePool", "A depthwise Conv sums each window, and a constant divides by its count.", is_uneven_average)
def average_as_conv(b: Builder, node: ir.Node) -> ir.Value:
    x, axes = input_of(node), slides(node)
    counts = [each.counted_cells(bool(attribute(node, "count_include_pad", 0))) for each in axes]
    shares, channels = 1 / functools.reduce(np.multiply.outer, counts), sizes(x)[1]
    is_uniform = shares.min() == shares.max()
    sums = b.op(
        "Conv",
        x,
        b.like(x, np.full([channels, 1, *(each.kernel for each in axes)], shares.max() if is_uniform else 1)),
        group=channels,
        strides=[each.stride for each in axes],
        dilations=[each.dilation for each in axes],
        pads=[each.before for each in axes] + [max(each.overhang, 0) for each in axes],
    )
    return sums if is_uniform else b.op("Mul", sums, b.like(x, shares))
