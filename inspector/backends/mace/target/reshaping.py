"""Ops that move elements. A Reshape or a Transpose only changes a view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, TO_NHWC, DataFormat
from inspector.backends.mace.target.builder import NetBuilder, framed, order_in, shape_of
from inspector.backends.mace.target.cutting import picked
from inspector.backends.mace.target.net import Tensor, View
from inspector.backends.mace.target.registry import rule
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of, optional_input, present_inputs
from inspector.graph.permutations import permute

_PAD_TYPES = {"constant": 0, "reflect": 1, "edge": 2}
_NO_PADDING = (0, 0)
_INSIDE_OUT = (1, 0, 3, 2)


@rule("Reshape Flatten Squeeze Unsqueeze Identity Cast")
def reshape(b: NetBuilder, node: ir.Node) -> View:
    return b.view(input_of(node))


@rule("Transpose")
def transpose(b: NetBuilder, node: ir.Node) -> View:
    view, shape = b.view(input_of(node)), shape_of(input_of(node))
    perm = attribute(node, "perm") or range(len(shape))[::-1]
    if tuple(view.tensor.shape[axis] for axis in view.perm) == shape:  # axes of size 1 then keep their meaning
        return View(view.tensor, tuple(view.perm[axis] for axis in perm))
    return b.transposed(view, shape, perm)


@rule("Concat")
def concat(b: NetBuilder, node: ir.Node) -> View:
    values, shape = present_inputs(node), shape_of(node.outputs[0])
    axis = attribute(node, "axis") % len(shape)
    if len(values) == 1:
        return b.view(values[0])
    if len(shape) != 4:
        parts = [b.plain(value, shape_of(value)) for value in values]
        return View.of(b.op("Concat", parts, shape, data_format=DataFormat.NONE, axis=axis))
    frame = b.frame(values[0], holding=range(4))
    images = [b.image(value, frame) for value in values]
    return View(b.op("Concat", images, framed(shape, frame), axis=frame.index(axis)), order_in(frame))


@rule("Pad")
def pad(b: NetBuilder, node: ir.Node) -> View:
    x, amounts, mode = input_of(node), b.constants.pad_amounts(node), attribute(node, "mode", "constant")
    if amounts is None or min(amounts) < 0:
        raise Refused("MACE needs fixed amounts of padding, none of them negative")
    count, shape = len(amounts) // 2, shape_of(x)
    if not all(_can_pad(mode, size, max(amounts[axis::count])) for axis, size in enumerate(shape)):
        cells = (np.pad(np.arange(size), amounts[axis::count], mode) for axis, size in enumerate(shape))
        return picked(b, x, {axis: each.tolist() for axis, each in enumerate(cells)})
    padded = [axis for axis in range(count) if amounts[axis] or amounts[axis + count]]
    given = optional_input(node, 2)
    fill = attribute(node, "value", 0.0) if given is None else float(b.constant(given, "value").item())
    frame = b.frame(x, holding=padded)
    image, settings = b.image(x, frame), {"pad_type": _PAD_TYPES.get(mode), "constant_value": fill}
    widths = [_NO_PADDING if axis is None else (amounts[axis], amounts[axis + count]) for axis in frame]
    if not b.net.is_gpu:
        return View(_padded(b, image, widths, settings), order_in(frame))
    # The GPU pads the height and the width only. The batch and the channels take their places in a second round.
    image = _padded(b, image, [_NO_PADDING, *widths[1:3], _NO_PADDING], settings)
    if widths[0] == widths[3] == _NO_PADDING:
        return View(image, order_in(frame))
    image = b.arranged(View(image, _INSIDE_OUT), permute(image.shape, _INSIDE_OUT))
    image = _padded(b, image, [_NO_PADDING, widths[0], widths[3], _NO_PADDING], settings)
    return View(image, order_in(permute(frame, _INSIDE_OUT)))


def _can_pad(mode: str, size: int, amount: int) -> bool:
    """MACE aborts on mirroring as many cells as the axis has. One cell of edge is one of its symmetric padding."""
    return mode == "constant" or amount <= {"reflect": size - 1, "edge": min(size - 1, 1)}.get(mode, 0)


def _padded(b: NetBuilder, image: Tensor, widths: Sequence[tuple[int, int]], settings: dict[str, Any]) -> Tensor:
    shape = tuple(size + sum(width) for size, width in zip(image.shape, widths, strict=True))
    paddings = [amount for width in widths for amount in width]
    return b.op("Pad", [image], shape, paddings=paddings, **settings) if any(paddings) else image


@rule("DepthToSpace SpaceToDepth")
def move_blocks(b: NetBuilder, node: ir.Node) -> View:
    x, size, mode = input_of(node), attribute(node, "blocksize"), attribute(node, "mode")
    shapes = shape_of(x), shape_of(node.outputs[0])
    (batch, _, height, width), depth = max(shapes, key=lambda shape: shape[1]), min(shape[1] for shape in shapes)
    if not b.net.is_gpu or (depth % 4 == 0 and (mode != "CRD" or size == 2)):
        return View(b.op(node.op_type, [b.image(x)], framed(shapes[1], TO_NHWC), block_size=size, mode=mode), TO_NCHW)
    # The GPU's kernels abort on some of the other sizes.
    if node.op_type == "SpaceToDepth":
        return b.transposed(b.view(x), (batch, depth, height, size, width, size), (0, 3, 5, 1, 2, 4))
    if mode == "CRD":
        return b.transposed(b.view(x), (batch, depth, size, size, height, width), (0, 1, 4, 2, 5, 3))
    return b.transposed(b.view(x), (batch, size, size, depth, height, width), (0, 3, 4, 1, 5, 2))
