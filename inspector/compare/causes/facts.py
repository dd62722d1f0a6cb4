"""What the causes need to know of the source, in whichever way the source spells it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.stages import OurStages
from inspector.compare.pairing.twins import Twins
from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, input_of, present_inputs
from inspector.graph.op_kinds import ACTIVATIONS
from inspector.graph.origins import origin_of, source_tensors
from inspector.passes.fold_review import Statistics
from inspector.passes.linear_layers import LinearLayer
from inspector.passes.prune.pass_through import is_identity
from inspector.progress import Progress

_ACTIVATIONS = {name.lower() for name in (*ACTIVATIONS, "Relu6")}  # as most dialects spell them


@dataclass(frozen=True)
class BatchNorm:
    statistics: Statistics
    bias: np.ndarray
    """Of the layer before it."""


@dataclass(frozen=True)
class Activation:
    op_type: str
    attributes: dict[str, Any]
    bounds: tuple[float | None, ...] = ()

    def __str__(self) -> str:
        settings = [f"{name} {value:.4g}" for name, value in self.attributes.items() if isinstance(value, float)]
        settings += [" to ".join("any" if each is None else f"{each:g}" for each in self.bounds)] if self.bounds else []
        name = f"{self.op_type} ({', '.join(settings)})" if settings else self.op_type
        return "Relu6" if self.bounds == (0, 6) else name


def as_activation(constants: Constants, node: ir.Node) -> Activation | None:
    if node.domain or node.op_type not in ACTIVATIONS:
        return None
    if node.op_type != "Clip":
        return Activation(node.op_type, {name: attr.value for name, attr in node.attributes.items()})
    bounds = (None if each is None or np.isinf(each) else each for each in constants.clip_bounds(node))
    return Activation("Clip", {}, tuple(bounds))


def activation_after(value: ir.Value) -> ir.Node | None:
    """The source's activation that alone reads this tensor."""
    while len(readers := value.consumers()) == 1 and is_identity(readers[0]):
        value = readers[0].outputs[0]
    return readers[0] if len(readers) == 1 and readers[0].op_type.lower().replace("_", "") in _ACTIVATIONS else None


class SourceFacts:
    """Read from our own conversion of the source, up to the fold. The numbers are still judged by the reference."""

    def __init__(self, twins: Twins, stages: OurStages, progress: Progress) -> None:
        self.twins, self._stages, self._progress = twins, stages, progress

    @functools.cached_property
    def _nodes(self) -> tuple[Constants, dict[ir.Value, ir.Node]]:
        model = self._stages.before("fold-batch-norm", self._progress)
        tensors = source_tensors(self.twins.reference.source.model.graph)
        origins = ((origin_of(node.outputs[0]), node) for node in model.graph if node.op_type != "Transpose")
        return Scope(model).constants, {tensors[origin.node, origin.index]: node for origin, node in origins if origin}

    def activation(self, value: ir.Value) -> Activation | None:
        constants, nodes = self._nodes
        return as_activation(constants, nodes[value]) if value in nodes else None

    def batch_norm(self, value: ir.Value) -> BatchNorm | None:
        constants, nodes = self._nodes
        node = nodes.get(value)
        if node is None or node.op_type != "BatchNormalization":
            return None
        arrays = [constants.get(each) for each in present_inputs(node)[1:]]
        numbers = [array.astype(np.float64) for array in arrays if array is not None]
        if len(numbers) != 4:
            return None
        producer = input_of(node).producer()
        layer = LinearLayer.of(producer) if producer is not None else None
        try:
            bias = np.zeros(1) if layer is None else layer.bias(constants)
        except Refused:
            bias = np.zeros(1)
        gamma, beta, mean, variance = numbers
        return BatchNorm(Statistics(gamma, beta, mean, variance, attribute(node, "epsilon", 1e-5)), bias)
