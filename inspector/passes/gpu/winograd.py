"""A 3x3 convolution becomes an input transform, a MatMul and an inverse transform: F(2x2, 3x3)."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import (
    attribute,
    dims,
    element_type,
    graph_of,
    input_of,
    is_op,
    name_of,
    optional_input,
    set_input_roles,
    shape_text,
    static_shape,
    type_text,
)
from inspector.graph.precision import LARGEST_HALF
from inspector.graph.shapes import set_shape
from inspector.passes.base import Findings, Match, Pass, counted, refuse
from inspector.passes.gpu.ops import IMAGE_TYPES, new_node, set_inputs
from inspector.passes.gpu.packings import IMAGE_LIMIT, winograd_filter
from inspector.passes.gpu.tiles import Tiling, input_transform, inverse_transform

_WINDOW = ("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")


@dataclass(frozen=True)
class Replaced:
    """What an inverse transform keeps of its convolution. The filter cannot be had back exactly from G g Gᵀ."""

    fused: ir.Function | None
    window: tuple[ir.Attr, ...]
    kernel_name: str
    kernel: np.ndarray


def replaced_by(inverse: ir.Node) -> Replaced:
    return inverse.meta["replaced"]


class _OtherFilter(Refused):
    """Most of a model's convolutions may be such, so they share a refusal for each size."""


def find(scope: Scope) -> Findings:
    others = defaultdict[str, list[ir.Node]](list)
    for node in scope.model.graph:
        if not (is_op(node, "Conv") or is_op(node, "FusedConv", domain=OWN_DOMAIN)):
            continue
        try:
            tiling = _tiling(scope, node)
        except _OtherFilter as refusal:
            others[str(refusal)].append(node)
            continue
        except Refused as refusal:
            yield refuse(node, str(refusal))
            continue
        direct = 9 * tiling.batch * tiling.result[0] * tiling.result[1]
        explanation = (
            f"It runs on {counted(tiling.count, 'tile')} of 2×2, "
            f"with {16 * tiling.count / direct:.0%} of the direct multiplications."
        )
        yield Match([node], explanation, partial(_rewrite, node, tiling))
    for reason, nodes in others.items():
        first = refuse(nodes[0], reason)
        title = f"{first.title}, and {len(nodes) - 1} more like it" if nodes[1:] else first.title
        yield replace(first, title=title, nodes=tuple(map(name_of, nodes)))


def _tiling(scope: Scope, conv: ir.Node) -> Tiling:
    data, kernel = input_of(conv), scope.constants.get(input_of(conv, 1))
    if kernel is None:
        raise Refused("its filter is not a constant")
    if kernel.shape[2:] != (3, 3):
        raise _OtherFilter(f"its filter is {shape_text(kernel.shape[2:])}, not 3×3")
    if (groups := attribute(conv, "group", 1)) != 1:
        raise Refused("it is depthwise" if kernel.shape[1] == 1 else f"it has {groups} groups, not 1")
    for name in ("stride", "dilation"):
        if set(steps := attribute(conv, f"{name}s", [1])) != {1}:
            raise Refused(f"its {name} is {shape_text(steps)}, not 1")
    if element_type(data) not in IMAGE_TYPES:
        raise Refused(f"it is {type_text(data)}, and an image holds float32 or float16")
    shape = static_shape(data)
    if shape is None or len(shape) != 4:
        raise Refused(f"its input's shape is not known: {shape_text(dims(data))}")
    is_same = attribute(conv, "auto_pad", "").startswith("SAME")
    pads = (1, 1, 1, 1) if is_same else tuple(attribute(conv, "pads", (0, 0, 0, 0)))
    tiling = Tiling(shape[0], shape[1], shape[2], shape[3], kernel.shape[0], pads, kernel.dtype)
    if min(*shape, *tiling.result) < 1:
        raise Refused("it has nothing to compute")
    _check_limits(tiling)
    if kernel.dtype == np.float16 and np.abs(winograd_filter(kernel.astype(np.float32))).max() > LARGEST_HALF:
        raise Refused("its transformed filter overflows float16")
    return tiling


def _check_limits(tiling: Tiling) -> None:
    for what, pixels in (
        (f"16 × {tiling.inward} input channels", 16 * tiling.inward),
        (f"16 × {tiling.outward} output channels", 16 * tiling.outward),
        ("its tiles", tiling.count),
    ):
        if pixels >= IMAGE_LIMIT:
            raise Refused(f"{what} need {pixels} pixels, which is not below the image limit of {IMAGE_LIMIT}")


def _rewrite(conv: ir.Node, tiling: Tiling, editor: Editor) -> None:
    """The convolution's node becomes the inverse transform, so its name, output and origin stay as they are."""
    graph, name, (data, weight, *others) = graph_of(conv), name_of(conv), conv.inputs
    kernel = editor.constants.get(weight)
    assert data is not None and weight is not None and kernel is not None
    fused = editor.model.functions[conv.op_identifier()] if conv.domain else None
    has_bias = optional_input(conv, 2) is not None

    forward = editor.register(input_transform(tiling, editor.opset))
    tiles = new_node(editor, forward, [data], name, conv, pads=list(tiling.pads))
    set_shape(tiles.outputs[0], (16, tiling.inward, tiling.count))
    transformed = editor.weight(graph, winograd_filter(kernel), f"{name}/winograd_filter")
    product = new_node(editor, ("", "MatMul", ""), [transformed, tiles.outputs[0]], name, conv)
    set_shape(product.outputs[0], (16, tiling.outward, tiling.count))
    set_input_roles(product, ["filter", "tiles"])
    graph.insert_before(conv, [tiles, product])

    window = tuple(conv.attributes.pop(key) for key in _WINDOW if key in conv.attributes)
    conv.meta["replaced"] = Replaced(fused, window, name_of(weight), kernel)
    conv.domain, conv.op_type, conv.overload = editor.register(inverse_transform(tiling, has_bias, fused, editor.opset))
    set_inputs(editor, conv, [product.outputs[0], None, *others])  # so that the diff lines the bias up
    set_input_roles(conv, ["tiles", "W", "B"])


PASS = Pass(
    "winograd",
    "Winograd",
    "Turns a 3×3 convolution into an input transform, a MatMul and an inverse transform, F(2×2, 3×3). "
    "A MACE file holds each ticked one as a Conv2D with wino_block_size 2, "
    "which can make MACE's second inference wrong.",
    find,
    "Left as a direct convolution",
    warning="Once two Winograd layers differ in size, only MACE's first inference is right: "
    "later ones use scratch images that it has given up. MACE's own converter leaves Winograd off",
)
