"""Folds that went wrong. A right one has s = γ / √(σ² + ε), W′ = s·W and b′ = s·(b − μ) + β."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.facts import BatchNorm
from inspector.compare.causes.registry import Proposals, Suspect, cause
from inspector.compare.reports.numbers import short_number
from inspector.graph.editor import Editor
from inspector.graph.nodes import name_of
from inspector.graph.permutations import permute
from inspector.passes.linear_layers import LinearLayer

_USUAL_EPSILONS = (1e-5, 1e-3, 1e-4, 1e-2, 1e-6, 0.0, 0.1)


def _folded(suspect: Suspect) -> Iterator[tuple[ir.Value, BatchNorm]]:
    layer = LinearLayer.of(suspect.node)
    for value in suspect.candidates if layer and layer.can_hold_bias and suspect.weights is not None else ():
        norm = suspect.facts.batch_norm(value)
        if layer and norm and norm.statistics.gamma.shape == (layer.channels,):
            yield value, norm


@cause("epsilon")
def folded_epsilon(suspect: Suspect) -> Proposals:
    for value, norm in _folded(suspect):
        right, variance = norm.statistics.epsilon, norm.statistics.variance
        for wrong in dict.fromkeys([*_USUAL_EPSILONS, *_measured_epsilon(suspect, value, norm)]):
            if not np.isclose(wrong, right, 1e-3, 0) and (variance + wrong > 0).all():
                ratio, beta = np.sqrt((variance + wrong) / (variance + right)), norm.statistics.beta
                sentence = f"Folded with epsilon {short_number(wrong)}; the source has {short_number(right)}"
                yield sentence, partial(_rescale, ratio, beta - ratio * beta)


def _measured_epsilon(suspect: Suspect, value: ir.Value, norm: BatchNorm) -> list[float]:
    """A wrong epsilon stretches each channel about β, by a factor that gives it away."""
    expected, order = suspect.facts.reference.load(name_of(value)), suspect.fault.pair.origin.axes
    actual = suspect.fault.run(name_of(suspect.node.outputs[0]))
    if expected is None or actual is None or len(order or expected.shape) != expected.ndim:
        return []
    if (permute(expected.shape, order) if order else expected.shape) != actual.shape:
        return []
    statistics = norm.statistics
    arrays = (expected.transpose(order), actual)
    a, b = (np.moveaxis(each, 1, 0).reshape(len(statistics.beta), -1) - statistics.beta[:, None] for each in arrays)
    with np.errstate(all="ignore"):
        squared_ratio = (a * a).sum(1) / (b * b).sum(1)
        estimate = np.nanmedian((statistics.variance + statistics.epsilon) * squared_ratio - statistics.variance)
    return [float(f"{estimate:.{digits}g}") for digits in (1, 3)] if 0 < estimate < np.inf else []


@cause("bias-not-scaled")
def bias_not_scaled(suspect: Suspect) -> Proposals:
    for _, norm in _folded(suspect):
        if norm.bias.ndim == 1 and norm.bias.any():
            missing = (norm.statistics.scale - 1) * norm.bias
            sentence = f"Its bias was not scaled in the fold, and is off by up to {np.abs(missing).max():.3g}"
            yield sentence, partial(_rescale, np.ones_like(missing), missing)


def _rescale(scale: np.ndarray, shift: np.ndarray, editor: Editor, node: ir.Node) -> None:
    layer = LinearLayer.of(node)
    assert layer is not None
    bias = layer.stored(layer.bias(editor.constants) * scale + shift)
    if (scale != 1).any():
        editor.set_input(node, 1, layer.scaled_weights(editor.constants, scale))
    layer.set_bias(editor, bias)
