"""Batch, layer, instance, group and local normalisation."""

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import is_channels_last, operand, optional, per_channel
from inspector.errors import Refused
from inspector.graph.nodes import static_size
from inspector.lowering.context import Lowering


def _epsilon(b: Lowering) -> float:
    return b.attr("epsilon", 1e-5)


def _scaled_and_shifted(b: Lowering, y: ir.Value) -> ir.Value:
    for op, name in (("Mul", "Scale"), ("Add", "Bias")):
        if (value := optional(b, name)) is not None:
            y = b.op(op, y, per_channel(b, value, b.inputs[0]))
    return y


def _scale_and_bias(b: Lowering, count: int | str | None) -> list[ir.Value | np.ndarray]:
    """Either may be left out."""
    found: list[ir.Value | np.ndarray] = []
    for name, neutral in (("Scale", 1), ("Bias", 0)):
        if (value := optional(b, name)) is not None:
            found.append(value)
        elif isinstance(count, int):
            found.append(b.like(b.inputs[0], np.full(count, neutral)))
        else:
            raise Refused(f"it has no {name}, and its number of channels is dynamic")
    return found


@rule("batch_norm sync_batch_norm", "BatchNormalization")
def batch_norm(b: Lowering) -> ir.Value:
    is_test = b.attr("is_test", 0) and not b.attr("trainable_statistics", 0)
    if not is_test and not b.attr("use_global_stats", 0):
        raise Refused("it is in training mode")
    rank, mean = b.rank(b.inputs[0]), operand(b, "Mean")
    last = is_channels_last(b) and rank > 2
    x, affine = b.to_channels_first(b.inputs[0], rank, last), _scale_and_bias(b, b.shape(mean)[0])
    y = b.op("BatchNormalization", x, *affine, mean, operand(b, "Variance"), epsilon=_epsilon(b))
    return b.to_channels_last(y, rank, last)


@rule("affine_channel", "Mul and Add")
def affine_channel(b: Lowering) -> ir.Value:
    return _scaled_and_shifted(b, b.inputs[0])


@rule("layer_norm", "LayerNormalization")
def layer_norm(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    axis = b.attr("begin_norm_axis", 1) % b.rank(x)
    covered = b.shape(x)[axis:]
    affine = _scale_and_bias(b, static_size(covered))
    if len(covered) > 1:  # Paddle keeps them flat
        affine = [b.op("Reshape", each, b.op("Shape", x, start=axis)) for each in affine]
    return b.op("LayerNormalization", x, *affine, axis=axis, epsilon=_epsilon(b))


@rule("instance_norm", "InstanceNormalization")
def instance_norm(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    return b.op("InstanceNormalization", x, *_scale_and_bias(b, b.shape(x)[1]), epsilon=_epsilon(b))


@rule("group_norm", "InstanceNormalization over the groups, Mul and Add")
def group_norm(b: Lowering) -> ir.Value:
    rank, last, groups = b.rank(b.inputs[0]), is_channels_last(b), b.attr("groups")
    x = b.to_channels_first(b.inputs[0], rank, last)
    neutral = b.like(x, np.ones(groups)), b.like(x, np.zeros(groups))
    y = b.op("InstanceNormalization", b.op("Reshape", x, [0, groups, -1]), *neutral, epsilon=_epsilon(b))
    return _scaled_and_shifted(b, b.to_channels_last(b.op("Reshape", y, b.op("Shape", x)), rank, last))


@rule("lrn", "LRN, whose alpha is Paddle's times the window's size")
def local_response_norm(b: Lowering) -> ir.Value:
    size, last = b.attr("n", 5), is_channels_last(b)
    if size % 2 == 0:
        raise Refused("its window has an even size")
    settings = {"alpha": b.attr("alpha", 1e-4) * size, "beta": b.attr("beta", 0.75), "bias": b.attr("k", 2.0)}
    return b.to_channels_last(b.op("LRN", b.to_channels_first(b.inputs[0], 4, last), size=size, **settings), 4, last)


@rule("norm", "a division by the L2 norm")
def l2_normalise(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    squares = b.op("ReduceSumSquare", x, axes=[b.attr("axis")])
    return b.op("Div", x, b.op("Sqrt", b.op("Add", squares, b.like(x, b.attr("epsilon", 1e-10)))))
