"""How each op of a legalised step is written."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.formats.nnir import MOST_TENSORS, as_generated, survives_generation
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import attribute, input_of, is_read, optional_input, present_inputs, shape_text
from inspector.passes.legalise.average_as_conv import is_uneven_average
from inspector.passes.legalise.sliding import Slide, slides
from inspector.passes.legalise.spelling import sizes
from inspector.targets.nnir import limits
from inspector.targets.nnir.draft import Draft, four_axes, shape_of
from inspector.targets.nnir.legalise.linear_maps import around
from inspector.targets.nnir.legalise.resizing import is_doubling

Writer = Callable[[Draft, ir.Node], None]
WRITERS: dict[tuple[str, str], Writer] = {}


def _writes(ops: str, domain: str = "") -> Callable[[Writer], Writer]:
    def register(writer: Writer) -> Writer:
        WRITERS.update({(domain, op): writer for op in ops.split()})
        return writer

    return register


def _require(is_met: bool, lack: str) -> None:
    if not is_met:
        raise Refused(f"NNIR {lack}, and the legalise pass has not rewritten it")


def _row(d: Draft, value: ir.Value, role: str) -> str:
    return d.weight(value, d.array(value, role).reshape(1, -1))


@_writes("Relu Sigmoid Exp Log Identity")
def _unary(d: Draft, node: ir.Node) -> None:
    d.write("copy" if node.op_type == "Identity" else node.op_type.lower(), [d.read(input_of(node))], node.outputs[0])


@_writes("LeakyRelu")
def _leaky_relu(d: Draft, node: ir.Node) -> None:
    slope = attribute(node, "alpha", 0.01)
    _require(survives_generation(slope), "would round its slope to six decimals")
    d.write("leaky_relu", [d.read(input_of(node))], node.outputs[0], alpha=slope)


@_writes("Add Sub Mul")
def _binary(d: Draft, node: ir.Node) -> None:
    (first, second), result = limits.ordered_operands(d.constants, node), node.outputs[0]
    whole, via = sizes(result), shape_of(result)

    def in_full(value: ir.Value) -> str:
        if (array := d.constants.get(value)) is not None:
            return d.weight(value, np.broadcast_to(array, whole).reshape(via), *whole)
        _require(math.prod(sizes(value)) == math.prod(whole), "broadcasts only its second operand, and by channel")
        return d.read(value, via)

    axes, array = limits.spread_axes(second, whole), d.constants.get(second)
    if array is not None and (array.size == 1 or (axes is not None and array.size == via[1] and axes.start == 1)):
        operand = d.weight(second, np.broadcast_to(array.reshape(1, -1), (1, via[1])))
    elif array is not None or axes is None or len(axes) == len(whole):
        operand = in_full(second)
    else:
        via = via if axes == range(1, 2) else tuple(around(whole, axes.start, axes.stop))
        operand = d.read(second, [1, via[1], 1, 1])
    d.write(node.op_type.lower(), [in_full(first), operand], result, via)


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
    return [_row(d, value, "bias") for value in present_inputs(node)[2:]]


@_writes("Conv")
def _conv(d: Draft, node: ir.Node) -> None:
    window, groups = _window(d, node), attribute(node, "group", 1)
    inputs = [d.read(input_of(node)), d.read(input_of(node, 1)), *_bias(d, node)]
    d.write("conv", inputs, node.outputs[0], **window, group=groups)


@_writes("ConvTranspose")
def _conv_transpose(d: Draft, node: ir.Node) -> None:
    _require(limits.is_plain_transposed(node), "has no groups, dilation or uneven padding in conv_transpose")
    window, kernel = _window(d, node), input_of(node, 1)
    window["pads"][2:] = window["pads"][:2]
    inward, outward, *sides = shape_of(kernel)
    weights = d.weight(
        kernel, d.array(kernel, "weights").reshape(outward, inward, *sides)
    )  # the bytes keep their order
    d.write("conv_transpose", [d.read(input_of(node)), weights, *_bias(d, node)], node.outputs[0], **window)


@_writes("MaxPool AveragePool")
def _pool(d: Draft, node: ir.Node) -> None:
    window, is_max = _window(d, node), node.op_type == "MaxPool"
    _require(is_max or not is_uneven_average(d.constants, node), "has no known way to count padding in an average")
    if window.pop("dilations") != [1, 1]:
        raise Refused("NNIR's pools have no dilation")
    d.write("max_pool" if is_max else "avg_pool", [d.read(input_of(node))], node.outputs[0], **window)


@_writes("GlobalAveragePool GlobalMaxPool")
def _global_pool(d: Draft, node: ir.Node) -> None:
    x, (_, _, height, width) = d.read(input_of(node)), shape_of(input_of(node))
    op = "max_pool" if node.op_type == "GlobalMaxPool" else "global_avg_pool" if height == width else "avg_pool"
    d.write(op, [x], node.outputs[0], **{} if op == "global_avg_pool" else {"kernel_shape": [width, height]})


@_writes("BatchNormalization")
def _batch_norm(d: Draft, node: ir.Node) -> None:
    x, *statistics = present_inputs(node)
    if attribute(node, "training_mode") or any(sizes(each) != sizes(x)[1:2] for each in statistics):
        raise Refused("NNIR's batch_norm uses stored statistics, one for each channel")
    inputs = [d.read(x), *(_row(d, each, "statistics") for each in statistics)]
    d.write("batch_norm", inputs, node.outputs[0], epsilon=attribute(node, "epsilon", 1e-5))


@_writes("LRN")
def _lrn(d: Draft, node: ir.Node) -> None:
    if attribute(node, "size") % 2 == 0:
        raise Refused("its window is even, and where NNIR centres such a window is not known")
    defaults = {"size": None, "alpha": 1e-4, "beta": 0.75, "bias": 1.0}
    settings = {name: attribute(node, name, default) for name, default in defaults.items()}
    d.write("lrn", [d.read(input_of(node))], node.outputs[0], mode=1, **settings)


@_writes("Gemm MatMul")
def _gemm(d: Draft, node: ir.Node) -> None:
    _require(limits.is_plain_gemm(d.constants, node), "has no transA, and one constant bias for all rows")
    x, kernel, bias = input_of(node), input_of(node, 1), optional_input(node, 2)
    matrix, is_turned = d.array(kernel, "second operand"), attribute(node, "transB", 0)
    alpha, beta = (attribute(node, name, 1.0) for name in ("alpha", "beta"))
    if math.prod(matrix.shape[:-2]) > 1:
        raise Refused("NNIR's gemm has one matrix of weights, not a batch of them")
    matrix = matrix.reshape(matrix.shape[-2:]) if is_turned else matrix.reshape(sizes(x)[-1], -1).T
    (*batch, depth), outputs = sizes(x), len(matrix)
    rows = math.prod(batch)
    weights = d.weight(kernel, matrix if alpha == 1 else matrix * alpha, is_turned, alpha)
    inputs = [d.read(x, [rows, depth, 1, 1]), weights]
    if bias is not None:
        inputs.append(d.weight(bias, np.broadcast_to(d.array(bias, "bias") * beta, (1, outputs)), beta))
    d.write("gemm", inputs, node.outputs[0], [rows, outputs, 1, 1], transB=1, beta=float(bias is not None))


@_writes("Softmax")
def _softmax(d: Draft, node: ir.Node) -> None:
    x, shape, is_old = input_of(node), sizes(input_of(node)), d.constants.opset < 13
    axis = attribute(node, "axis", 1 if is_old else -1) % len(shape)
    end = len(shape) if is_old else axis + 1
    is_one_axis = math.prod(shape[axis + 1 : end]) == 1
    if is_one_axis and (axis == 1 or (axis == 2 and shape_of(x)[3] == 1)):
        d.write("softmax", [d.read(x)], node.outputs[0], axis=axis)
    else:
        via = around(shape, axis, end)
        d.write("softmax", [d.read(x, via)], node.outputs[0], via, axis=1)


@_writes("Concat")
def _concat(d: Draft, node: ir.Node) -> None:
    parts, result = [each for each in present_inputs(node) if 0 not in sizes(each)], node.outputs[0]
    _require(len(parts) <= MOST_TENSORS, f"joins at most {MOST_TENSORS} tensors")
    axis = attribute(node, "axis") % len(sizes(result))
    if len(parts) == 1:
        d.write("copy", [d.read(parts[0])], result)
    elif axis in (1, 2):
        d.write("concat", [d.read(each) for each in parts], result, axis=axis)
    else:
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


@_writes("Slice")
def _slice(d: Draft, node: ir.Node) -> None:
    cells = limits.sliced_cells(d.constants, node)
    _require(all(each.step == 1 for each in cells), "has no steps in crop")
    _crop(d, input_of(node), [each.start for each in cells], node.outputs[0])


@_writes("Split")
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


@_writes("Reshape Flatten Squeeze Unsqueeze")
def _reshape(d: Draft, node: ir.Node) -> None:
    x, result = d.read(input_of(node)), node.outputs[0]
    if node.op_type == "Flatten" and attribute(node, "axis", 1) == 1:
        d.write("flatten", [x], result, axis=1)
    else:
        d.write("reshape", [x], result, shape=shape_of(result))


@_writes("Transpose")
def _transpose(d: Draft, node: ir.Node) -> None:
    x, shape = input_of(node), sizes(input_of(node))
    order = list(attribute(node, "perm") or reversed(range(len(shape))))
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


@_writes("Resize Upsample")
def _upsample(d: Draft, node: ir.Node) -> None:
    _require(is_doubling(d.constants, node), "only doubles a map by repeating its cells")
    d.write("upsample", [d.read(input_of(node))], node.outputs[0], zoom_factor=2)


def _settings(node: ir.Node) -> dict[str, Any]:
    return {name: each.value for name, each in node.attributes.items()}


@_writes("PriorBox Crop", OWN_DOMAIN)
def _whole_layer(d: Draft, node: ir.Node) -> None:
    inputs = [d.read(each) for each in present_inputs(node)]
    d.write("crop" if node.op_type == "Crop" else "prior_box", inputs, node.outputs[0], **_settings(node))


@_writes("DetectionOutput", OWN_DOMAIN)
def _detection_output(d: Draft, node: ir.Node) -> None:
    (*predictions, priors), settings = present_inputs(node), _settings(node)
    inputs = [d.read(each, around(sizes(each), 1, len(sizes(each)))) for each in predictions]
    for name in ("nms_threshold", "confidence_threshold"):
        if not survives_generation(settings[name]):
            d.notes.append(f"The generator will round the {name} of {node.name} to {as_generated(settings[name]):.6f}")
    d.add("detection_output", [*inputs, d.read(priors)], [d.place(node.outputs[0], (1, 1, 1, 7))], **settings)
