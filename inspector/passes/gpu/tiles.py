"""The two transforms of Winograd F(2x2, 3x3) as ONNX functions. Their bodies suit every opset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.nodes import input_of, is_op, optional_input
from inspector.passes.gpu.ops import FROM_TILES, TO_TILES

_B_T = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
_A_T = np.array([[1, 1, 1, 0], [0, 1, -1, -1]])


@dataclass(frozen=True)
class Tiling:
    """A 3x3 convolution of [batch, inward, height, width]. `pads` are top, left, bottom and right."""

    batch: int
    inward: int
    height: int
    width: int
    outward: int
    pads: tuple[int, ...]
    dtype: np.dtype

    @property
    def result(self) -> tuple[int, int]:
        top, left, bottom, right = self.pads
        return self.height + top + bottom - 2, self.width + left + right - 2

    @property
    def grid(self) -> tuple[int, int]:
        return (self.result[0] + 1) // 2, (self.result[1] + 1) // 2

    @property
    def overhang(self) -> tuple[int, int]:
        """The rows and columns of the last tiles that lie beyond an odd edge."""
        return self.result[0] % 2, self.result[1] % 2

    @property
    def count(self) -> int:
        return self.batch * self.grid[0] * self.grid[1]

    @property
    def label(self) -> str:
        sizes = (self.batch, self.inward, self.height, self.width, self.outward, *self.pads)
        return "_".join(map(str, (*sizes, self.dtype.name)))


class _Body:
    def __init__(self, opset: int) -> None:
        self.opset, self.nodes = opset, list[ir.Node]()

    def op(self, op_type: str, *operands: ir.Value | np.ndarray, **attributes: Any) -> ir.Value:
        inputs = [
            each if isinstance(each, ir.Value) else self.op("Constant", value=ir.tensor(each)) for each in operands
        ]
        name = f"tiles_{op_type}_{len(self.nodes)}"
        self.nodes.append(ir.node(op_type, inputs, attributes, outputs=[ir.Value(name=name)], name=name))
        return self.nodes[-1].outputs[0]

    def reshape(self, value: ir.Value, *shape: int) -> ir.Value:
        if self.opset < 9:  # its Constant holds floats only
            return self.op("Reshape", value, self.op("Cast", np.array(shape, np.float64), to=ir.DataType.INT64))
        return self.op("Reshape", value, np.array(shape, np.int64))


def input_transform(tiling: Tiling, opset: int) -> ir.Function:
    """V = Bᵀ d B, as [16, inward, tiles]. Each of the 16 is a strided convolution of each plane."""
    body, data = _Body(opset), ir.Value(name="X")
    top, left, bottom, right = tiling.pads
    pads = [top, left, bottom + tiling.overhang[0], right + tiling.overhang[1]]
    kernels = np.kron(_B_T, _B_T).reshape(16, 1, 4, 4).astype(tiling.dtype)
    planes = body.reshape(data, -1, 1, tiling.height, tiling.width)
    tiles = body.op("Conv", planes, kernels, strides=[2, 2], pads=pads)
    tiles = body.reshape(tiles, tiling.batch, tiling.inward, 16, -1)
    result = body.reshape(body.op("Transpose", tiles, perm=[2, 1, 0, 3]), 16, tiling.inward, tiling.count)
    graph = ir.Graph([data], [result], nodes=body.nodes, opset_imports={"": opset})
    return ir.Function(OWN_DOMAIN, TO_TILES, tiling.label, graph=graph, attributes=())


def inverse_transform(tiling: Tiling, has_bias: bool, fused: ir.Function | None, opset: int) -> ir.Function:
    """Y = Aᵀ m A, then the bias and whatever follows the Conv in `fused`. The filter's input goes unread."""
    graph = _plain_conv(has_bias, opset) if fused is None else fused.graph.clone()
    conv, body = next(node for node in graph if is_op(node, "Conv")), _Body(opset)
    kernels = np.kron(_A_T, _A_T).T.reshape(16, 1, 2, 2).astype(tiling.dtype)
    products = body.reshape(input_of(conv), 16, tiling.outward, tiling.batch, -1)
    tiles = body.reshape(body.op("Transpose", products, perm=[2, 1, 0, 3]), -1, 16, *tiling.grid)
    planes = body.op("ConvTranspose", tiles, kernels, strides=[2, 2], pads=[0, 0, *tiling.overhang])
    result = body.reshape(planes, tiling.batch, tiling.outward, *tiling.result)
    if has_bias and (bias := optional_input(conv, 2)) is not None:
        result = body.op("Add", result, body.reshape(bias, -1, 1, 1))
    graph.insert_before(conv, body.nodes)
    conv.outputs[0].replace_all_uses_with(result, replace_graph_outputs=True)
    graph.remove(conv, safe=True)
    overload = f"{tiling.label}_{int(has_bias)}_{fused.overload if fused else 'plain'}"
    declared = list(fused.attributes.values()) if fused else []
    return ir.Function(OWN_DOMAIN, FROM_TILES, overload, graph=graph, attributes=declared)


def _plain_conv(has_bias: bool, opset: int) -> ir.Graph:
    inputs = [ir.Value(name=name) for name in ("XWB" if has_bias else "XW")]
    conv = ir.node("Conv", inputs)
    return ir.Graph(inputs, conv.outputs, nodes=[conv], opset_imports={"": opset})
