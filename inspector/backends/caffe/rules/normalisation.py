"""Batch norm, the Scale and Bias that follow it, and the norms over neighbouring values."""

import numpy as np
import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import axis_of, blobs, channels_of, choice, image_of, lined_up, rule
from inspector.errors import Refused
from inspector.graph.nodes import Dim, dims
from inspector.lowering.context import Lowering


@rule("BatchNorm", "BatchNormalization, with the stored sums divided by their factor")
def batch_norm(b: Lowering) -> ir.Value:
    x, epsilon = b.inputs[0], b.attr("eps", 1e-5)
    mean, variance, factor = (np.asarray(b.constants.get(each)) for each in blobs(b, *[[channels_of(x)]] * 2, [1]))
    if not b.attr("use_global_stats", True):
        axes = [axis for axis in range(b.rank(x)) if axis != 1]
        centred = b.op("Sub", x, b.op("ReduceMean", x, axes=axes))
        spread = b.op("ReduceMean", b.op("Mul", centred, centred), axes=axes)
        return b.op("Div", centred, b.op("Sqrt", b.op("Add", spread, b.like(x, epsilon))))
    share = 1 / factor[0] if factor[0] else np.float32(0)
    statistics = np.ones_like(mean), np.zeros_like(mean), mean * share, variance * share
    return b.op("BatchNormalization", x, *statistics, epsilon=epsilon)


@rule("Scale", "Mul, and Add for its bias")
def scale(b: Lowering) -> ir.Value:
    axis, (gain, *bias) = _operands(b, 1 + b.attr("bias_term", False))
    product = b.op("Mul", b.inputs[0], lined_up(b, gain, axis))
    return b.op("Add", product, lined_up(b, bias[0], axis)) if bias else product


@rule("Bias", "Add")
def bias(b: Lowering) -> ir.Value:
    axis, (offset,) = _operands(b, 1)
    return b.op("Add", b.inputs[0], lined_up(b, offset, axis))


def _operands(b: Lowering, count: int) -> tuple[int, list[ir.Value]]:
    """A second bottom takes the place of the first blob."""
    x, *given = b.inputs
    span = b.rank(given[0]) if given else b.attr("num_axes", 1)
    axis = axis_of(b) if span else 0
    shape: list[Dim | None] = list(b.shape(given[0]) if given else b.shape(x)[axis:] if span < 0 else ())
    if span > 0 and not given:
        shape = [None] * span if dims(x) is None else list(b.shape(x)[axis : axis + span])
    return axis, given + blobs(b, *[shape] * (count - len(given)))


@rule("LRN", "LRN; within a channel, an average of squares")
def local_response_norm(b: Lowering) -> ir.Value:
    x, size, alpha, beta = image_of(b), b.attr("local_size", 5), b.attr("alpha", 1.0), b.attr("beta", 0.75)
    if size % 2 == 0:
        raise Refused("its local_size is even")
    if choice(b, "norm_region", "ACROSS_CHANNELS", "WITHIN_CHANNEL") == "ACROSS_CHANNELS":
        return b.op("LRN", x, size=size, alpha=alpha, beta=beta, bias=b.attr("k", 1.0))
    mean = b.op("AveragePool", b.op("Mul", x, x), kernel_shape=[size] * 2, pads=[size // 2] * 4, count_include_pad=1)
    base = b.op("Add", b.op("Mul", mean, b.like(x, alpha)), b.like(x, 1))  # Caffe ignores k here
    return b.op("Mul", x, b.op("Pow", base, b.like(x, -beta)))


@rule("Normalize", "a division by the L2 norm, and Mul")
def normalize(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    (gain,) = blobs(b, [] if b.attr("channel_shared", True) else [channels_of(x)])
    axes = range(1, b.rank(x)) if b.attr("across_spatial", True) else [1]
    squares = b.op("Add", b.op("ReduceSum", b.op("Mul", x, x), axes=axes), b.like(x, b.attr("eps", 1e-10)))
    return b.op("Mul", b.op("Div", x, b.op("Sqrt", squares)), lined_up(b, gain, 1))
