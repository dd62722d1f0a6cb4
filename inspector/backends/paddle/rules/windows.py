"""Paddle's padding rules for convolutions and pools."""

from typing import Any

import onnx_ir as ir

from inspector.backends.paddle.rules.operands import integers
from inspector.errors import Refused
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window, same_padding


def is_same(b: Lowering) -> bool:
    return b.attr("padding_algorithm", "EXPLICIT") == "SAME"


def window_of(b: Lowering, kernel: list[int]) -> Window:
    """SAME padding resets the dilation."""
    ones = [1] * len(kernel)
    window = Window(kernel, integers(b, "strides") or ones, ones if is_same(b) else integers(b, "dilations") or ones)
    if min(*window.kernel, *window.strides, *window.dilations) < 1:
        raise Refused("its kernel, strides and dilations are not all positive")
    return window


def padding(b: Lowering, x: ir.Value, window: Window) -> dict[str, Any] | None:
    """The ONNX attributes that pad channels-first `x`. None if only `pad_same` can."""
    if is_same(b):
        return same_padding(x, window)
    listed = integers(b, "paddings")
    if b.attr("padding_algorithm", "EXPLICIT") == "VALID" or not any(listed):
        return {}
    return {"pads": listed * 2 if len(listed) == len(window.kernel) else listed[::2] + listed[1::2]}
