"""Where the windows of a convolution or a pool lie, once its shapes are static."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.graph.nodes import attribute, input_of
from inspector.passes.legalise.spelling import sizes


class Slide(NamedTuple):
    """`windows` slide over `length` cells, along one axis. For a ConvTranspose the cells are its output's."""

    length: int
    windows: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    """The padding that the node asks for, which the last window may fall short of or overhang."""

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the cells."""
        return (self.windows - 1) * self.stride + self.extent - self.before - self.length

    def counted_cells(self, counts_padding: bool) -> np.ndarray:
        """What an average divides each window's sum by."""
        cells = np.add.outer(np.arange(self.windows) * self.stride, np.arange(self.kernel) * self.dilation)
        end = self.before + self.length
        return (cells < end + self.after if counts_padding else (cells >= self.before) & (cells < end)).sum(axis=1)


def is_padded(axes: Sequence[Slide]) -> bool:
    """Whether any window reaches past the cells."""
    return any(each.before or each.overhang > 0 for each in axes)


def slides(node: ir.Node) -> list[Slide]:
    lengths, counts = sizes(input_of(node))[2:], sizes(node.outputs[0])[2:]
    if node.op_type.removeprefix("Fused") == "ConvTranspose":
        lengths, counts = counts, lengths
    if node.op_type.startswith("Global"):
        return [Slide(length, 1, length) for length in lengths]
    axes, mode = len(lengths), attribute(node, "auto_pad", "NOTSET")
    kernel = attribute(node, "kernel_shape") or sizes(input_of(node, 1))[2:]
    strides, dilations = (attribute(node, name) or [1] * axes for name in ("strides", "dilations"))
    pads, extra = attribute(node, "pads") or [0] * 2 * axes, attribute(node, "output_padding") or [0] * axes
    found = []
    for axis, settings in enumerate(zip(lengths, counts, kernel, strides, dilations, strict=True)):
        slide, before, after = Slide(*settings), pads[axis], pads[axis + axes]
        if mode.startswith("SAME") or "output_shape" in node.attributes:
            total = max(slide.overhang + extra[axis], 0)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            after = total - before
        found.append(slide._replace(before=before, after=after))
    return found
