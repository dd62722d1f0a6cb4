"""Ops that move elements, and resizing."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, TO_NHWC
from inspector.backends.mace.rules.dialect import argument, axis_of, image_of, is_gpu, listed, rule, speaks_nhwc
from inspector.errors import Refused
from inspector.graph.permutations import permute
from inspector.lowering.context import Lowering

_COORDINATES = ("asymmetric", "half_pixel", "pytorch_half_pixel")


@rule("Reshape", "Reshape")
def reshape(b: Lowering) -> ir.Value:
    x, shape = b.inputs[0], b.ints(1, "shape") if len(b.inputs) > 1 else listed(b, "dim")
    is_nhwc = speaks_nhwc(b, len(shape))
    if is_gpu(b) and speaks_nhwc(b, b.rank(x)) and not argument(b, "framework_type", 0):
        flat = b.op("Reshape", b.transpose(x, TO_NHWC), shape)
        return b.transpose(flat, TO_NCHW) if is_nhwc else flat
    return b.op("Reshape", x, permute(shape, TO_NCHW) if is_nhwc else shape)


@rule("Transpose", "Transpose")
def transpose(b: Lowering) -> ir.Value:
    order = listed(b, "dims")
    if not 2 <= len(order) <= 4 or sorted(order) != list(range(b.rank(b.inputs[0]))):
        raise Refused("its dims are not an order of its input's 2 to 4 axes")
    return b.op("Transpose", b.inputs[0], perm=order)


@rule("Squeeze", "Squeeze")
def squeeze(b: Lowering) -> ir.Value:
    x, axes = b.inputs[0], listed(b, "axis")
    return b.op("Squeeze", x, axes=[2, 3] if speaks_nhwc(b, b.rank(x)) and axes == [1, 2] else axes or None)


@rule("Unsqueeze", "Unsqueeze")
def unsqueeze(b: Lowering) -> ir.Value:
    return b.op("Unsqueeze", b.inputs[0], axes=listed(b, "axis"))


@rule("Concat", "Concat")
def concat(b: Lowering) -> ir.Value:
    return b.op("Concat", *b.inputs, axis=axis_of(b, argument(b, "axis", 3)))


@rule("Split", "Split")
def split(b: Lowering) -> Sequence[ir.Value]:
    x, axis, count = b.inputs[0], axis_of(b, argument(b, "axis", 3)), len(b.source.outputs)
    length = b.static_shape(x, "input")[axis]
    sizes = b.ints(1, "sizes") if len(b.inputs) > 1 else [length // max(count, 1)] * count
    if sum(sizes) != length:
        raise Refused("its parts do not add up to its input")
    if (
        is_gpu(b)
        and axis == 1
        and speaks_nhwc(b, b.rank(x))
        and len(set(sizes)) > 1
        and not any(each % 4 for each in sizes)
    ):
        raise Refused("the GPU splits whole pixels of four channels evenly, whatever the sizes")
    return b.node("Split", x, sizes, axis=axis, outputs=count).outputs


@rule("ChannelShuffle", "Reshape, Transpose and Reshape")
def channel_shuffle(b: Lowering) -> ir.Value:
    shape = b.static_shape(image_of(b), "input")
    grouped = b.op("Reshape", b.inputs[0], [shape[0], argument(b, "group", 1), -1, *shape[2:]])
    return b.op("Reshape", b.op("Transpose", grouped, perm=[0, 2, 1, 3, 4]), shape)


@rule("Pad", "Pad")
def pad(b: Lowering) -> ir.Value:
    x, amounts, mode = image_of(b), listed(b, "paddings"), argument(b, "pad_type", 0)
    if len(amounts) != 8 or min(amounts) < 0:
        raise Refused("its paddings are not 8 numbers from 0 up")
    if is_gpu(b) and any(amounts[:2] + amounts[6:]):
        raise Refused("the GPU only pads the height and the width")
    before, after = amounts[::2], amounts[1::2]
    if speaks_nhwc(b, 4):
        before, after = list(permute(before, TO_NCHW)), list(permute(after, TO_NCHW))
    if mode == 0:
        return b.op("Pad", x, before + after, np.float32(argument(b, "constant_value", 0.0)))
    for axis, size in enumerate(b.static_shape(x, "input")):
        if max(before[axis], after[axis]) >= size + (mode != 1 and is_gpu(b)):
            raise Refused(f"it mirrors more cells than MACE can on an axis of {size}")
        if before[axis] or after[axis]:
            cells = np.pad(np.arange(size), (before[axis], after[axis]), "reflect" if mode == 1 else "symmetric")
            x = b.op("Gather", x, cells, axis=axis)
    return x


@rule("DepthToSpace", "DepthToSpace")
def depth_to_space(b: Lowering) -> ir.Value:
    return b.op("DepthToSpace", image_of(b), blocksize=argument(b, "block_size", 1), mode=argument(b, "mode", "DCR"))


@rule("SpaceToDepth", "SpaceToDepth")
def space_to_depth(b: Lowering) -> ir.Value:
    return b.op("SpaceToDepth", image_of(b), blocksize=argument(b, "block_size", 1))


@rule("ResizeBilinear ResizeNearestNeighbor", "Resize")
def resize(b: Lowering) -> ir.Value:
    shape = b.static_shape(image_of(b), "input")
    size = b.ints(1, "size") if len(b.inputs) > 1 else listed(b, "size")
    if min(size, default=0) <= 0:
        scales = argument(b, "height_scale", 0.0), argument(b, "width_scale", 0.0)
        size = [int(length * scale) for length, scale in zip(shape[2:], scales, strict=True)]
    coordinates = _COORDINATES[argument(b, "coordinate_transformation_mode", 0)]
    coordinates = "align_corners" if argument(b, "align_corners", 0) else coordinates
    is_linear, rounding = b.source.op_type == "ResizeBilinear", None
    if not is_linear:
        if argument(b, "nearest_mode", "floor") != "floor" or coordinates == "pytorch_half_pixel":
            raise Refused("what MACE computes for its nearest_mode and coordinates is not established")
        rounding = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
    return b.op(
        "Resize",
        b.inputs[0],
        sizes=shape[:2] + size,
        mode="linear" if is_linear else "nearest",
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
    )
