"""The sliding window of a convolution or a pool, and TensorFlow's padding rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.nodes import dims
from inspector.lowering.context import Lowering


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


@dataclass(frozen=True)
class Window:
    kernel: list[int]
    strides: list[int]
    dilations: list[int]

    @property
    def reach(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]

    def attributes(self) -> dict[str, Any]:
        dilations = self.dilations if set(self.dilations) != {1} else None
        return {"kernel_shape": self.kernel, "strides": self.strides, "dilations": dilations}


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


def same_padding(x: ir.Value, window: Window) -> dict[str, Any] | None:
    totals = []
    for size, reach, stride in zip((dims(x) or ())[2:], window.reach, window.strides, strict=True):
        if isinstance(size, int):
            totals.append(max((-(-size // stride) - 1) * stride + reach - size, 0))
        elif stride == 1 or reach == 1:
            totals.append(reach - 1)
    if len(totals) == len(window.kernel):
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
        return {"pads": pads} if any(pads) else {}
    # Runtimes reject SAME_UPPER with dilation, and pad by a negative amount when the stride outruns the kernel.
    is_plain = window.reach == window.kernel and all(k >= s for k, s in zip(window.kernel, window.strides, strict=True))
    return {"auto_pad": "SAME_UPPER"} if is_plain else None


def pad_same(b: Lowering, x: ir.Value, window: Window, fill: float = 0) -> ir.Value:
    """SAME padding worked out at run time."""
    sizes = b.op("Slice", b.op("Shape", x), starts=[2], ends=[2 + len(window.kernel)])
    last_start = b.op("Mul", b.op("Div", b.op("Sub", sizes, 1), window.strides), window.strides)
    total = b.op("Max", b.op("Sub", b.op("Add", last_start, window.reach), sizes), 0)
    before = b.op("Div", total, 2)
    pads = b.op("Concat", [0, 0], before, [0, 0], b.op("Sub", total, before), axis=0)
    return b.op("Pad", x, pads, b.like(x, fill))
