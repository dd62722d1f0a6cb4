"""What the causes need to know of the source, in whichever way the source spells it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.compare.reference import Reference
from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, input_of, present_inputs
from inspector.graph.onnx_ops import ACTIVATIONS
from inspector.graph.origins import origin_of
from inspector.passes.fold_review import Statistics
from inspector.passes.linear_layers import LinearLayer
from inspector.progress import Progress


@dataclass(frozen=True)
class BatchNorm:
    """One of the source's, however it is spelled there."""

    statistics: Statistics
    bias: np.ndarray
    """Of the layer before it."""


@dataclass(frozen=True)
class Activation:
    """An activation with its settings, in ONNX's terms."""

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


class SourceFacts:
    """Read from our own conversion of the source, up to the fold. The numbers are still judged by the reference."""

    def __init__(self, reference: Reference, progress: Progress) -> None:
        self.reference, self._progress = reference, progress

    @functools.cached_property
    def lowered(self) -> tuple[Constants, dict[ir.Value, ir.Node]]:
        """The node that makes each source tensor there."""
        model = self.reference.source.stages.before("fold-batch-norm", self._progress)
        tensors = self.reference.source.tensors
        origins = ((origin_of(node.outputs[0]), node) for node in model.graph if node.op_type != "Transpose")
        return Scope(model).constants, {tensors[origin.tensor]: node for origin, node in origins if origin}

    def activation(self, value: ir.Value) -> Activation | None:
        constants, nodes = self.lowered
        return as_activation(constants, nodes[value]) if value in nodes else None

    def batch_norm(self, value: ir.Value) -> BatchNorm | None:
        constants, nodes = self.lowered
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
