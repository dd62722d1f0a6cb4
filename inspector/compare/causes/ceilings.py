"""Relu and Relu6 agree on any input that stays under 6, so only their settings tell them apart."""

import math
from collections.abc import Iterator

import onnx_ir as ir

from inspector.compare.causes.facts import Activation, SourceFacts
from inspector.graph.nodes import present_inputs
from inspector.graph.precision import LARGEST_HALF

_MAY_CLIP = ("clip", "clipbyvalue", "relu", "relu6", "min", "minimum", "max", "maximum", "quantizelinear")
_COPIES = ("Identity", "Transpose")


def unseen_ceiling(facts: SourceFacts, source: ir.Value, converted: ir.Value, theirs: Activation | None) -> str | None:
    """The doubt, if two tensors that agree come from activations with different upper bounds."""
    if theirs is None or (their_ceiling := _ceiling(theirs)) is None:
        return None
    if any(node.op_type.lower() in _MAY_CLIP for value in (source, converted) for node in _neighbours(value)):
        return None  # two ops may share the work of one
    ours = facts.activation(source)
    if ours is None or (ceiling := _ceiling(ours)) is None or math.isclose(ceiling, their_ceiling, rel_tol=1e-2):
        return None
    return f"{converted.name} applies {theirs} and the source {ours}, and this input never tells them apart"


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
        if reader.op_type in _COPIES:
            readers += reader.outputs[0].consumers()
