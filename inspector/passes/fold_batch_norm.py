"""Batch norm, and per-channel Mul and Add, go into the weights of the layer before them.

s = γ / √(σ² + ε)        W′ = s·W        b′ = s·(b − μ) + β
"""

from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, input_of, is_op, only_reader, present_inputs, produced_by, why_shared
from inspector.graph.onnx_ops import ACTIVATIONS
from inspector.graph.origins import add_sources, set_origin
from inspector.passes.base import Findings, Match, Pass, refuse
from inspector.passes.fold_review import Fold, Statistics
from inspector.passes.linear_layers import LINEAR_OPS, LinearLayer, constant_or_refuse, why_not_constant


def find(scope: Scope) -> Findings:
    reasons: dict[ir.Node, str | None] = {}
    for node in scope.nodes(*LINEAR_OPS):
        layer = LinearLayer.of(node)
        if layer is not None and (match := _match(scope.constants, layer, reasons)):
            reasons.update(dict.fromkeys(match.nodes))
            yield match
    for node in scope.nodes("BatchNormalization"):
        if reason := reasons[node] if node in reasons else _why_nothing_takes(node):
            yield refuse(node, reason)


def _match(constants: Constants, layer: LinearLayer, reasons: dict[ir.Node, str | None]) -> Match | None:
    """The longest chain after the layer that folds. A batch norm that ends the chain gets its reason."""
    chain: list[ir.Node] = []
    scale, shift, statistics = np.ones(layer.channels), np.zeros(layer.channels), None
    data = layer.node.outputs[0]
    while (reader := only_reader(data)) is not None:
        if is_op(reader, "BatchNormalization") and input_of(reader) is data:
            try:
                found = _statistics(constants, layer, reader)
            except Refused as refusal:
                reasons[reader] = str(refusal)
                break
            statistics, step = statistics or found, (found.scale, found.beta - found.mean * found.scale)
        elif (affine := layer.affine(constants, reader, data)) is not None:
            step = affine
        else:
            break
        scale, shift = scale * step[0], shift * step[0] + step[1]
        chain.append(reader)
        data = reader.outputs[0]
    if statistics is None and (scale == 1).all():
        return None
    try:
        weights = input_of(layer.node, 1)
        if not constants.is_constant(weights):
            raise Refused(f"the weights of {layer.node.name} are {why_not_constant(weights)}")
        before = layer.bias(constants)
    except Refused as refusal:
        reasons.update(dict.fromkeys(chain, str(refusal)))
        return None
    names = tuple(node.name or "" for node in chain)
    fold = Fold(layer.node.name or "", names, statistics, scale, before * scale + shift)
    explanation = f"{' and '.join(names)} {'goes' if len(names) == 1 else 'go'} into its weights and bias."
    return Match([layer.node, *chain], explanation, partial(_fold, layer, chain, fold), fold)


def _statistics(constants: Constants, layer: LinearLayer, node: ir.Node) -> Statistics:
    if attribute(node, "training_mode", 0) or any(value.name for value in node.outputs[1:]):
        raise Refused("it is in training mode, so it uses each batch's own statistics")
    if layer.axis != 1:
        raise Refused(f"it scales axis 1, but the weight columns of {layer.node.name} make axis {layer.axis}")
    roles = zip(present_inputs(node)[1:], ("its gamma", "its beta", "its mean", "its variance"), strict=True)
    gamma, beta, mean, variance = arrays = [constant_or_refuse(constants, value, role) for value, role in roles]
    if any(array.shape != (layer.channels,) for array in arrays):
        raise Refused("its statistics are not one value per channel")
    epsilon = float(np.float32(attribute(node, "epsilon", 1e-5)))
    if not (variance + epsilon > 0).all():
        raise Refused("the variance plus epsilon is not positive in every channel")
    return Statistics(gamma, beta, mean, variance, epsilon)


def _why_nothing_takes(node: ir.Node) -> str:
    data = input_of(node)
    producer = data.producer()
    if producer is None:
        return "it reads a graph input, so there are no weights before it"
    if is_op(producer, *LINEAR_OPS, "BatchNormalization"):
        return why_shared(data, node) or f"{producer.name} has no weights that can take it"
    before = produced_by(input_of(producer), *LINEAR_OPS) if is_op(producer, *ACTIVATIONS, "PRelu") else None
    if before is not None:
        return f"the activation {producer.name} lies between it and {before.name}"
    return f"it follows {producer.name} ({producer.op_type}), which has no weights that can take it"


def _fold(layer: LinearLayer, chain: list[ir.Node], fold: Fold, editor: Editor) -> None:
    weights, bias = layer.scaled_weights(editor.constants, fold.scale), layer.stored(fold.bias)
    editor.set_input(layer.node, 1, weights)
    needs_bias = bias.any() or len(layer.node.inputs) > 2
    if needs_bias and not layer.can_hold_bias:
        add = Builder(editor, chain[-1]).node("Add", layer.node.outputs[0], bias)
        add_sources(layer.node, *chain)
        set_origin(layer.node.outputs[0], None)
        editor.absorb(add, *chain)
        return
    if needs_bias:
        layer.set_bias(editor, bias)
    editor.absorb(layer.node, *chain)


PASS = Pass(
    "fold-batch-norm",
    "Fold batch norm",
    "Moves batch norm and per-channel Mul and Add into the weights of the layer before them.",
    find,
    "Not folded",
)
