"""Relu and Relu6 agree on any input that stays under 6, so only their settings tell them apart."""

import math
from collections.abc import Iterator

import onnx_ir as ir

from inspector.compare.causes.facts import Activation, SourceFacts, as_activation
from inspector.compare.pairing.pairs import Pairing
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.editor import Scope
from inspector.graph.kinds import Kind, bounds_of, kind_of
from inspector.graph.nodes import present_inputs
from inspector.graph.precision import LARGEST_HALF


def unseen_ceilings(trial: Trial, pairing: Pairing) -> Iterator[Doubt]:
    """For tensors that agree, and come from activations with different upper bounds."""
    facts, constants = SourceFacts(trial.reference, trial.progress), Scope(trial.subject.model).constants
    for pair in pairing.pairs if trial.subject.runner.can_be_fed else ():
        if pair.node is None or pair.source not in trial.reference.files:
            continue
        theirs = _from_bounds(*bounds) if (bounds := bounds_of(pair.node)) else as_activation(constants, pair.node)
        if theirs is None or (their_ceiling := _ceiling(theirs)) is None:
            continue
        source, converted = trial.reference.source.tensors[pair.source], trial.tensors[pair.converted]
        if any(Kind.CLIP in kind_of(node) for value in (source, converted) for node in _neighbours(value)):
            continue  # two ops may share the work of one
        ours = facts.activation(source)
        if ours and (ceiling := _ceiling(ours)) is not None and not math.isclose(ceiling, their_ceiling, rel_tol=1e-2):
            text = f"{pair.converted} applies {theirs} and the source {ours}, and this input never tells them apart"
            yield Doubt(Reason.CEILING, text, pair.source)


def _from_bounds(low: float, high: float) -> Activation:
    return Activation("Relu", {}) if (low, high) == (0, math.inf) else Activation("Clip", {}, (low, high))


def _ceiling(activation: Activation) -> float | None:
    if activation.op_type not in ("Relu", "Clip"):
        return None
    bound = activation.bounds[1] if activation.bounds else None
    return math.inf if bound is None or bound >= LARGEST_HALF else bound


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
