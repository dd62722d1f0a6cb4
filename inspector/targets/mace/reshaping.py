"""Ops that move elements. A Reshape or a Transpose only changes a view."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.formats.mace import TO_NCHW, TO_NHWC, DataFormat
from inspector.graph.nodes import attribute, input_of, optional_input, present_inputs
from inspector.targets.mace.builder import CHANNEL, HEIGHT, WIDTH, Frame, NetBuilder, framed, order_in, shape_of
from inspector.targets.mace.net import Tensor, View
from inspector.targets.mace.registry import rule

_PAD_TYPES = {"constant": 0, "reflect": 1, "edge": 2}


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


def _frame_to_cut(b: NetBuilder, x: ir.Value, axes: Sequence[int], is_even: bool) -> Frame:
    """The GPU takes a split of the channels for an even one, so an uneven one is made along another axis."""
    frame = b.frame(x, holding=axes)
    if b.net.is_gpu and not is_even and frame[CHANNEL] in axes:
        spare = [axis for axis in frame if axis not in axes]
        if not spare:
            raise Refused("MACE's GPU cannot cut all four axes")
        return (*(axis for place, axis in enumerate(frame) if place != frame.index(spare[-1])), spare[-1])
    return frame


def _split(b: NetBuilder, image: Tensor, place: int, sizes: Sequence[int]) -> list[Tensor]:
    if len(sizes) == 1:
        return [image]
    shapes = [(*image.shape[:place], size, *image.shape[place + 1 :]) for size in sizes]
    listed = b.weight(np.array(sizes, np.int32), "sizes") if len(set(sizes)) > 1 else None
    return b.emit("Split", [image, listed], shapes, axis=place)


@rule("Split")
def split(b: NetBuilder, node: ir.Node) -> list[View]:
    x = input_of(node)
    axis = attribute(node, "axis", 0) % len(shape_of(x))
    sizes = [shape_of(value)[axis] for value in node.outputs]
    frame = _frame_to_cut(b, x, [axis], len(set(sizes)) == 1)
    return [View(part, order_in(frame)) for part in _split(b, b.image(x, frame), frame.index(axis), sizes)]


@rule("Slice")
def slice_(b: NetBuilder, node: ir.Node) -> View:
    x, kept = input_of(node), shape_of(node.outputs[0])
    starts, axes, steps = (b.constants.argument(node, name) for name in ("starts", "axes", "steps"))
    if starts is None or axes is None or steps is None or set(steps) - {1}:
        raise Refused("MACE can only split at fixed places, and cannot skip elements")
    shape = shape_of(x)
    firsts = {axis % len(shape): start for axis, start in zip(axes or range(len(starts)), starts, strict=True)}
    cut = [axis for axis in firsts if kept[axis] < shape[axis]]
    frame = _frame_to_cut(
        b, x, cut, all(2 * kept[axis] == shape[axis] and firsts[axis] in (0, kept[axis]) for axis in cut)
    )
    image = b.image(x, frame)
    for axis in cut:
        first = slice(firsts[axis], None).indices(shape[axis])[0]
        sizes = [size for size in (first, kept[axis], shape[axis] - first - kept[axis]) if size]
        image = _split(b, image, frame.index(axis), sizes)[bool(first)]
    return View(image, order_in(frame))


@rule("Pad")
def pad(b: NetBuilder, node: ir.Node) -> View:
    x, amounts, mode = input_of(node), b.constants.pad_amounts(node), attribute(node, "mode", "constant")
    if amounts is None or min(amounts) < 0:
        raise Refused("MACE needs fixed amounts of padding, none of them negative")
    if mode not in _PAD_TYPES or (mode == "edge" and max(amounts) > 1):  # one cell of edge is one of symmetric
        raise Refused(f"MACE has no {mode} padding")
    count = len(amounts) // 2
    padded = [axis for axis in range(count) if amounts[axis] or amounts[axis + count]]
    frame = b.frame(x, holding=padded)
    if b.net.is_gpu and not set(padded) <= {frame[HEIGHT], frame[WIDTH]}:
        if len(padded) > 2:
            raise Refused("MACE's GPU pads two axes at most")
        frame = b.frame(x, dict(zip((HEIGHT, WIDTH), padded, strict=False)))
    given = optional_input(node, 2)
    fill = attribute(node, "value", 0.0) if given is None else float(b.constant(given, "value").item())
    paddings = [0 if axis is None else amounts[axis + side] for axis in frame for side in (0, count)]
    image, shape = b.image(x, frame), framed(shape_of(node.outputs[0]), frame)
    result = b.op("Pad", [image], shape, paddings=paddings, pad_type=_PAD_TYPES[mode], constant_value=fill)
    return View(result, order_in(frame))


@rule("DepthToSpace SpaceToDepth")
def move_blocks(b: NetBuilder, node: ir.Node) -> View:
    x, shape = b.image(input_of(node)), framed(shape_of(node.outputs[0]), TO_NHWC)
    size, mode = attribute(node, "blocksize"), attribute(node, "mode")
    return View(b.op(node.op_type, [x], shape, block_size=size, mode=mode), TO_NCHW)
