"""Relu and Relu6 agree on any input that stays under 6, and two leaks on any that stays over 0.

Only their settings then tell them apart.
"""

import math
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.facts import Activation, SourceFacts, as_activation
from inspector.compare.pairing.pairs import Pairing
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.editor import Scope
from inspector.graph.kinds import Kind, bounds_of, kind_of
from inspector.graph.nodes import present_inputs
from inspector.graph.precision import LARGEST_HALF

_LEAKS = {"Elu": -1.0, "LeakyRelu": -LARGEST_HALF}
"""Times alpha, what each makes of the lowest number."""


def unseen_ceilings(trial: Trial, pairing: Pairing) -> Iterator[Doubt]:
    """For tensors that agree, and come from activations that differ far from 0."""
    facts, constants = SourceFacts(trial.reference, trial.progress), Scope(trial.subject.model).constants
    for pair in pairing.pairs if trial.subject.runner.can_be_fed else ():
        if pair.node is None or pair.source not in trial.reference.files:
            continue
        theirs = _from_bounds(*bounds) if (bounds := bounds_of(pair.node)) else as_activation(constants, pair.node)
        if theirs is None or (their_ends := _far_ends(theirs)) is None:
            continue
        source, converted = trial.reference.source.tensors[pair.source], trial.tensors[pair.converted]
        if any(_is_alike(node) for value in (source, converted) for node in _neighbours(value)):
            continue  # two ops may share the work of one
        ours = facts.activation(source)
        if ours and (ends := _far_ends(ours)) is not None and not np.allclose(ends, their_ends, 1e-2):
            text = f"{pair.converted} applies {theirs} and the source {ours}, and this input never tells them apart"
            yield Doubt(Reason.CEILING, text, pair.source)


def _from_bounds(low: float, high: float) -> Activation:
    return Activation("Relu", {}) if (low, high) == (0, math.inf) else Activation("Clip", {}, (low, high))


def _far_ends(activation: Activation) -> tuple[float, float] | None:
    """What it makes of a very low number, and its upper bound."""
    if activation.op_type in _LEAKS:
        return _LEAKS[activation.op_type] * activation.attributes.get("alpha", 0), math.inf
    if activation.op_type not in ("Relu", "Clip"):
        return None
    low, high = activation.bounds or (0, None)
    return -LARGEST_HALF if low is None else max(
        low, -LARGEST_HALF
    ), math.inf if high is None or high >= LARGEST_HALF else high


def _is_alike(node: ir.Node) -> bool:
    return Kind.CLIP in kind_of(node) or node.op_type in _LEAKS


def _neighbours(value: ir.Value) -> Iterator[ir.Node]:
    """The nodes just before its producer, and its readers."""
    for each in present_inputs(node) if (node := value.producer()) is not None else ():
        if (before := each.producer()) is not None:
            yield before
    readers = list(value.consumers())
    for reader in readers:
        yield reader
        if kind_of(reader) & (Kind.COPY | Kind.TRANSPOSE):
            readers += reader.outputs[0].consumers()
