"""Cutting images and volumes into patches."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.windows import spatial
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window


@rule("ExtractImagePatches ExtractVolumePatches", "Pad, a Gather along each axis, Transpose, Reshape")
def extract_patches(b: Lowering) -> ir.Value:
    x, kernel = b.inputs[0], spatial(b, b.attr("ksizes"), "patch")
    rates = spatial(b, b.attr("rates", [1] * (len(kernel) + 2)), "rate")
    window, depth = Window(kernel, spatial(b, b.attr("strides"), "stride"), rates), b.vector([b.size(x, -1)])
    counts: list[ir.Value] = []
    # From the last axis, since each Gather makes two of one: the patch, and the place in it.
    for index in reversed(range(len(kernel))):
        axis, stride, reach = index + 1, window.strides[index], window.reach[index]
        size = b.vector([b.size(x, axis)])
        room = size if b.attr("padding") == "SAME" else b.op("Max", b.op("Sub", size, reach - 1), 0)
        count = b.op("Div", b.op("Add", room, stride - 1), stride)
        if b.attr("padding") == "SAME":
            missing = b.op("Max", b.op("Sub", b.op("Add", b.op("Mul", count, stride), reach - stride), size), 0)
            before = b.op("Div", missing, 2)
            x = b.op("Pad", x, b.vector([before, b.op("Sub", missing, before)]), axes=[axis])
        starts = b.op("Unsqueeze", b.op("Mul", b.count_to(count), stride), axes=[1])
        x = b.op("Gather", x, b.op("Add", starts, range(0, reach, rates[index])), axis=axis)
        counts, depth = [count, *counts], b.op("Mul", depth, kernel[index])
    last = 2 * len(kernel) + 1
    x = b.transpose(x, (0, *range(1, last, 2), *range(2, last, 2), last))
    return b.op("Reshape", x, b.vector([b.size(x, 0), *counts, depth]), allowzero=1)
