"""The convolutions and pools that MNN gets wrong."""

import math
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import OPEN_SIZE, Flaw
from inspector.backends.mnn.target.legalise.volumes import as_planes
from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, dims, input_of, is_read, rank, static_size
from inspector.graph.onnx_ops import CONVOLUTIONS
from inspector.lowering.windows import Window, halved, same_pads
from inspector.passes.legalise.spelling import settings_of

WINDOWED = ("Conv", "ConvTranspose", "AveragePool", "MaxPool")


def window(scope: Scope, node: ir.Node) -> Flaw | None:
    kernel = kernel_of(node)
    if kernel is None or any(map(is_read, node.outputs[1:])):
        return None
    pads, mode = _pads(node, kernel), attribute(node, "auto_pad", "NOTSET")
    is_pool, has_pads = node.op_type not in CONVOLUTIONS, pads is None or any(pads)
    counts_padding = node.op_type == "AveragePool" and has_pads and attribute(node, "count_include_pad", 0)
    ends = _ends_rounding_down(node, kernel, pads)
    # MNN counts as much padding behind as there is in front.
    is_miscounted = counts_padding and (pads is None or pads[: len(kernel)] != pads[len(kernel) :] or ends)
    rebuild = partial(_rebuild_window, kernel, pads, ends, bool(is_miscounted))
    if not is_pool and len(kernel) == 3:
        reason = "MNN gets 3-D convolutions wrong"
        if pads is None or "output_shape" in node.attributes or static_size(dims(input_of(node, 1))) is None:
            return Flaw(f"{reason}, and this one's padding or filter is of no fixed size")
        return Flaw(reason, "It becomes a 2-D one.", partial(as_planes, kernel, pads))
    if is_pool and len(kernel) == 3:
        sizes = (dims(input_of(node)), dims(node.outputs[0]))
        if any(shape is None or static_size(shape[1:]) is None for shape in sizes):
            return Flaw(f"MNN gets 3-D pooling wrong, {OPEN_SIZE}")
        return Flaw("MNN gets 3-D pooling wrong", "It pools the planes, and then their depth.", rebuild)
    if is_miscounted and pads is None:
        reason, channels = "MNN miscounts SAME padding in an average", (dims(input_of(node)) or (None, None))[1]
        if mode == "SAME_LOWER" or not isinstance(channels, int):
            return Flaw(f"{reason}, {OPEN_SIZE}")
        return Flaw(reason, "It becomes a depthwise convolution.", partial(_average_as_conv, kernel, channels))
    if is_miscounted:
        return Flaw("MNN gets this padding wrong", "It becomes a Pad of its own.", rebuild)
    if ends:
        return Flaw("MNN rounds up to another number of windows", "It rounds down, with more padding behind.", rebuild)
    if mode.startswith("SAME") and node.op_type == "ConvTranspose" and pads is not None:
        return Flaw("MNN crops a transposed convolution otherwise under SAME", "The crop is spelled out.", rebuild)
    if mode == "SAME_LOWER" and node.op_type != "ConvTranspose":
        reason = "MNN has no SAME_LOWER padding"
        return Flaw(f"{reason}, {OPEN_SIZE}") if pads is None else Flaw(reason, "It is spelled out.", rebuild)
    if mode == "SAME_UPPER" and node.op_type == "Conv" and _skips_cells(node, kernel):
        reason = "Under SAME, MNN pads by a negative amount where the stride outruns the kernel"
        return Flaw(f"{reason}, {OPEN_SIZE}") if pads is None else Flaw(reason, "It is spelled out.", rebuild)
    if len(kernel) == 1 and not is_pool:
        return Flaw("MNN can leave an extra axis on a 1-D convolution", "It becomes a 2-D one.", rebuild)
    return None


def global_pool(scope: Scope, node: ir.Node) -> Flaw | None:
    count = rank(input_of(node))
    if count is None or count <= 4:
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        op = "ReduceMax" if node.op_type == "GlobalMaxPool" else "ReduceMean"
        return builder.op(op, input_of(node), axes=list(range(2, count)))

    return Flaw("MNN gets 3-D pooling wrong", "It becomes a reduction.", rewrite)


def kernel_of(node: ir.Node) -> list[int] | None:
    weights = dims(input_of(node, 1)) if node.op_type in CONVOLUTIONS else None
    sizes = attribute(node, "kernel_shape", weights and weights[2:])
    return None if static_size(sizes) is None else list(sizes)


def _pads(node: ir.Node, kernel: list[int]) -> list[int] | None:
    """None if only the runtime can work them out."""
    mode, ones, shape = attribute(node, "auto_pad", "NOTSET"), [1] * len(kernel), dims(input_of(node))
    if not mode.startswith("SAME"):
        return list(attribute(node, "pads", [0] * 2 * len(kernel)))
    window = Window(kernel, *(attribute(node, name, ones) for name in ("strides", "dilations")))
    if node.op_type == "ConvTranspose":  # its result is the input times the stride, at every size
        sizes = zip(window.reach, attribute(node, "output_padding", [0] * len(kernel)), window.strides, strict=True)
        pads = None if "output_shape" in node.attributes else halved([max(a + b - c, 0) for a, b, c in sizes])
    else:
        pads = same_pads(input_of(node), window) if shape else None
    return pads[len(kernel) :] + pads[: len(kernel)] if pads and mode == "SAME_LOWER" else pads


def _skips_cells(node: ir.Node, kernel: list[int]) -> bool:
    """By two or more, since half of one is none."""
    return any(stride > size + 1 for size, stride in zip(kernel, attribute(node, "strides", kernel), strict=True))


def _ends_rounding_down(node: ir.Node, kernel: list[int], pads: list[int] | None) -> list[int] | None:
    """The padding behind that gives a pool its windows at every size without `ceil_mode`, if MNN needs that.

    Rounding up is rounding down with stride - 1 more cells. ONNX drops a window that starts behind the input, which
    caps them at kernel - 1. MNN keeps that window, and under VALID it does not round up at all.
    """
    mode = attribute(node, "auto_pad", "NOTSET")
    if pads is None or not attribute(node, "ceil_mode", 0) or mode.startswith("SAME"):
        return None
    strides = attribute(node, "strides", [1] * len(kernel))
    rounded = [end + stride - 1 for end, stride in zip(pads[len(kernel) :], strides, strict=True)]
    capped = [min(end, size - 1) for end, size in zip(rounded, kernel, strict=True)]
    is_uneven = attribute(node, "count_include_pad", 0) and pads[: len(kernel)] != pads[len(kernel) :]
    return capped if capped != rounded or mode == "VALID" or is_uneven else None


def _average_as_conv(kernel: list[int], channels: int, builder: Builder, node: ir.Node) -> ir.Value:
    weights = builder.like(input_of(node), np.full((channels, 1, *kernel), 1 / math.prod(kernel)))
    settings = settings_of(node, without=("ceil_mode", "count_include_pad"))
    return builder.op("Conv", input_of(node), weights, group=channels, **settings)


def _rebuild_window(
    kernel: list[int], pads: list[int] | None, ends: list[int] | None, pads_apart: bool, builder: Builder, node: ir.Node
) -> ir.Value:
    data, count = input_of(node), len(kernel)
    settings = settings_of(node) | {"kernel_shape": kernel}
    if pads is not None:
        settings |= {"auto_pad": None, "pads": pads}
    if pads is not None and ends:
        settings |= {"ceil_mode": None, "count_include_pad": None, "pads": pads[:count] + ends}
    if pads is not None and pads_apart:
        data = builder.op("Pad", data, pads=[0, 0, *pads[:count], 0, 0, *pads[count:]])
        behind = zip(settings["pads"][count:], pads[count:], strict=True)
        settings["pads"] = [0] * count + [end - padded for end, padded in behind]
    if count == 3 and node.op_type not in CONVOLUTIONS:
        return _pool_twice(builder, node, data, settings)
    if count > 1 or node.op_type not in CONVOLUTIONS:
        return builder.op(node.op_type, data, *node.inputs[1:], **settings)
    widths = {"kernel_shape": 1, "strides": 1, "dilations": 1, "output_shape": 1, "output_padding": 0}
    settings |= {name: [*settings[name], width] for name, width in widths.items() if name in settings}
    settings["pads"] = pads and [pads[0], 0, pads[1], 0]
    array = builder.constants.get(input_of(node, 1))
    weights = builder.op("Unsqueeze", input_of(node, 1), axes=[3]) if array is None else array[..., None]
    image = builder.op(node.op_type, builder.op("Unsqueeze", data, axes=[3]), weights, *node.inputs[2:], **settings)
    return builder.op("Reshape", image, [0, 0, -1])


def _pool_twice(builder: Builder, node: ir.Node, data: ir.Value, settings: dict[str, Any]) -> ir.Value:
    """A maximum or a mean over a box is that of its planes' results."""
    (_, channels, depth, *plane), result = dims(data) or (), dims(node.outputs[0]) or ()
    pads, given = settings["pads"], [name for name in ("kernel_shape", "strides", "dilations") if name in settings]
    across = {name: settings[name][1:] for name in given} | {"pads": [*pads[1:3], *pads[4:]]}
    along = {name: [settings[name][0], 1] for name in given} | {"pads": [pads[0], 0, pads[3], 0]}
    planes = builder.op(node.op_type, builder.op("Reshape", data, [0, -1, *plane]), **settings | across)
    columns = builder.op(node.op_type, builder.op("Reshape", planes, [0, channels, depth, -1]), **settings | along)
    return builder.op("Reshape", columns, [0, *result[1:]])
