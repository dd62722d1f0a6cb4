"""Convolutions and pools. NNIR gives the width before the height."""

from typing import Any

import onnx_ir as ir

from inspector.backends.nnir.target import limits
from inspector.backends.nnir.target.draft import Draft, shape_of
from inspector.backends.nnir.target.ops.registry import require, writes
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of, present_inputs, shape_text
from inspector.passes.legalise.average_as_conv import is_uneven_average
from inspector.passes.legalise.sliding import Slide, slides


def _window(d: Draft, node: ir.Node) -> dict[str, Any]:
    if len(axes := slides(node)) > 2:
        raise Refused("NNIR's windows have at most two axes")
    if derived := limits.misread_strides(node):
        strides = shape_text(derived), shape_text(each.stride for each in axes)
        d.notes.append(f"MIVisionX will derive a stride of {strides[0]} for {node.name}, not {strides[1]}")
    y, x = [*axes, Slide(1, 1)][:2]
    window = {"kernel_shape": [x.kernel, y.kernel], "strides": [x.stride, y.stride]}
    pads = [x.before, y.before, max(x.after, x.overhang), max(y.after, y.overhang)]
    return window | {"pads": pads, "dilations": [x.dilation, y.dilation]}


def _bias(d: Draft, node: ir.Node) -> list[str]:
    return [d.row(value, "bias") for value in present_inputs(node)[2:]]


@writes("Conv")
def _conv(d: Draft, node: ir.Node) -> None:
    window, groups = _window(d, node), attribute(node, "group", 1)
    inputs = [d.read(input_of(node)), d.read(input_of(node, 1)), *_bias(d, node)]
    d.write("conv", inputs, node.outputs[0], **window, group=groups)


@writes("ConvTranspose")
def _conv_transpose(d: Draft, node: ir.Node) -> None:
    require(limits.is_plain_transposed(node), "has no groups, dilation or uneven padding in conv_transpose")
    window, kernel = _window(d, node), input_of(node, 1)
    window["pads"][2:] = window["pads"][:2]
    inward, outward, *sides = shape_of(kernel)
    # It is declared outputs first, while its bytes keep their order.
    weights = d.weight(kernel, d.array(kernel, "weights").reshape(outward, inward, *sides))
    d.write("conv_transpose", [d.read(input_of(node)), weights, *_bias(d, node)], node.outputs[0], **window)


@writes("MaxPool AveragePool")
def _pool(d: Draft, node: ir.Node) -> None:
    window, is_max = _window(d, node), node.op_type == "MaxPool"
    require(is_max or not is_uneven_average(d.constants, node), "has no known way to count padding in an average")
    if window.pop("dilations") != [1, 1]:
        raise Refused("NNIR's pools have no dilation")
    d.write("max_pool" if is_max else "avg_pool", [d.read(input_of(node))], node.outputs[0], **window)


@writes("GlobalAveragePool GlobalMaxPool")
def _global_pool(d: Draft, node: ir.Node) -> None:
    x, (_, _, height, width) = d.read(input_of(node)), shape_of(input_of(node))
    op = "max_pool" if node.op_type == "GlobalMaxPool" else "global_avg_pool" if height == width else "avg_pool"
    d.write(op, [x], node.outputs[0], **{} if op == "global_avg_pool" else {"kernel_shape": [width, height]})
