"""The convolutions and pools that MNN gets wrong."""

from functools import partial
from typing import Any

import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import OPEN_SIZE, Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, dims, input_of, is_read, static_size
from inspector.graph.onnx_ops import CONVOLUTIONS
from inspector.lowering.windows import Window, same_pads
from inspector.passes.legalise.spelling import settings_of

WINDOWED = ("Conv", "ConvTranspose", "AveragePool", "MaxPool")


def window(scope: Scope, node: ir.Node) -> Flaw | None:
    kernel = kernel_of(node)
    if kernel is None or any(map(is_read, node.outputs[1:])):
        return None
    pads, mode = _pads(node, kernel), attribute(node, "auto_pad", "NOTSET")
    is_pool, has_pads = node.op_type not in CONVOLUTIONS, pads is not None and any(pads)
    counts_padding = node.op_type == "AveragePool" and has_pads and attribute(node, "count_include_pad", 0)
    is_uneven = pads is not None and pads[: len(kernel)] != pads[len(kernel) :]
    pads_apart = (counts_padding and is_uneven) or (node.op_type == "Conv" and len(kernel) == 3 and has_pads)
    rebuild = partial(_rebuild_window, kernel, pads, bool(pads_apart))
    if pads_apart and attribute(node, "ceil_mode", 0):
        return Flaw("MNN miscounts uneven padding in an average with ceil_mode")
    if is_pool and len(kernel) == 3:
        sizes = (dims(input_of(node)), dims(node.outputs[0]))
        if any(shape is None or static_size(shape[1:]) is None for shape in sizes):
            return Flaw(f"MNN gets 3-D pooling wrong, {OPEN_SIZE}")
        return Flaw("MNN gets 3-D pooling wrong", "It pools the planes, and then their depth.", rebuild)
    if pads_apart:
        return Flaw("MNN gets this padding wrong", "It becomes a Pad of its own.", rebuild)
    if mode == "SAME_LOWER" and node.op_type != "ConvTranspose":
        reason = "MNN has no SAME_LOWER padding"
        return Flaw(f"{reason}, {OPEN_SIZE}") if pads is None else Flaw(reason, "It is spelled out.", rebuild)
    if len(kernel) == 1 and not is_pool:
        return Flaw("MNN can leave an extra axis on a 1-D convolution", "It becomes a 2-D one.", rebuild)
    return None


def kernel_of(node: ir.Node) -> list[int] | None:
    weights = dims(input_of(node, 1)) if node.op_type in CONVOLUTIONS else None
    sizes = attribute(node, "kernel_shape", weights and weights[2:])
    return None if static_size(sizes) is None else list(sizes)


def _pads(node: ir.Node, kernel: list[int]) -> list[int] | None:
    """None if only the runtime can work them out."""
    mode, ones, shape = attribute(node, "auto_pad", "NOTSET"), [1] * len(kernel), dims(input_of(node))
    if not mode.startswith("SAME"):
        return list(attribute(node, "pads", [0] * 2 * len(kernel)))
    if node.op_type == "ConvTranspose" or shape is None or static_size(shape[2:]) is None:
        return None
    strides, dilations = (attribute(node, name, ones) for name in ("strides", "dilations"))
    pads = same_pads(input_of(node), Window(kernel, strides, dilations))
    return pads[len(kernel) :] + pads[: len(kernel)] if pads and mode == "SAME_LOWER" else pads


def _rebuild_window(
    kernel: list[int], pads: list[int] | None, pads_apart: bool, builder: Builder, node: ir.Node
) -> ir.Value:
    data, count = input_of(node), len(kernel)
    settings = settings_of(node) | {"kernel_shape": kernel}
    if pads is not None:
        settings |= {"auto_pad": None, "pads": pads}
    if pads is not None and pads_apart:
        data = builder.op("Pad", data, pads=[0, 0, *pads[:count], 0, 0, *pads[count:]])
        settings["pads"] = [0] * 2 * count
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
