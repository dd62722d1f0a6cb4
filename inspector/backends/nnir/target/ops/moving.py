"""Ops that move values about."""

import math

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.format import MOST_TENSORS
from inspector.backends.nnir.target import limits
from inspector.backends.nnir.target.draft import Draft, four_axes, shape_of
from inspector.backends.nnir.target.legalise.linear_maps import around
from inspector.backends.nnir.target.legalise.resizing import is_doubling
from inspector.backends.nnir.target.ops.registry import require, writes
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of, is_read, present_inputs
from inspector.graph.permutations import moves_no_data
from inspector.passes.legalise.spelling import sizes


@writes("Concat")
def _concat(d: Draft, node: ir.Node) -> None:
    parts, result = [each for each in present_inputs(node) if 0 not in sizes(each)], node.outputs[0]
    require(len(parts) <= MOST_TENSORS, f"joins at most {MOST_TENSORS} tensors")
    axis = attribute(node, "axis") % len(sizes(result))
    if len(parts) == 1:
        d.write("copy", [d.read(parts[0])], result)
    elif axis == 1:
        d.write("concat", [d.read(each) for each in parts], result, axis=1)
    else:  # the kernels join each image's blocks, whatever the axis
        inputs = [d.read(each, around(sizes(each), axis, axis + 1)) for each in parts]
        d.write("concat", inputs, result, around(sizes(result), axis, axis + 1), axis=1)


def _crop(d: Draft, x: ir.Value, starts: list[int], result: ir.Value) -> None:
    if sizes(x)[4:] != sizes(result)[4:]:
        raise Refused("NNIR crops the first four axes only")
    whole, part, offsets = shape_of(x), shape_of(result), [*starts, 0, 0, 0][:4]
    offsets[3] *= math.prod(sizes(x)[4:])
    axis = next((axis for axis in range(4) if whole[axis] != part[axis]), 3)
    reference = d.declare("initializer", f"{result.name} size", part)  # only its shape is read
    d.weights[reference] = np.broadcast_to(np.float32(0), part)
    d.write("crop", [d.read(x), reference], result, axis=axis, offset=offsets)


@writes("Slice")
def _slice(d: Draft, node: ir.Node) -> None:
    cells = limits.sliced_cells(d.constants, node)
    require(all(each.step == 1 for each in cells), "has no steps in crop")
    _crop(d, input_of(node), [each.start for each in cells], node.outputs[0])


@writes("Split")
def _split(d: Draft, node: ir.Node) -> None:
    x, parts = input_of(node), node.outputs
    starts, axis = [0] * len(sizes(x)), attribute(node, "axis", 0) % len(sizes(x))
    if axis == 1 and 1 < len(parts) <= MOST_TENSORS and len(set(map(shape_of, parts))) == 1:
        d.add("slice", [d.read(x)], [d.place(each) for each in parts])
        return
    for part in parts:
        if is_read(part):
            _crop(d, x, starts, part)
        starts[axis] += sizes(part)[axis]


@writes("Reshape Flatten Squeeze Unsqueeze")
def _reshape(d: Draft, node: ir.Node) -> None:
    x, result = d.read(input_of(node)), node.outputs[0]
    if node.op_type == "Flatten" and attribute(node, "axis", 1) == 1:
        d.write("flatten", [x], result, axis=1)
    else:
        d.write("reshape", [x], result, shape=shape_of(result))


@writes("Transpose")
def _transpose(d: Draft, node: ir.Node) -> None:
    x, shape = input_of(node), sizes(input_of(node))
    order = list(attribute(node, "perm") or reversed(range(len(shape))))
    if moves_no_data(shape, order):
        _reshape(d, node)
        return
    while len(order) > 4:
        # An axis can join the one before it if it stays behind that one, or if it has one cell.
        loose = [at for at in order if at and (shape[at] == 1 or order.index(at) == order.index(at - 1) + 1)]
        if not loose and shape[0] > 1:
            raise Refused("NNIR's permute moves at most four axes")
        axis = loose[0] if loose else 0
        cells = shape.pop(axis)
        shape[axis - 1] *= cells
        order = [each - (each > axis) for each in order if each != axis]
    order += range(len(order), 4)
    turned = [four_axes(shape)[axis] for axis in order]
    d.write("permute", [d.read(x, four_axes(shape))], node.outputs[0], turned, order=order)


@writes("Resize Upsample")
def _upsample(d: Draft, node: ir.Node) -> None:
    require(is_doubling(d.constants, node), "only doubles a map by repeating its cells")
    d.write("upsample", [d.read(input_of(node))], node.outputs[0], zoom_factor=2)
