"""Which packing each tensor of a graph gets."""

import math

import onnx_ir as ir

from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import (
    attribute,
    element_type,
    is_op,
    present_inputs,
    rank,
    shape_text,
    static_shape,
    type_text,
)
from inspector.graph.onnx_ops import BROADCASTING, UNARY
from inspector.passes.gpu import packings
from inspector.passes.gpu.ops import (
    FROM_TILES,
    IMAGE_TYPES,
    TO_BUFFER,
    TO_IMAGE,
    TO_TILES,
    multiplies_tiles,
)
from inspector.passes.gpu.packings import Image

_TO_LAST, _TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
_KEEP_LAYOUT = UNARY | BROADCASTING | {"Concat", "Pad", "Slice", "Softmax", "Split", TO_IMAGE, TO_BUFFER}
_LAYERS = {"BatchNormalization", "Conv", "ConvTranspose", "Gemm", "InstanceNormalization", "MatMul", FROM_TILES}


def why_no_image(value: ir.Value) -> str | None:
    shape = static_shape(value)
    if element_type(value) not in IMAGE_TYPES:
        return f"{value.name} is {type_text(value)}, and an image holds float32 or float16"
    if shape is None:
        return f"the size of {value.name} is not known"
    if len(shape) > 4 or 0 in shape:
        return f"{value.name} is {shape_text(shape)}, and an image holds up to four axes, none of them empty"
    return None


class Layouts:
    """How each tensor is laid out on the GPU."""

    def __init__(self, graph: ir.Graph) -> None:
        self._channels_last = _channels_last(graph)

    def of_activation(self, value: ir.Value) -> Image | None:
        shape, node = static_shape(value), value.producer()
        if shape is None or why_no_image(value):
            return None
        if node is not None and (is_op(node, TO_TILES, domain=OWN_DOMAIN) or multiplies_tiles(node)):
            return Image(packings.IN_OUT_HEIGHT, (*shape, 1))
        if len(shape) == 4:
            return Image(packings.IN_OUT_CHANNEL, shape, None if value in self._channels_last else _TO_LAST)
        batch, rest = (shape[0], shape[1:]) if len(shape) > 1 else (1, shape)
        return Image(packings.IN_OUT_CHANNEL, (batch, *[1] * (3 - len(rest)), *rest))

    def of_weight(self, node: ir.Node, index: int) -> Image | None:
        """For a constant input. None for one that is an argument of the kernel, like a scalar or Resize's scales."""
        value, op = node.inputs[index], node.op_type.removeprefix("Fused")
        shape = None if value is None or why_no_image(value) else static_shape(value)
        if value is None or shape is None or node.domain not in ("", OWN_DOMAIN):
            return None
        if op not in _LAYERS and (math.prod(shape) == 1 or op not in (*BROADCASTING, "Concat")):
            return None
        if multiplies_tiles(node):
            return Image(packings.WINOGRAD_FILTER, shape)
        if op in ("Conv", "ConvTranspose") and index == 1:
            return _filter(op, shape, attribute(node, "group", 1))
        if op in ("Gemm", "MatMul") and index < 2 and len(shape) > 1:
            # The four lanes run along the axis that the product sums over.
            sums_rows = bool(index) != bool(attribute(node, "transB" if index else "transA", 0))
            packing = packings.IN_OUT_HEIGHT if sums_rows else packings.IN_OUT_WIDTH
            return Image(packing, (math.prod(shape[:-2]), *shape[-2:], 1))
        if max(shape, default=1) == math.prod(shape):
            return Image(packings.ARGUMENT, (math.prod(shape),))
        is_first = rank(node.outputs[0]) == 4 and node.outputs[0] not in self._channels_last
        return Image(packings.IN_OUT_CHANNEL, (*[1] * (4 - len(shape)), *shape), _TO_LAST if is_first else None)


def _filter(op: str, shape: tuple[int, ...], groups: int) -> Image:
    first, second, height, width = (*shape[:2], 1, shape[2]) if len(shape) == 3 else shape
    if groups > 1 and groups == (first if op == "ConvTranspose" else groups * second):
        return Image(packings.DW_CONV2D_FILTER, (groups, first * second // groups, height, width), (2, 3, 0, 1))
    return Image(packings.CONV2D_FILTER, (first, second, height, width), (2, 3, 0, 1) if op == "Conv" else (2, 3, 1, 0))


def _channels_last(graph: ir.Graph) -> set[ir.Value]:
    """The tensors on the far side of the Transposes at a channels-last model's borders."""
    pending = []
    for node in (node for node in graph if is_op(node, "Transpose")):
        perm = tuple(attribute(node, "perm", ()))
        pending += list(node.outputs) if perm == _TO_LAST else present_inputs(node) if perm == _TO_FIRST else []
    found, crossed = set[ir.Value](), set[ir.Node]()
    while pending:
        value = pending.pop()
        if value in found or rank(value) != 4 or value.is_initializer():
            continue
        found.add(value)
        for each in (value.producer(), *value.consumers()):
            if each is not None and each.op_type in _KEEP_LAYOUT and each not in crossed:
                crossed.add(each)
                pending += [*present_inputs(each), *each.outputs]
    return found
