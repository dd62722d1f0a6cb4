"""Norms. A batch norm stays a node of its own, for our pass to fold."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from inspector.backends.pytorch.kinds import BATCH_NORMS
from inspector.backends.pytorch.rules.dialect import Integer, result_type, rule, typed
from inspector.errors import Refused
from inspector.graph.fused import add_op
from inspector.lowering.context import Lowering

Weight = ir.Value | None


def _scale_and_shift(b: Lowering, sizes: Sequence[object], weight: Weight, bias: Weight) -> list[ir.Value]:
    if not (weight and bias) and not all(isinstance(size, int) for size in sizes):
        raise Refused("the number of its channels is unknown")
    neutral = ((weight, 1), (bias, 0))
    return [typed(b, each or np.full(sizes, number)) for each, number in neutral]  # type: ignore[arg-type]


@rule(BATCH_NORMS, "BatchNormalization")
def batch_norm(
    b: Lowering,
    x: ir.Value,
    weight: Weight = None,
    bias: Weight = None,
    running_mean: Weight = None,
    running_var: Weight = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> ir.Value:
    if training or running_mean is None:
        axes = [0, *range(2, b.rank(x))]
        mean = b.op("ReduceMean", x, axes=axes)
        running_var = b.op("ReduceMean", b.op("Pow", b.op("Sub", x, mean), typed(b, 2)), axes=axes, keepdims=0)
        running_mean = b.op("Squeeze", mean, axes=axes)
    affine = _scale_and_shift(b, b.shape(running_mean), weight, bias)
    return b.op("BatchNormalization", x, *affine, running_mean, running_var, epsilon=float(eps))


@rule("instance_norm", "InstanceNormalization")
def instance_norm(
    b: Lowering,
    x: ir.Value,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    weight: Weight = None,
    bias: Weight = None,
    running_mean: Weight = None,
    running_var: Weight = None,
) -> ir.Value:
    if not use_input_stats:
        return batch_norm(b, x, weight, bias, running_mean, running_var, eps=eps)
    return b.op("InstanceNormalization", x, *_scale_and_shift(b, b.shape(x)[1:2], weight, bias), epsilon=float(eps))


@rule("layer_norm native_layer_norm", "LayerNormalization")
def layer_norm(
    b: Lowering, x: ir.Value, normalized_shape: list[int], weight: Weight = None, bias: Weight = None, eps: float = 1e-5
) -> ir.Value:
    scale, shift = _scale_and_shift(b, normalized_shape, weight, bias)
    return add_op(
        b, "LayerNormalization", x, scale, bias and shift, axis=-len(normalized_shape), epsilon=float(eps)
    ).outputs[0]


@rule("rms_norm", "RMSNormalization")
def rms_norm(
    b: Lowering, x: ir.Value, normalized_shape: list[int], weight: Weight = None, eps: float | None = None
) -> ir.Value:
    eps = (
        float(np.finfo(np.float64 if result_type(b) == ir.DataType.DOUBLE else np.float32).eps) if eps is None else eps
    )
    scale = _scale_and_shift(b, normalized_shape, weight, None)[0]
    return add_op(b, "RMSNormalization", x, scale, axis=-len(normalized_shape), epsilon=float(eps)).outputs[0]


@rule("group_norm native_group_norm", "GroupNormalization")
def group_norm(
    b: Lowering,
    x: ir.Value,
    num_groups: int = 0,
    weight: Weight = None,
    bias: Weight = None,
    eps: float = 1e-5,
    group: int = 0,
    **sizes: Integer,
) -> ir.Value:
    affine = _scale_and_shift(b, b.shape(x)[1:2], weight, bias)
    return add_op(b, "GroupNormalization", x, *affine, num_groups=num_groups or group, epsilon=float(eps)).outputs[0]


@rule("_weight_norm _weight_norm_interface", "ReduceL2, Div, Mul")
def weight_norm(b: Lowering, v: ir.Value, g: ir.Value, dim: int = 0) -> ir.Value:
    others = [axis for axis in range(b.rank(v)) if axis != dim]
    return b.op("Mul", v, b.op("Div", g, b.op("ReduceL2", v, axes=others)))
