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
from inspector.graph.constants import Constants
from inspector.graph.editor import Scope
from inspector.graph.formats import format_of
from inspector.graph.kinds import KEEPS_VALUES, Kind, bounds_of, kind_of
from inspector.graph.nodes import input_of, is_op, name_of, present_inputs, upstream
from inspector.graph.precision import LARGEST_HALF
from inspector.graph.settings import does_the_work_of

_LEAKS = {"Elu": -1.0, "LeakyRelu": -LARGEST_HALF}
"""Times alpha, what each makes of the lowest number."""
_SAME_BOUND = 1e-2
_INTERVALS = {
    **dict.fromkeys(("HardSigmoid", "Sigmoid", "Softmax"), (0.0, 1.0)),
    **dict.fromkeys(("Cos", "Erf", "Sin", "Tanh"), (-1.0, 1.0)),
    **dict.fromkeys(("Abs", "Exp", "Softplus", "Sqrt"), (0.0, math.inf)),
}


def unseen_bounds(trial: Trial, pairing: Pairing) -> Iterator[Doubt]:
    """Where the two models bound a tensor differently, and this sample does not show it."""
    facts, constants = SourceFacts(trial.reference, trial.progress), Scope(trial.subject.model).constants
    yield from _changed(trial, pairing, facts, constants)
    yield from _omitted(trial, pairing, facts)
    yield from _added(trial, pairing, facts, constants)


def _changed(trial: Trial, pairing: Pairing, facts: SourceFacts, constants: Constants) -> Iterator[Doubt]:
    """For tensors that agree, and come from activations that differ far from 0."""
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
        if ours and (ends := _far_ends(ours)) is not None and not np.allclose(ends, their_ends, _SAME_BOUND):
            text = f"{pair.converted} applies {theirs} and the source {ours}, and this input never tells them apart"
            yield Doubt(Reason.CEILING, text, pair.source)


def _omitted(trial: Trial, pairing: Pairing, facts: SourceFacts) -> Iterator[Doubt]:
    """For the source's activations that change nothing on this sample, and that the conversion does not have."""
    reference, twins = trial.reference, dict[str, list[ir.Value]]()
    live = upstream(trial.subject.model.graph.outputs)
    for name, origin in pairing.cuts.items() if trial.subject.runner.can_be_fed else ():
        twins.setdefault(origin.tensor, []).append(trial.tensors[name])
    twins |= {pair.source: [trial.tensors[pair.converted]] for pair in pairing.pairs if pair.is_output and pair.node}
    for node in (node for node in reference.source.graph if Kind.ACTIVATION in kind_of(node) and node.inputs):
        names = name_of(input_of(node)), name_of(node.outputs[0])
        values = [value for name in names for value in twins.get(name, ())]
        around = (
            each
            for value in values
            for each in (value.producer(), *_readers(value, KEEPS_VALUES | Kind.POOL))
            if each in live
        )
        if not values or any(format_of(value) for value in values) or any(map(_may_bound, around)):
            continue
        x, y = map(reference.load, names)
        if x is None or y is None or not np.array_equal(x, y) or (ours := facts.activation(node.outputs[0])) is None:
            continue
        constants, lowered = facts.lowered
        low, high = _interval(constants, input_of(lowered[node.outputs[0]]))
        if (kept := _kept_by(ours)) and not kept[0] <= max(low, -LARGEST_HALF) <= min(high, LARGEST_HALF) <= kept[1]:
            text = f"The source applies {ours} at {names[1]} and the conversion does not, and this input never shows it"
            yield Doubt(Reason.CEILING, text, names[1])


def _added(trial: Trial, pairing: Pairing, facts: SourceFacts, constants: Constants) -> Iterator[Doubt]:
    """For the conversion's bounds, other than 0, that this sample stays within and that the source does not have."""
    reference = trial.reference
    for pair in pairing.pairs if trial.subject.runner.can_be_fed else ():
        low, high = (pair.node and (_bounds(constants, pair.node) or _possible_bounds(constants, pair.node))) or (0, 0)
        if not (-LARGEST_HALF < low < 0 or 0 < high < LARGEST_HALF) or (array := reference.load(pair.source)) is None:
            continue
        source, (our_constants, lowered) = reference.source.tensors[pair.source], facts.lowered
        while source not in lowered and (copy := source.producer()) is not None and Kind.COPY in kind_of(copy):
            source = input_of(copy)
        is_known = source in lowered or source.is_graph_input()
        if array.dtype.kind != "f" or not is_known or any(map(_is_alike, _readers(source))):
            continue
        least, most = _interval(our_constants, lowered[source].outputs[0] if source in lowered else source)
        is_new_floor = -LARGEST_HALF < low < min(array.min(initial=0), 0) and least < low * (1 + _SAME_BOUND)
        is_new_ceiling = LARGEST_HALF > high > max(array.max(initial=0), 0) and most > high * (1 + _SAME_BOUND)
        if (is_new_floor or is_new_ceiling) and not facts.activation(source):  # or `_changed` tells
            bound, ours = (high, most) if is_new_ceiling else (low, least)
            in_source = f"only at {ours:g}" if math.isfinite(ours) else "is not"
            text = f"{pair.converted} is clipped at {bound:g} and the source {in_source}, and this input never shows it"
            yield Doubt(Reason.CEILING, text, pair.source)


def _bounds(constants: Constants, node: ir.Node) -> tuple[float, float] | None:
    """What a node clips its result to."""
    if is_op(node, "Max", "Min"):
        numbers = [number for each in node.inputs if (number := constants.scalar(each)) is not None]
        return None if not numbers else (max(numbers), math.inf) if node.op_type == "Max" else (-math.inf, min(numbers))
    activation = as_activation(constants, node) if is_op(node, "Relu", "Clip") else None
    return _kept_by(activation) if activation else bounds_of(node)


def _possible_bounds(constants: Constants, node: ir.Node) -> tuple[float, float] | None:
    """A runtime's own minimum or maximum. Which one it is follows from the values, which are all on one side."""
    number = constants.scalar(node.inputs[-1]) if Kind.CLIP in kind_of(node) and len(node.inputs) == 2 else None
    return None if number is None else (number, number)


def _may_bound(node: ir.Node | None) -> bool:
    """A test followed by a choice can, and so can an op that has an activation fused into it."""
    if node is None:
        return False
    is_fused = "activation" in node.attributes or bounds_of(node) is not None
    is_test = any(value.dtype == ir.DataType.BOOL for value in node.outputs)
    is_other_curve = bool(does_the_work_of(node)) and not _is_alike(node) and node.op_type != "PRelu"
    return (
        is_fused or is_test or Kind.CLIP in kind_of(node) or (Kind.ACTIVATION in kind_of(node) and not is_other_curve)
    )


def _kept_by(activation: Activation) -> tuple[float, float] | None:
    """The numbers that it leaves as they are."""
    if activation.op_type not in ("Relu", "Clip", *_LEAKS):
        return None
    low, high = activation.bounds or (0, None)
    return -math.inf if low is None else low, math.inf if high is None else high


def _interval(constants: Constants, value: ir.Value) -> tuple[float, float]:
    """What a tensor in ONNX's ops lies within on any input, as far as its last few ops tell."""
    low, high = -math.inf, math.inf
    while (node := value.producer()) is not None and node.inputs:
        own = (clipped := _bounds(constants, node)) or _INTERVALS.get(node.op_type)
        low, high = (max(low, own[0]), min(high, own[1])) if own else (low, high)
        if not (clipped or kind_of(node) & (KEEPS_VALUES | Kind.POOL)):
            break
        value = input_of(node)
    return low, high


def _from_bounds(low: float, high: float) -> Activation:
    return Activation("Relu", {}) if (low, high) == (0, math.inf) else Activation("Clip", {}, (low, high))


def _far_ends(activation: Activation) -> tuple[float, float] | None:
    """What it makes of a very low number, and its upper bound."""
    if activation.op_type in _LEAKS:
        return _LEAKS[activation.op_type] * activation.attributes.get("alpha", 0), math.inf
    if (kept := _kept_by(activation)) is None:
        return None
    return max(kept[0], -LARGEST_HALF), math.inf if kept[1] >= LARGEST_HALF else kept[1]


def _is_alike(node: ir.Node) -> bool:
    return Kind.CLIP in kind_of(node) or node.op_type in _LEAKS


def _neighbours(value: ir.Value) -> Iterator[ir.Node]:
    """The nodes just before its producer, and its readers."""
    for each in present_inputs(node) if (node := value.producer()) is not None else ():
        if (before := each.producer()) is not None:
            yield before
    yield from _readers(value)


def _readers(value: ir.Value, through: Kind = Kind.COPY | Kind.TRANSPOSE) -> Iterator[ir.Node]:
    readers = list(value.consumers())
    for reader in readers:
        yield reader
        if kind_of(reader) & through:
            readers += reader.outputs[0].consumers()
