"""Ops that move values about."""

import operator

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.format import MOST_TENSORS
from inspector.backends.nnir.rules.dialect import declared, image, reshaped, rule, setting
from inspector.errors import Refused
from inspector.lowering.context import Lowering


@rule("concat", "Concat", range(2, MOST_TENSORS + 1))
def concat(b: Lowering) -> ir.Value:
    """The axis decides the result's shape alone. The kernels join each image's blocks."""
    axis, shapes = setting(b, "axis"), [image(b, index) for index in range(len(b.inputs))]
    if axis not in (1, 2):
        raise Refused("its axis is neither 1 nor 2")
    if axis == 1:
        return b.op("Concat", *b.inputs, axis=1)
    if len({(batch, channels, width) for batch, channels, _, width in shapes}) > 1:
        raise Refused("its inputs differ in another axis than 2")
    joined = b.op("Concat", *(b.op("Flatten", each) for each in b.inputs), axis=1)
    return b.op("Reshape", joined, [*shapes[0][:2], sum(shape[2] for shape in shapes), shapes[0][3]])


@rule("slice", "Split")
def slice_(b: Lowering) -> list[ir.Value]:
    count = len(b.source.outputs)
    if count > MOST_TENSORS or image(b)[1] % count:
        raise Refused(f"it cuts the channels into at most {MOST_TENSORS} equal parts")
    return list(b.node("Split", b.inputs[0], outputs=count, axis=1, num_outputs=count).outputs)


@rule("reshape flatten", "Reshape to the declared shape")
def reshape(b: Lowering) -> ir.Value:
    return reshaped(b, b.inputs[0], declared(b))


@rule("permute transpose", "Transpose")
def permute(b: Lowering) -> ir.Value:
    order = list(setting(b, "order" if b.source.op_type == "permute" else "axes"))
    if sorted(order) != list(range(len(image(b)))):
        raise Refused("it needs an order of four axes")
    return b.op("Transpose", b.inputs[0], perm=order)


@rule("upsample", "Resize to the nearest neighbour")
def upsample(b: Lowering) -> ir.Value:
    if setting(b, "zoom_factor") != 2:
        raise Refused("the generator refuses a zoom_factor other than 2")
    scales = np.array([1, 1, 2, 2], np.float32)
    return b.op("Resize", b.inputs[0], scales=scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


@rule("crop", "Slice", (2,))
def crop(b: Lowering) -> ir.Value:
    axis, offsets = setting(b, "axis"), list(setting(b, "offset"))
    if len(offsets) != 4 or min(offsets) < 0 or axis not in range(len(image(b))):
        raise Refused("it needs an axis from 0 to 3, and four offsets")
    ends = list(map(operator.add, offsets, image(b, 1)))
    return b.op("Slice", b.inputs[0], offsets[axis:], ends[axis:], range(axis, 4))
