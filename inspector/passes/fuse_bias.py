"""A constant Add goes into the bias of the layer before it. MatMul of matrices becomes Gemm to hold one."""

from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import why_shared
from inspector.passes.base import Findings, Match, Pass, refuse
from inspector.passes.linear_layers import LINEAR_OPS, LinearLayer


def find(scope: Scope) -> Findings:
    for node in scope.nodes(*LINEAR_OPS):
        layer, output = LinearLayer.of(node), node.outputs[0]
        if layer is None or not layer.can_hold_bias:
            continue
        for reader in output.consumers():
            affine = layer.affine(scope.constants, reader, output) if reader.op_type in ("Add", "Sub") else None
            if affine is None or (affine[0] != 1).any():
                continue
            try:
                if reason := why_shared(output, reader):
                    raise Refused(reason)
                bias = layer.stored(layer.bias(scope.constants) + affine[1])
            except Refused as refusal:
                yield refuse(reader, str(refusal))
                continue
            yield Match([node, reader], f"{reader.name} becomes its bias.", partial(_fuse, layer, reader, bias))


def _fuse(layer: LinearLayer, add: ir.Node, bias: np.ndarray, editor: Editor) -> None:
    layer.set_bias(editor, bias)
    editor.absorb(layer.node, add)


PASS = Pass(
    "fuse-bias",
    "Fuse bias",
    "Moves an Add into the Conv, ConvTranspose or Gemm before it, and turns MatMul and Add into Gemm.",
    find,
    "Not fused",
)
