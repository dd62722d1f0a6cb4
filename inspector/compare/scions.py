"""Our own conversion of one layer: what is grafted in a repair, and what a faulty body is held against."""

from collections.abc import Sequence
from typing import NamedTuple

import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.errors import Refused
from inspector.graph.excerpts import nodes_between
from inspector.graph.kinds import WEIGHTED, kind_of
from inspector.graph.nodes import all_nodes, dependencies, name_of
from inspector.graph.origins import Origin, origin_of
from inspector.lowering import is_foreign


class Stage(NamedTuple):
    """One step of our own conversion, with its tensors by the source tensors that they hold."""

    model: ir.Model
    holding: dict[str, list[ir.Value]]

    @classmethod
    def of(cls, model: ir.Model) -> "Stage":
        holding: dict[str, list[ir.Value]] = {}
        for value in (*model.graph.inputs, *(value for node in model.graph for value in node.outputs)):
            if origin := origin_of(value):
                holding.setdefault(origin.tensor, []).append(value)
        return cls(model, holding)


class Scion(NamedTuple):
    """The part of a stage that computes a layer, and the converted tensors that it is to read."""

    model: ir.Model
    result: ir.Value
    starts: dict[ir.Value, tuple[str, Origin]]
    """The name is empty for an input that the conversion lacks."""
    nodes: list[ir.Node]


def _cuts_not_below(pair: Pair, pairing: Pairing) -> dict[str, tuple[str, Origin]]:
    """By source tensor. Of several that hold one, the layer's own input counts."""
    below = {pair.converted} - {""}
    for each in pairing.pairs:
        if not below.isdisjoint(each.layer.above):
            below.add(each.converted)
    cuts = [(name, origin) for name, origin in pairing.cuts.items() if name not in below and not origin.shape]
    sure = [(name, origin) for name, origin in cuts if not origin.is_unsure or name in pair.layer.above]
    return {origin.tensor: (name, origin) for name, origin in sorted(sure, key=lambda cut: cut[0] in pair.layer.above)}


def smallest_scion(pair: Pair, pairing: Pairing, stages: Sequence[Stage]) -> Scion:
    """The other tool may have fused more than we do, or less."""
    cuts, scions = _cuts_not_below(pair, pairing), []
    for model, holding in stages:
        starts = {value: ("", Origin(name_of(value))) for value in model.graph.inputs}
        starts |= {value: cut for tensor, cut in cuts.items() for value in holding.get(tensor, ())}
        for result in holding.get(pair.source, ())[:1]:
            nodes = [] if result in starts else nodes_between([result], starts)
            read = {value for node in nodes for value in dependencies(node)} if nodes else {result}
            if not any(is_foreign(node, model) for node in all_nodes(nodes)):
                scions.append(Scion(model, result, {each: starts[each] for each in starts if each in read}, nodes))
    if not scions:
        raise Refused(f"we cannot compute the source's {pair.source} in ONNX ops either")
    return min(scions, key=lambda each: (sum(bool(kind_of(node) & WEIGHTED) for node in each.nodes), len(each.nodes)))
