"""A subject's graph, cut into layers at the tensors that have an origin."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import onnx_ir as ir

from inspector.backends.subject import Subject
from inspector.compare.reference import Reference
from inspector.compare.verdict import Doubt
from inspector.graph.data_flow import data_dependent, draw_differently, holds_randomness, is_plain, is_random
from inspector.graph.formats import Format, Rounding, allowance_of, coarsest, format_of, rounding_of
from inspector.graph.kinds import KEEPS_VALUES, NO_KIND, WEIGHTED, Kind, kind_of
from inspector.graph.nodes import all_nodes, dependencies, is_float, is_read, name_of, upstream
from inspector.graph.origins import Ends, Origin, edited_ends
from inspector.lowering import LACKING, is_foreign

_COMPUTES_NOTHING = KEEPS_VALUES | Kind.JOIN | Kind.MEASURE


class Gap(NamedTuple):
    """Why a tensor cannot be compared. A `hidden` one stands for a whole function or subgraph."""

    kind: Literal["foreign", "random", "hidden"]
    reason: str


class Stretch(NamedTuple):
    """What is known of the nodes between a tensor and the cuts above it."""

    above: frozenset[str] = frozenset()
    """Those cuts, but for the ones of which only the shape is read."""
    weighted: frozenset[str] = frozenset()
    """The names of its weighted nodes."""
    kinds: Kind = NO_KIND
    is_random: bool = False
    rounding: Rounding | None = None
    """The coarsest among its weights."""
    formatted: frozenset[str] = frozenset()
    """Its tensors that the real model holds in less precision."""
    allowance: float = 0.0
    """The tolerance that it needs for weights that are rounded in the twin too."""
    working: frozenset[str] = frozenset()
    """The names of its nodes that compute floats, and do not just move them."""

    def joined(self, other: "Stretch") -> "Stretch":
        return Stretch(
            self.above | other.above,
            self.weighted | other.weighted,
            self.kinds | other.kinds,
            self.is_random or other.is_random,
            coarsest(self.rounding, other.rounding),
            self.formatted | other.formatted,
            max(self.allowance, other.allowance),
            self.working | other.working,
        )


@dataclass(frozen=True, eq=False)
class Pair:
    """A tensor of the subject with its origin. It ends a layer, and gets a row in the report."""

    converted: str
    origin: Origin
    node: ir.Node | None = None
    """The converted tensor's producer."""
    layer: Stretch = Stretch()  # noqa: RUF009
    is_output: bool = False
    is_cut: bool = False
    """Whether the local run feeds this tensor's readers from the reference."""
    gap: Gap | None = None
    """Set where both runs take the tensor from the reference."""
    held: Format | None = None
    """How the real model holds the tensor, if in less precision."""

    @property
    def source(self) -> str:
        return self.origin.tensor


@dataclass(frozen=True)
class Pairing:
    """All of a subject's pairs on one sample."""

    inputs: dict[str, Origin]
    pairs: list[Pair]
    """In running order."""
    doubts: tuple[Doubt, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed, for the report."""

    @cached_property
    def sources(self) -> frozenset[str]:
        """The source tensors at which layers end."""
        return frozenset(pair.source for pair in self.pairs)

    def is_also_inner(self, pair: Pair) -> bool:
        """Whether it is the wrong tensor for an output, and the right one for the nodes that read it."""
        inner = (each for each in self.pairs if each.converted == pair.converted and not each.is_output)
        return pair.is_output and any(each.is_cut and each.node and each.node.successors() for each in inner)

    @property
    def cuts(self) -> dict[str, Origin]:
        return self.inputs | {pair.converted: pair.origin for pair in self.pairs if pair.is_cut}

    @property
    def given(self) -> dict[str, Origin]:
        """What even the uncut run is fed: the inputs, and the results of ops that are random or not lowered."""
        return self.inputs | {pair.converted: pair.origin for pair in self.pairs if pair.is_cut and pair.gap}


def has_reference(origin: Origin, reference: Reference) -> bool:
    shape = reference.shapes.get(origin.tensor)
    return shape is not None and (origin.axes is None or len(origin.axes) == len(shape))


def cut_into_layers(
    reference: Reference, subject: Subject, origin_of: Callable[[ir.Value], Origin | None], ends: Ends
) -> Pairing:
    """An inner tensor's origin is a claim by what is being checked, so the outputs go by `ends` alone."""
    source, model, graph = reference.source, subject.model, subject.model.graph
    wanted = dict.fromkeys(
        (each.tensor for each in ends.outputs.values()) if edited_ends(graph) else map(name_of, source.graph.outputs)
    )
    varying, live = data_dependent(model), upstream(graph.outputs)
    stretches = {value: Stretch(frozenset([name_of(value)]), formatted=_formatted([value])) for value in graph.inputs}
    pairs = []
    for node in (node for node in graph if node in live):
        layer = _stretch_of(node, model)
        for value in dependencies(node):
            layer = layer.joined(stretches[value]) if value in stretches else layer
        for value in filter(is_read, node.outputs):
            name, claim = name_of(value), origin_of(value)
            claimed = source.tensors.get(claim.tensor) if claim else None
            gap = _gap(node, subject, claimed.producer() if claimed and layer.is_random else None, source.file.model)
            claim = claim if claimed and (gap or (value in varying and is_plain(value))) else None
            end = ends.outputs.get(name) if value.is_graph_output() else None
            end = end if end and end.tensor in wanted else None
            is_cut = claim is not None and has_reference(claim, reference)
            held = format_of(value)
            if claim and claim != end:
                pairs.append(Pair(name, claim, node, layer, False, is_cut, gap, held))
            if end:
                pairs.append(Pair(name, end, node, layer, True, is_cut and claim == end, gap, held))
            if is_cut or value in varying:
                stretches[value] = Stretch(frozenset([name])) if is_cut else layer
            elif layer.rounding and Kind.MEASURE not in kind_of(node):  # a weight that is computed from rounded ones
                stretches[value] = Stretch(rounding=layer.rounding, allowance=layer.allowance)
    paired = {pair.source for pair in pairs if pair.is_output}
    unmade = {
        end.tensor: Pair(name_of(value), end, is_output=True)
        for value in graph.outputs
        if value.producer() is None and (end := ends.outputs.get(name_of(value)))
    }
    pairs += [unmade.get(name) or Pair("", Origin(name), is_output=True) for name in wanted if name not in paired]
    return Pairing({name: each for name, each in ends.inputs.items() if each.tensor in reference.files}, pairs)


def _stretch_of(node: ir.Node, model: ir.Model) -> Stretch:
    kinds = NO_KIND
    for each in all_nodes([node]):
        kinds |= kind_of(each)
    weighted = frozenset([name_of(node)] if kinds & WEIGHTED else ())
    rounding = coarsest(*map(rounding_of, all_nodes([node])))
    formatted = _formatted(node.outputs)
    allowance = max(map(allowance_of, all_nodes([node])))
    may_be_float = any(value.type is None or is_float(value) for value in node.outputs)
    working = frozenset([name_of(node)] if may_be_float and not kinds & _COMPUTES_NOTHING else ())
    return Stretch(frozenset(), weighted, kinds, holds_randomness(node, model), rounding, formatted, allowance, working)


def _formatted(values: Iterable[ir.Value]) -> frozenset[str]:
    return frozenset(name_of(value) for value in values if format_of(value))


def _gap(node: ir.Node, subject: Subject, maybe_random: ir.Node | None, source: ir.Model) -> Gap | None:
    for each in all_nodes([node]):
        if each.domain != subject.domain and is_foreign(each, subject.model):
            lacks = each.domain == LACKING
            return Gap(
                "foreign", f"The runtime has no {each.op_type}" if lacks else f"{each.op_type} is not an ONNX op"
            )
    if maybe_random is None or not holds_randomness(maybe_random, source) or draw_differently(node, maybe_random):
        return None
    if is_random(maybe_random, source):
        return Gap("random", "It is random, so its value is taken from the reference")
    return Gap("hidden", f"{maybe_random.name} holds a random op, so nothing inside it could be checked")
