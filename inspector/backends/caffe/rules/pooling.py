"""Pooling. Caffe rounds the output's size up, and its average counts padding but not the overhang from rounding."""

from typing import Any

import onnx_ir as ir

from inspector.backends.caffe.rules.dialect import choice, image_of, rule
from inspector.backends.caffe.rules.linear import per_axis
from inspector.errors import Refused
from inspector.graph.nodes import Dims, static_size
from inspector.lowering.context import Lowering


@rule("Pooling", "MaxPool or AveragePool, after a Pad where the average needs one")
def pooling(b: Lowering) -> ir.Value:
    x, op = image_of(b), "MaxPool" if choice(b, "pool", "MAX", "AVE") == "MAX" else "AveragePool"
    if b.attr("global_pooling", False):
        return b.op(f"Global{op}", x)
    kernel, strides, pads = per_axis(b, "kernel_size", None), per_axis(b, "stride", 1), per_axis(b, "pad", 0)
    if any(pad >= size for pad, size in zip(pads, kernel, strict=True)):
        raise Refused("its padding is not smaller than its window")
    rounds_up = choice(b, "round_mode", "CEIL", "FLOOR") == "CEIL" and b.attr("ceil_mode", True) and strides != [1, 1]
    ceil_mode, overhang = _rounding(b.shape(x)[2:], kernel, strides, pads, op) if rounds_up else (False, [0, 0])
    window: dict[str, Any] = {"kernel_shape": kernel, "strides": strides, "ceil_mode": 1 if ceil_mode else None}
    if op == "AveragePool" and any(pads):
        if ceil_mode or any(overhang):
            x, pads = b.op("Pad", x, [0, 0, *pads] * 2), [0, 0]
        else:
            window["count_include_pad"] = 1
    return b.op(op, x, pads=[*pads, pads[0] + overhang[0], pads[1] + overhang[1]], **window)


def _rounding(sizes: Dims, kernel: list[int], strides: list[int], pads: list[int], op: str) -> tuple[bool, list[int]]:
    """ONNX's `ceil_mode` if that gives Caffe's windows, else the padding to add at the ends."""
    if static_size(sizes) is None:
        for size, stride, pad in zip(kernel, strides, pads, strict=True):
            may_start_outside = pad + stride > size
            if may_start_outside and (op == "AveragePool" or not any(pads)):
                raise Refused("its last window depends on the input's size; fix that with --input")
        return True, [0, 0]
    overhang, is_dropped = [], False
    for length, size, stride, pad in zip(map(int, sizes), kernel, strides, pads, strict=True):
        missing = -(length + 2 * pad - size) % stride
        starts_outside = length + 2 * pad + missing - size >= length + pad
        if starts_outside and not any(pads):
            raise Refused("its last window holds no cell, and Caffe returns -FLT_MAX or NaN there")
        is_dropped |= starts_outside
        overhang.append(0 if starts_outside else missing)
    return (False, overhang) if is_dropped else (any(overhang), [0, 0])
