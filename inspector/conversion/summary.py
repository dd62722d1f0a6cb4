"""A step in figures: its ops, parameters, size and multiply-accumulates. Only the weights' shapes are looked at."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from inspector.compare.samples.sizes import shapes_at
from inspector.conversion.macs import macs_of
from inspector.conversion.survey import in_onnx_ops
from inspector.graph.functions import OWN_DOMAIN, standard_op
from inspector.graph.nodes import all_graphs, all_nodes, dims, name_of, shape_text, static_size
from inspector.passes.base import run_pass
from inspector.passes.fix_shapes import fix_shapes
from inspector.progress import Progress

Shapes = Mapping[str, Sequence[int]]
_LONGEST_SETTING = 8


@dataclass(frozen=True)
class Summary:
    """The figures of one step."""

    ops: Counter[str]
    """Those inside If and Loop included."""
    parameters: int
    """The numbers in the weights, but for short integer vectors such as shapes and axes."""
    size: int
    """Of all weights, in bytes."""
    macs: int
    uncounted: int
    """The nodes whose MACs are not known."""
    assumed: Shapes
    """The shapes that dynamic inputs were given to count the MACs."""

    @property
    def macs_text(self) -> str:
        if self.uncounted:
            return f"at least {self.macs:,}" if self.macs else "unknown"
        return f"{self.macs:,}"

    @property
    def assumed_text(self) -> str:
        return ", ".join(f"{name} at {shape_text(shape)}" for name, shape in self.assumed.items())


def summarise(model: ir.Model, fed: Shapes, progress: Progress) -> Summary:
    """`fed` has the shapes of the inputs that the comparison runs on. `model` is not changed."""
    weights = [tensor for graph in all_graphs(model.graph) for tensor in graph.initializers.tensors()]
    parameters = sum(each.size for each in weights if not (each.dtype.is_integer() and each.size <= _LONGEST_SETTING))
    trial, assumed = model, dict[str, Sequence[int]]()
    if any(node.domain not in ("", OWN_DOMAIN) for node in all_nodes(model.graph)):
        trial = in_onnx_ops(model, progress)
    counts = list(map(macs_of, trial.graph))
    if None in counts and (assumed := _open_shapes(trial.graph, fed)):
        fixing = fix_shapes(lambda value, _: assumed.get(value.name or ""))
        counts = list(map(macs_of, run_pass(fixing, _unfused(trial), (), progress).model.graph))
    ops = Counter(node.op_type for node in all_nodes(model.graph))
    size = sum(each.nbytes for each in weights)
    return Summary(ops, parameters, size, sum(filter(None, counts)), counts.count(None), assumed)


def _open_shapes(graph: ir.Graph, fed: Shapes) -> dict[str, Sequence[int]]:
    """An input that an edit has added or reordered is not the one that is fed, and takes the default sizes."""
    defaults, shapes = shapes_at(graph), {}
    for value in graph.inputs:
        name, declared = name_of(value), dims(value)
        shape = fed[name] if name in fed and _fits(fed[name], declared) else defaults.get(name)
        if shape is not None and static_size(declared) is None:
            shapes[name] = shape
    return shapes


def _fits(shape: Sequence[int], declared: Sequence[object] | None) -> bool:
    if declared is None:
        return True
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(size == dim for size, dim in pairs if isinstance(dim, int))


def _unfused(model: ir.Model) -> ir.Model:
    """Shapes are inferred through standard ops only, and a fused activation changes none."""
    if not model.functions:
        return model
    clone = model.clone()
    for node in clone.graph:
        if node.domain == OWN_DOMAIN and (op_type := standard_op(node)) != node.op_type:
            node.domain, node.op_type, node.overload = "", op_type, ""
            node.attributes.pop("activation", None)
    return clone
