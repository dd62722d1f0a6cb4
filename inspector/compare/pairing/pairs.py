"""Which tensor of a step stands for which tensor of its source."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.functions import called_functions
from inspector.graph.nodes import (
    all_nodes,
    dependencies,
    is_op,
    is_read,
    name_of,
    numpy_type,
    optional_input,
    subgraphs,
    upstream,
)
from inspector.graph.op_kinds import RANDOM
from inspector.graph.origins import origin_of, source_tensors, sources_of
from inspector.graph.permutations import Perm
from inspector.graph.precision import Half, half_of
from inspector.lowering import is_foreign, rule_for

_MEASURES = ("Shape", "ShapeN", "Size", "Rank")


class Gap(NamedTuple):
    """Why a tensor cannot be compared. A `hidden` one stands for a whole function or subgraph."""

    kind: Literal["foreign", "random", "hidden"]
    reason: str


class Counterpart(NamedTuple):
    """The source's tensor that an input or output stands for."""

    source: str
    axes: Perm | None


class Ends(NamedTuple):
    inputs: dict[str, Counterpart]
    outputs: dict[str, Counterpart]


def set_counterparts(graph: ir.Graph, inputs: dict[str, Counterpart], outputs: dict[str, Counterpart]) -> None:
    graph.meta["counterparts"] = Ends(inputs, outputs)


def is_from_another_tool(graph: ir.Graph) -> bool:
    return "counterparts" in graph.meta


def set_edited_ends(graph: ir.Graph, ends: Ends) -> None:
    """The user chose these, so the source's other outputs are no longer wanted."""
    graph.meta["edited_ends"] = ends


def edited_ends(graph: ir.Graph) -> Ends | None:
    return graph.meta.get("edited_ends")


def ends_of(graph: ir.Graph) -> Ends:
    """Our own passes keep the source's names and layouts."""
    if known := graph.meta.get("counterparts") or edited_ends(graph):
        return Ends(*map(dict, known))
    return Ends(
        *({name: Counterpart(name, None) for name in map(name_of, side)} for side in (graph.inputs, graph.outputs))
    )


@dataclass(frozen=True)
class Pair:
    source: str
    converted: str
    node: ir.Node | None
    """The converted tensor's producer."""
    axes: Perm | None = None
    is_output: bool = False
    is_cut: bool = True
    """Whether the local run feeds this tensor's readers from the reference."""
    tolerance: float = 0.0
    """The largest that a rule in this layer declares."""
    gap: Gap | None = None
    """Set where both runs take the tensor from the reference."""
    is_unsure: bool = False
    half: Half | None = None
    """It is "everything" if the half-precision pass made this tensor float16, "weights" if it had a lesser part."""


def data_dependent(model: ir.Model) -> set[ir.Value]:
    """The tensors that are neither constants nor shape arithmetic."""
    varying = set(model.graph.inputs)
    for node in model.graph:
        reads_data = node.op_type not in _MEASURES and not varying.isdisjoint(dependencies(node))
        if reads_data or is_random(node, model):
            varying.update(node.outputs)
    return varying


def is_random(node: ir.Node, model: ir.Model) -> bool:
    if is_op(node, "Dropout") and (mode := optional_input(node, 2)) is not None:
        return Constants(model.opset_imports[""]).scalar(mode) is not False
    return is_op(node, *RANDOM) or ((rule := rule_for(node)) is not None and rule.is_random)


def draw_differently(*nodes: ir.Node) -> bool:
    """Whether one is a uniform random op and another a normal one, as all frameworks name them."""
    return all(
        any("Random" in node.op_type and kind in node.op_type for node in nodes) for kind in ("Uniform", "Normal")
    )


def _holds_randomness(node: ir.Node, model: ir.Model) -> bool:
    pending, seen = [node], set[object]()
    while pending:
        for each in all_nodes([pending.pop()]):
            if is_random(each, model):
                return True
            for key in set(called_functions(model, each)) - seen if model.functions else ():
                seen.add(key)
                pending += model.functions[key]
    return False


@dataclass(frozen=True)
class _Layer:
    """What is known of the nodes between a tensor and the cuts above it."""

    tolerance: float = 0.0
    is_random: bool = False
    is_halved: bool = False


def pair_tensors(source: ir.Model, converted: ir.Model) -> list[Pair]:
    """In running order. Origins are claims by the passes under test, so graph outputs pair by name alone."""
    twins, varying = source_tensors(source.graph), data_dependent(converted)
    ends = ends_of(converted.graph).outputs
    output_names = (
        [each.source for each in ends.values()]
        if edited_ends(converted.graph)
        else list(map(name_of, source.graph.outputs))
    )
    declared = {name_of(node): rule.tolerance for node in source.graph if (rule := rule_for(node)) and rule.tolerance}
    live = upstream(converted.graph.outputs)
    uncut: dict[ir.Value, _Layer] = {}
    pairs = []
    for node in (node for node in converted.graph if node in live):
        above = [uncut[value] for value in dependencies(node) if value in uncut]
        layer = _Layer(
            max([0.0, *(declared.get(name, 0.0) for name in sources_of(node)), *(each.tolerance for each in above)]),
            any(each.is_random for each in above) or _holds_randomness(node, converted),
            any(each.is_halved for each in above) or half_of(node) is not None,
        )
        for value in filter(is_read, node.outputs):
            name, origin = name_of(value), origin_of(value)
            twin = twins.get((origin.node, origin.index)) if origin else None
            gap = _gap(node, converted, twin.producer() if twin and layer.is_random else None, source)
            is_cut = twin is not None and (gap is not None or (value in varying and is_plain(value)))
            claim = Counterpart(name_of(twin), origin.axes) if is_cut and twin and origin else None
            end = ends.get(name) if value.is_graph_output() else None
            end = end if end and end.source in output_names else None
            half = half_of(node) or ("weights" if layer.is_halved else None)
            details = (layer.tolerance, gap, bool(origin and origin.is_unsure), half)
            if claim and claim != end:
                pairs.append(Pair(claim.source, name, node, claim.axes, False, True, *details))
            if end:
                pairs.append(Pair(end.source, name, node, end.axes, True, claim == end, *details))
            if not is_cut:
                uncut[value] = layer
    paired = {pair.source for pair in pairs if pair.is_output}
    unmade = {
        end.source: name_of(value)
        for value in converted.graph.outputs
        if value.producer() is None and (end := ends.get(name_of(value)))
    }
    missing = [Pair(n, unmade.get(n, ""), None, is_output=True, is_cut=False) for n in output_names if n not in paired]
    return pairs + missing


def _gap(node: ir.Node, model: ir.Model, maybe_random: ir.Node | None, source: ir.Model) -> Gap | None:
    for each in all_nodes([node]):
        if is_foreign(each, model):
            return Gap("foreign", f"{each.op_type} is not an ONNX op")
    if maybe_random is None or not _holds_randomness(maybe_random, source) or draw_differently(node, maybe_random):
        return None
    if is_random(maybe_random, source):
        return Gap("random", "It is random, so its value is taken from the reference")
    return Gap("hidden", f"{maybe_random.name} holds a random op, so nothing inside it could be checked")


def is_plain(value: ir.Value) -> bool:
    """Whether ONNX Runtime can hand it to NumPy. An unknown type probably can."""
    dtype = numpy_type(value)
    return value.type is None or (dtype is not None and dtype.isbuiltin == 1)


def caveat(node: ir.Node | None) -> str | None:
    is_branch = node is not None and node.op_type == "If" and subgraphs(node)
    return "Only the branch that this input takes was run" if is_branch else None
