"""Pools and resizing."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.pytorch.kinds import RESIZES, per_rank
from inspector.backends.pytorch.rules.arithmetic import scaled
from inspector.backends.pytorch.rules.dialect import Integer, in_a_batch, per_axis, rule, vector
from inspector.errors import Refused
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window

Setting = int | Sequence[int]


def _spatial_axes(b: Lowering) -> int:
    return int(re.findall(r"(\d)d", b.source.op_type)[0])


@rule(per_rank("max_pool{}d", "max_pool{}d_with_indices", "avg_pool{}d"), "MaxPool or AveragePool")
def pool(
    b: Lowering,
    x: ir.Value,
    kernel_size: Setting,
    stride: Setting = (),
    padding: Setting = 0,
    dilation: Setting = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> ir.Value:
    count = _spatial_axes(b)
    window = Window(*(per_axis(each, count) for each in (kernel_size, stride or kernel_size, dilation)))
    pads, op = per_axis(padding, count) * 2, "MaxPool" if "max" in b.source.op_type else "AveragePool"
    settings = window.attributes() | {"pads": pads if any(pads) else None, "ceil_mode": int(ceil_mode) or None}
    if op == "AveragePool" and any(pads) and (count_include_pad or divisor_override):
        settings["count_include_pad"] = 1
    if divisor_override and ceil_mode:
        raise Refused("it has both a divisor and ceil_mode")
    result = in_a_batch(b, x, count + 2, lambda batch: b.op(op, batch, **settings))
    return scaled(b, result, math.prod(window.kernel) / divisor_override) if divisor_override else result


@rule(
    per_rank("adaptive_avg_pool{}d", "_adaptive_avg_pool{}d", "adaptive_max_pool{}d"),
    "a global or a plain pool; for uneven windows, Gather and a reduction",
)
def adaptive_pool(b: Lowering, x: ir.Value, output_size: Setting) -> ir.Value:
    count, op = _spatial_axes(b), "MaxPool" if "max" in b.source.op_type else "AveragePool"
    wanted, sizes = per_axis(output_size, count), [size for size in b.shape(x)[-count:] if isinstance(size, int)]
    if set(wanted) == {1}:
        return in_a_batch(b, x, count + 2, lambda batch: b.op(f"Global{op}", batch))
    if len(sizes) < count:
        raise Refused("its windows depend on a dynamic size")
    if not any(size % cells for size, cells in zip(sizes, wanted, strict=True)):
        kernel = [size // cells for size, cells in zip(sizes, wanted, strict=True)]
        return in_a_batch(b, x, count + 2, lambda batch: b.op(op, batch, kernel_shape=kernel, strides=kernel))
    for axis, size, cells in zip(range(b.rank(x) - count, b.rank(x)), sizes, wanted, strict=True):
        starts, ends = np.arange(cells)[:, None] * size // cells, -(-np.arange(1, cells + 1)[:, None] * size // cells)
        places = starts + np.arange((ends - starts).max())
        x = b.op("Gather", x, np.minimum(places, ends - 1), axis=axis)
        if op == "AveragePool":
            shares = ((places < ends) / (ends - starts)).reshape(*places.shape, *[1] * (b.rank(x) - axis - 2))
            x = b.op("Mul", x, b.like(x, shares))
        x = b.op("ReduceMax" if op == "MaxPool" else "ReduceSum", x, axes=[axis + 1], keepdims=0)
    return x


@rule(RESIZES, "Resize")
def resize(
    b: Lowering,
    x: ir.Value,
    output_size: Sequence[Integer] = (),
    align_corners: bool = False,
    scale_factors: Sequence[float] = (),
    **per_axis_scales: float,
) -> ir.Value:
    op = b.source.op_type
    settings: dict[str, Any] = {"coordinate_transformation_mode": "align_corners" if align_corners else "half_pixel"}
    if "exact" in op:
        settings["nearest_mode"] = "round_prefer_ceil"
    elif "nearest" in op:
        settings = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    settings["mode"] = "nearest" if "nearest" in op else "cubic" if "cubic" in op else "linear"
    if op.endswith("_aa"):
        settings |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    if len(scales := scale_factors or list(per_axis_scales.values())) == _spatial_axes(b):
        return b.op("Resize", x, scales=np.array([1, 1, *scales], np.float32), **settings)
    sizes = b.op("Concat", b.vector([b.size(x, 0), b.size(x, 1)]), vector(b, output_size), axis=0)
    return b.op("Resize", x, sizes=sizes, **settings)


@rule("grid_sampler grid_sampler_2d", "GridSample")
def sample(
    b: Lowering, x: ir.Value, grid: ir.Value, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> ir.Value:
    if b.rank(x) != 4:
        raise Refused("only images convert, not volumes")
    mode, padding = (
        ("bilinear", "nearest", "bicubic")[interpolation_mode],
        ("zeros", "border", "reflection")[padding_mode],
    )
    return b.op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=int(align_corners))
