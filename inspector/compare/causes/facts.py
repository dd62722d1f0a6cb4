"""What the causes need to know of the source, in whichever way the source spells it."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.compare.reference import Reference
from inspector.compare.scions import Stage
from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, input_of, name_of, present_inputs
from inspector.graph.onnx_ops import ACTIVATIONS
from inspector.graph.origins import origin_of, sources_of
from inspector.graph.settings import does_the_work_of, settings_of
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

    @property
    def is_gelu(self) -> bool:
        """x · sigmoid(1.702 x) is one of its approximations."""
        return self.op_type == "Gelu" or (self.op_type == "Swish" and abs(self.attributes["alpha"] - 1.702) < 1e-3)

    def __str__(self) -> str:
        if self.op_type == "Gelu":
            return "GELU's tanh approximation" if self.attributes["approximate"] == "tanh" else "the exact GELU"
        if self.op_type == "Swish":
            return "SiLU" if self.attributes["alpha"] == 1 else f"x · sigmoid({self.attributes['alpha']:.4g} x)"
        settings = [f"{name} {value:.4g}" for name, value in self.attributes.items() if isinstance(value, float)]
        settings += [" to ".join("any" if each is None else f"{each:g}" for each in self.bounds)] if self.bounds else []
        name = f"{self.op_type} ({', '.join(settings)})" if settings else self.op_type
        return "Relu6" if self.bounds == (0, 6) else name


def as_activation(constants: Constants, node: ir.Node) -> Activation | None:
    op = next(iter(does_the_work_of(node)), "")
    if op != "Clip":
        return Activation(op, settings_of(constants, node)) if op in ACTIVATIONS else None
    bounds = (None if each is None or np.isinf(each) else each for each in constants.clip_bounds(node))
    return Activation("Clip", {}, tuple(bounds))


class Counterpart(NamedTuple):
    """A node that does some of the work of a layer of the source: its own, or one that our passes have made."""

    node: ir.Node
    constants: Constants
    is_in_the_file: bool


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

    @functools.cached_property
    def lowered_stage(self) -> Stage:
        return Stage.of(self.reference.source.stages.lowered(self._progress))

    def counterparts(self, source_nodes: Iterable[ir.Node]) -> list[Counterpart]:
        """In the order of these nodes, and for each its own first."""
        return list(dict.fromkeys(each for node in source_nodes for each in self._by_source.get(name_of(node), ())))

    @functools.cached_property
    def _by_source(self) -> dict[str, list[Counterpart]]:
        source, found = self.reference.source, dict[str, list[Counterpart]]()
        models = source.file.model, self.lowered_stage.model, source.stages.recognised(self._progress)
        for model in dict.fromkeys(models):
            constants = Scope(model).constants
            for node in filter(does_the_work_of, model.graph):
                for name in sources_of(node):
                    found.setdefault(name, []).append(Counterpart(node, constants, model is models[0]))
        return found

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
