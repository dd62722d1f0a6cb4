"""A batch norm with no γ and β of its own takes them from the Mul and Add after it, as Caffe's BatchNorm and Scale."""

from collections.abc import Container
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, input_of, is_op, only_reader, rank
from inspector.passes.base import Findings, Match
from inspector.passes.linear_layers import LinearLayer


def find(scope: Scope, taken: Container[ir.Node]) -> Findings:
    constants = scope.constants
    for node in scope.nodes("BatchNormalization"):
        gamma, beta = (constants.get(input_of(node, index)) for index in (1, 2))
        axes, is_training = rank(node.outputs[0]), len(node.outputs) > 1 or attribute(node, "training_mode", 0)
        if (
            gamma is None
            or beta is None
            or (gamma != 1).any()
            or beta.any()
            or gamma.ndim != 1
            or is_training
            or not axes
        ):
            continue
        layer, chain, parameters = LinearLayer(node, gamma.size, axes, 1), [node], [gamma, beta]
        for index, op in enumerate(("Mul", "Add")):
            data = chain[-1].outputs[0]
            reader = only_reader(data)
            if reader is None or not is_op(reader, op) or reader in taken:
                continue
            if affine := layer.affine(constants, reader, data):
                chain.append(reader)
                parameters[index] = affine[index].astype(gamma.dtype)
        if len(chain) > 1:
            roles = " and ".join("gamma" if each.op_type == "Mul" else "beta" for each in chain[1:])
            yield Match(chain, f"It takes its {roles} from {chain[-1].name}.", partial(_merge, chain, parameters))


def _merge(chain: list[ir.Node], parameters: list[np.ndarray], editor: Editor) -> None:
    editor.set_input(chain[0], 1, parameters[0], "gamma")
    editor.set_input(chain[0], 2, parameters[1], "beta")
    editor.absorb(*chain)
