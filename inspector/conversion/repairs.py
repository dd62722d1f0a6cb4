"""The steps that mend another tool's conversion: proven fixes, ranges from the samples, and grafts for the rest."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import onnx_ir as ir

from inspector.backends.onnx.precision.quantisers import set_range
from inspector.compare.causes import Fix
from inspector.compare.pairing.finding import pairing_of
from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.precision.costs import LayerCost
from inspector.compare.reports.report import Layer, Report
from inspector.compare.scions import Stage
from inspector.compare.trial import Trial
from inspector.conversion.graft import graft
from inspector.errors import InspectorError
from inspector.graph.boundary import tensors_by_name
from inspector.graph.editor import Editor, Scope
from inspector.graph.formats import Format, format_of, rounding_of
from inspector.graph.nodes import element_type, name_of, present_inputs
from inspector.passes.base import Findings, Match, Pass, Refusal, Rewrite

REPAIR, KEEP_IN_FLOAT = "repair", "keep-in-float"
_MOST_LEVELS_FOR_A_NEW_RANGE = 64  # values that fill their range are not helped by another


class _Mend(NamedTuple):
    """One fault's repair."""

    node: str
    explanation: str
    rewrite: Rewrite


def repair_pass(model: ir.Model, report: Report, trial_on: Callable[[str | None], Trial]) -> Pass:
    """`model` is the real one, and `report` the check of it."""
    trial, nodes = trial_on(None), {node.name: node for node in model.graph}
    pairing, costs = pairing_of(trial), {each.converted: each for each in report.layer_costs}
    fixes: list[Fix] = [fix for fix in report.fixes if _suits_the_real_node(trial, fix, nodes.get(fix.node))]
    mends = list({fix.sentence + fix.node: _Mend(fix.node, f"{fix.sentence}.", fix.apply) for fix in fixes}.values())
    in_float, grafts, refusals = {name for name, each in costs.items() if each.cause == "overflow"}, [], []
    for row in (row for row in report.faults if row.converted not in {fix.layer for fix in fixes}):
        cost = costs.get(row.converted)
        found = _pair_in(pairing_of(trial_on(row.sample)), row) or _pair_in(pairing, row)
        if found is None:
            refusals.append(Refusal(row.source, (), "the converted model has no layer that stands for it"))
            continue
        if cost is None or cost.cause is None or cost.cause != row.cause:
            grafts.append((*found, False))
        if cost is not None and cost.cause is not None:
            fitted = _better_range(found[0].held, cost)
            mends += [_new_range(trial, found[0], fitted)] if fitted else []
            in_float.update([] if fitted else [row.converted])
    grafts += [(pair, pairing, True) for pair in with_those_that_must_follow(trial, pairing, in_float, costs.values())]
    mends += _grafts(trial, grafts)
    return Pass(REPAIR, "Repair", "Proven fixes, new ranges and grafts.", partial(_find, mends, refusals))


def keeping_in_float(trial: Trial, layers: Sequence[str], costs: Collection[LayerCost]) -> Pass:
    pairing = pairing_of(trial)
    mends = _grafts(
        trial, [(pair, pairing, True) for pair in with_those_that_must_follow(trial, pairing, layers, costs)]
    )
    summary = "These layers are computed from the source's weights, and their results are not rounded."
    return Pass(KEEP_IN_FLOAT, "Keep in float", summary, partial(_find, mends, ()), settings={"layers": list(layers)})


def with_those_that_must_follow(
    trial: Trial, pairing: Pairing, layers: Collection[str], costs: Collection[LayerCost]
) -> list[Pair]:
    """A layer stays in float with the tensors that share its range, and one that overflows with its readers."""
    pairs = {pair.converted: pair for pair in pairing.pairs if pair.node is not None}
    if unknown := [name for name in layers if name not in pairs]:
        raise InspectorError(f"There is no layer that ends in {unknown[0]}.")
    ranges = {pairs[name].held for name in layers} - {None}
    overflowing = {each.converted for each in costs if each.cause == "overflow" and each.converted in layers}
    overflowing = {name for name in overflowing if format_of(trial.tensors[name])}
    return [
        pair
        for name, pair in pairs.items()
        if name in layers or (pair.held and pair.held.follows in ranges) or not overflowing.isdisjoint(pair.layer.above)
    ]


def _find(mends: Sequence[_Mend], refusals: Sequence[Refusal], scope: Scope) -> Findings:
    nodes = {node.name: node for node in scope.model.graph}
    return [*(Match([nodes[each.node]], each.explanation, each.rewrite) for each in mends), *refusals]


def _suits_the_real_node(trial: Trial, fix: Fix, real: ir.Node | None) -> bool:
    """It was proven on the float twin."""
    twin = next(node for node in trial.subject.model.graph if node.name == fix.node)
    if trial.subject.real is None or real is None:
        return real is not None
    types = ([*map(element_type, present_inputs(node))] for node in (twin, real))
    return twin.op_type == real.op_type and rounding_of(twin) is None and next(types) == next(types)


def _pair_in(pairing: Pairing, row: Layer) -> tuple[Pair, Pairing] | None:
    alike = (
        pair
        for pair in pairing.pairs
        if (pair.source, pair.converted, pair.is_output) == (row.source, row.converted, row.is_output)
    )
    return next(((pair, pairing) for pair in alike if pair.node is not None or not pair.converted), None)


def _better_range(held: Format | None, cost: LayerCost) -> Format | None:
    if held is None or held.range is None or held.range != cost.range or cost.values is None:
        return None
    is_wasteful = (cost.levels or 0) <= _MOST_LEVELS_FOR_A_NEW_RANGE
    return held.fitted(*cost.values) if cost.cause == "range-clipped" or is_wasteful else None


def _new_range(trial: Trial, pair: Pair, fitted: Format) -> _Mend:
    sharing = [name for name, value in trial.tensors.items() if (own := format_of(value)) and own.follows is pair.held]

    def rewrite(editor: Editor) -> None:
        tensors = tensors_by_name(editor.model.graph)
        for name in (pair.converted, *sharing):
            set_range(editor, tensors[name], fitted, trial.subject.model.graph)

    assert fitted.range is not None and pair.node is not None
    return _Mend(
        name_of(pair.node), "Its range is now {:.3g} to {:.3g}, from the samples.".format(*fitted.range), rewrite
    )


def _grafts(trial: Trial, wanted: Sequence[tuple[Pair, Pairing, bool]]) -> list[_Mend]:
    """In running order, so that one in float hands floats to the next."""
    stages = (
        [Stage.of(model) for model in dict.fromkeys(trial.reference.source.stages.each(trial.progress))]
        if wanted
        else []
    )
    order = {name: index for index, name in enumerate(trial.tensors)}
    chosen = {pair.converted or (pair.source,): (pair, pairing, stays_float) for pair, pairing, stays_float in wanted}
    mends = []

    def turn(pair: Pair, pairing: Pairing) -> int:
        return len(order) if not pair.converted or pairing.is_also_inner(pair) else order[pair.converted]

    for pair, pairing, stays_float in sorted(chosen.values(), key=lambda each: turn(*each[:2])):
        what = "It stays in float" if stays_float else f"Graft: it is replaced by our own conversion of {pair.source}"
        what = what if pair.converted else f"Graft: the output {pair.source} is added, as we convert it"
        rewrite = partial(graft, pair=pair, pairing=pairing, stages=stages, stays_float=stays_float)
        mends.append(_Mend(name_of(pair.node or trial.subject.model.graph[-1]), f"{what}.", rewrite))
    return mends
