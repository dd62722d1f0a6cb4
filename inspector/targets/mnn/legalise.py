"""Exact rewrites of what MNN lacks or gets wrong."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import all_nodes, attribute, dims, input_of, is_read, optional_input, rank, static_size
from inspector.graph.op_kinds import CONVOLUTIONS
from inspector.passes.base import Findings, Match, Pass

WINDOWED = ("Conv", "ConvTranspose", "AveragePool", "MaxPool")
_OPEN_SIZE = "and its input's size is open: fix it with --input"
_LAST_OPSET_THAT_FLATTENS = 12
_FIRST_OPSET_WITH_SCALES_BY_CHANNEL = 21


class Flaw(NamedTuple):
    """`rewrite` builds the node's result anew. It is None if there is no exact way here."""

    reason: str
    remedy: str = ""
    rewrite: Callable[[Builder, ir.Node], ir.Value] | None = None


def flaw_of(scope: Scope, node: ir.Node) -> Flaw | None:
    check = None if node.domain else _CHECKS.get(node.op_type)
    return check(scope, node) if check else None


def _softmax(scope: Scope, node: ir.Node) -> Flaw | None:
    axis = attribute(node, "axis", 1)
    if scope.opset > _LAST_OPSET_THAT_FLATTENS or axis in (-1, (rank(input_of(node)) or 0) - 1):
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        rows = builder.op(node.op_type, builder.op("Flatten", input_of(node), axis=axis), axis=1)
        return builder.op("Reshape", rows, builder.op("Shape", input_of(node)))

    return Flaw(f"MNN does not flatten the input of an old {node.op_type}", "It is flattened first.", rewrite)


def _gemm(scope: Scope, node: ir.Node) -> Flaw | None:
    alpha, beta, is_turned = attribute(node, "alpha", 1.0), attribute(node, "beta", 1.0), attribute(node, "transA", 0)
    if alpha == beta == 1 and not is_turned:
        return None

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        def scaled(value: ir.Value | None, factor: float) -> ir.Value | np.ndarray | None:
            if value is None or factor == 1:
                return value
            array, scale = builder.constants.get(value), builder.like(value, factor)
            return builder.op("Mul", value, scale) if array is None else array * scale

        rows = builder.transpose(input_of(node), (1, 0) if is_turned else (0, 1))
        operands = scaled(input_of(node, 1), alpha), scaled(optional_input(node, 2), beta)
        return builder.op("Gemm", rows, *operands, transB=attribute(node, "transB", 0))

    return Flaw("MNN does not honour all of alpha, beta and transA", "They move into the operands.", rewrite)


def _slice(scope: Scope, node: ir.Node) -> Flaw | None:
    steps = scope.constants.ints(optional_input(node, 4))
    if not steps or min(steps) > 0:
        return None
    reason, shape = "MNN misreads a Slice that runs backwards", dims(input_of(node))
    starts, ends, axes = (scope.constants.ints(optional_input(node, index)) for index in (1, 2, 3))
    axes = list(range(len(steps))) if optional_input(node, 3) is None else axes
    if starts is None or ends is None or axes is None:
        return Flaw(f"{reason}, and its bounds are computed")
    if shape is None or static_size(shape[axis] for axis in axes) is None:
        return Flaw(f"{reason}, {_OPEN_SIZE}")

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        result = input_of(node)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
            size = int(shape[axis])
            result = builder.op("Gather", result, range(size)[max(start, -size) : end : step], axis=axis % len(shape))
        return result

    return Flaw(reason, "It becomes a Gather.", rewrite)


def _window(scope: Scope, node: ir.Node) -> Flaw | None:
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
            return Flaw(f"MNN gets 3-D pooling wrong, {_OPEN_SIZE}")
        return Flaw("MNN gets 3-D pooling wrong", "It pools the planes, and then their depth.", rebuild)
    if pads_apart:
        return Flaw("MNN gets this padding wrong", "It becomes a Pad of its own.", rebuild)
    if mode == "SAME_LOWER" and node.op_type != "ConvTranspose":
        reason = "MNN has no SAME_LOWER padding"
        return Flaw(f"{reason}, {_OPEN_SIZE}") if pads is None else Flaw(reason, "It is spelled out.", rebuild)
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
    sides = zip(shape[2:], kernel, attribute(node, "strides", ones), attribute(node, "dilations", ones), strict=True)
    totals = [max((k - 1) * gap - (int(size) - 1) % stride, 0) for size, k, stride, gap in sides]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return more + less if mode == "SAME_LOWER" else less + more


def _rebuild_window(
    kernel: list[int], pads: list[int] | None, pads_apart: bool, builder: Builder, node: ir.Node
) -> ir.Value:
    data, count = input_of(node), len(kernel)
    settings = {name: attr.value for name, attr in node.attributes.items()} | {"kernel_shape": kernel}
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


def _mish(scope: Scope, node: ir.Node) -> Flaw:
    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        return builder.op("Mul", input_of(node), builder.op("Tanh", builder.op("Softplus", input_of(node))))

    return Flaw("MNN's converter has no Mish", "It is spelled out.", rewrite)


def _gelu(scope: Scope, node: ir.Node) -> Flaw | None:
    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        x = input_of(node)
        half, erf = builder.like(x, 0.5), builder.op("Erf", builder.op("Mul", x, builder.like(x, math.sqrt(0.5))))
        return builder.op("Mul", x, builder.op("Add", builder.op("Mul", erf, half), half))

    is_exact = attribute(node, "approximate", "none") == "none"
    return Flaw("MNN approximates Gelu", "It is spelled out with Erf.", rewrite) if is_exact else None


def _group_norm(scope: Scope, node: ir.Node) -> Flaw:
    groups = attribute(node, "num_groups")

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        x, neutral = input_of(node), [builder.like(input_of(node), [number] * groups) for number in (1, 0)]
        grouped, shape = builder.op("Reshape", x, [0, groups, -1]), builder.op("Shape", x)
        rows = builder.op("InstanceNormalization", grouped, *neutral, epsilon=attribute(node, "epsilon", 1e-5))
        if scope.opset >= _FIRST_OPSET_WITH_SCALES_BY_CHANNEL:
            rows = builder.op("Reshape", builder.op("Reshape", rows, shape), [0, 0, -1])
        scale, bias = (builder.op("Reshape", input_of(node, index), [-1, 1]) for index in (1, 2))
        return builder.op("Reshape", builder.op("Add", builder.op("Mul", rows, scale), bias), shape)

    return Flaw("MNN's converter has no GroupNormalization", "Each group is normalised as an instance.", rewrite)


_CHECKS: dict[str, Callable[[Scope, ir.Node], Flaw | None]] = {
    **dict.fromkeys(WINDOWED, _window),
    "Gelu": _gelu,
    "Gemm": _gemm,
    "GroupNormalization": _group_norm,
    "LogSoftmax": _softmax,
    "Mish": _mish,
    "Slice": _slice,
    "Softmax": _softmax,
}


def _apply(node: ir.Node, rewrite: Callable[[Builder, ir.Node], ir.Value], editor: Editor) -> None:
    editor.stand_in(node.outputs[0], rewrite(Builder(editor, node), node))


def _find(scope: Scope) -> Findings:
    for node in all_nodes(scope.model.graph):
        if (flaw := flaw_of(scope, node)) and flaw.rewrite:
            yield Match([node], f"{flaw.reason}. {flaw.remedy}", partial(_apply, node, flaw.rewrite))


PASS = Pass("legalise", "Legalise for MNN", "Rewrites, exactly, the ops that MNN lacks or gets wrong.", _find)
