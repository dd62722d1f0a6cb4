"""Batch norm, local response normalisation and softmax."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.windows import is_channels_last
from inspector.graph.nodes import element_type
from inspector.lowering.context import Lowering


@rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "BatchNormalization (plain arithmetic in training mode)")
def batch_norm(b: Lowering) -> list[ir.Value | None]:
    x, gamma, beta, mean, variance = b.inputs
    rank, last, epsilon = len(b.attr("data_format", "NHWC")), is_channels_last(b), b.attr("epsilon", 1e-4)
    x = b.to_channels_first(x, rank, last)
    if b.attr("is_training", 1):
        result, *statistics = _by_own_statistics(b, x, rank, epsilon)
    else:
        result = b.op("BatchNormalization", x, gamma, beta, mean, variance, epsilon=epsilon)
        statistics = [mean, variance]
    wanted = [value if b.wants(index) else None for index, value in enumerate(statistics, 1)]
    return [b.to_channels_last(result, rank, last), *wanted]


def _by_own_statistics(b: Lowering, given: ir.Value, rank: int, epsilon: float) -> list[ir.Value]:
    _, gamma, beta, *running = b.inputs
    x, axes = b.cast(given, element_type(gamma)), [0, *range(2, rank)]
    mean = b.op("ReduceMean", x, axes=axes)
    centred = b.op("Sub", x, mean)
    variance = b.op("ReduceMean", b.op("Mul", centred, centred), axes=axes)
    gamma, beta = (b.op("Unsqueeze", each, axes=list(range(1, rank - 1))) for each in (gamma, beta))
    scale = b.op("Div", gamma, b.op("Sqrt", b.op("Add", variance, b.like(x, epsilon))))
    result = b.cast(b.op("Add", b.op("Mul", centred, scale), beta), element_type(given))
    if not (b.wants(1) or b.wants(2)):
        return [result]
    # The variance that TensorFlow hands out is the unbiased one.
    count = b.cast(b.op("Div", b.op("Size", x), b.op("Size", mean)), element_type(x))
    correction = b.op("Div", count, b.op("Max", b.op("Sub", count, b.like(x, 1)), b.like(x, 1)))
    fresh = [b.op("Reshape", each, [-1]) for each in (mean, b.op("Mul", variance, correction))]
    factor = b.attr("exponential_avg_factor", 1.0)
    if factor != 1:
        fresh = [
            b.op("Add", b.op("Mul", new, b.like(x, factor)), b.op("Mul", old, b.like(x, 1 - factor)))
            for new, old in zip(fresh, running, strict=True)
        ]
    return [result, *fresh]


@rule("LRN", "LRN")
def local_response_normalisation(b: Lowering) -> ir.Value:
    size = 2 * b.attr("depth_radius", 5) + 1
    settings = {"alpha": b.attr("alpha", 1.0) * size, "beta": b.attr("beta", 0.5), "bias": b.attr("bias", 1.0)}
    return b.to_channels_last(b.op("LRN", b.to_channels_first(b.inputs[0], 4), size=size, **settings), 4)


@rule("Softmax LogSoftmax", "the same op, on the last axis")
def softmax(b: Lowering) -> ir.Value:
    return b.op(b.source.op_type, b.inputs[0], axis=-1)
