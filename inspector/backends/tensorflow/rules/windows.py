"""TensorFlow's layouts and padding rules for convolutions and pools."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from inspector.errors import Refused
from inspector.lowering.context import Lowering
from inspector.lowering.windows import Window, same_padding


def is_channels_last(b: Lowering) -> bool:
    layout = b.attr("data_format", "NHWC")
    if "VECT" in layout:
        raise Refused(f"ONNX has no layout like {layout}")
    return not layout.startswith(("NC", "CHANNELS_FIRST"))


def spatial(b: Lowering, per_axis: Sequence[int], what: str) -> list[int]:
    """The spatial entries of a setting that TensorFlow gives for every axis."""
    last = is_channels_last(b)
    if per_axis[0] != 1 or per_axis[-1 if last else 1] != 1:
        raise Refused(f"its {what} covers the batch or the channels, which ONNX cannot express")
    return list(per_axis[1:-1] if last else per_axis[2:])


def explicit_pads(b: Lowering) -> list[int]:
    """In ONNX's order: all the beginnings, then all the ends."""
    listed = list(b.attr("explicit_paddings"))
    listed = listed[2:-2] if is_channels_last(b) else listed[4:]
    return listed[::2] + listed[1::2]


def padding(b: Lowering, x: ir.Value, window: Window) -> dict[str, Any] | None:
    """The ONNX attributes that pad channels-first `x` as TensorFlow does. None if only `pad_same` can."""
    mode = b.attr("padding")
    if mode == "VALID":
        return {}
    if mode == "EXPLICIT":
        return {"pads": explicit_pads(b)}
    return same_padding(x, window)
