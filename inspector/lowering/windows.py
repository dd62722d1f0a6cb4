"""The sliding window of a convolution or a pool, and SAME padding, which several frameworks share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from inspector.graph.builder import Operand
from inspector.graph.nodes import dims
from inspector.lowering.context import Lowering


@dataclass(frozen=True)
class Window:
    """The geometry of a convolution or a pool."""

    kernel: list[int]
    strides: list[int]
    dilations: list[int]

    @property
    def reach(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]

    def attributes(self) -> dict[str, Any]:
        dilations = self.dilations if set(self.dilations) != {1} else None
        return {"kernel_shape": self.kernel, "strides": self.strides, "dilations": dilations}


def halved(totals: Sequence[int]) -> list[int]:
    """ONNX's pads for each axis's total. An odd cell goes at the end."""
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]


def same_pads(x: ir.Value, window: Window) -> list[int] | None:
    """For channels-first `x`. None if they depend on a dynamic size."""
    totals = []
    for size, reach, stride in zip((dims(x) or ())[2:], window.reach, window.strides, strict=True):
        if isinstance(size, int):
            totals.append(max((-(-size // stride) - 1) * stride + reach - size, 0))
        elif stride == 1 or reach == 1:
            totals.append(reach - 1)
    return halved(totals) if len(totals) == len(window.kernel) else None


def same_padding(x: ir.Value, window: Window) -> dict[str, Any] | None:
    """The ONNX attributes for SAME padding. None if only `pad_same` can give it."""
    if (pads := same_pads(x, window)) is not None:
        return {"pads": pads} if any(pads) else {}
    # Runtimes reject SAME_UPPER with dilation, and pad by a negative amount when the stride outruns the kernel.
    is_plain = window.reach == window.kernel and all(k >= s for k, s in zip(window.kernel, window.strides, strict=True))
    return {"auto_pad": "SAME_UPPER"} if is_plain else None


def same_pads_at_run_time(b: Lowering, x: ir.Value, window: Window) -> tuple[ir.Value, ir.Value]:
    """The amounts before and after each spatial axis."""
    sizes = b.op("Slice", b.op("Shape", x), starts=[2], ends=[2 + len(window.kernel)])
    last_start = b.op("Mul", b.op("Div", b.op("Sub", sizes, 1), window.strides), window.strides)
    total = b.op("Max", b.op("Sub", b.op("Add", last_start, window.reach), sizes), 0)
    before = b.op("Div", total, 2)
    return before, b.op("Sub", total, before)


def pad_spatially(b: Lowering, x: ir.Value, before: Operand, after: Operand, fill: float = 0) -> ir.Value:
    return b.op("Pad", x, b.op("Concat", [0, 0], before, [0, 0], after, axis=0), b.like(x, fill))


def pad_same(b: Lowering, x: ir.Value, window: Window, fill: float = 0) -> ir.Value:
    """SAME padding worked out at run time."""
    return pad_spatially(b, x, *same_pads_at_run_time(b, x, window), fill)
