"""Keep layers in float: those that the user names, or the fewest that bring the outputs to a wanted SNR."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from inspector.compare.pairing.finding import pairing_of
from inspector.compare.pairing.pairs import Pairing
from inspector.compare.precision.costs import LayerCost, noise_of, output_cost, worst_snr
from inspector.compare.reports.report import Report
from inspector.compare.trial import Trial
from inspector.conversion.history import run_step, why_not_made
from inspector.conversion.passes import Passes
from inspector.conversion.repairs import keeping_in_float, with_those_that_must_follow
from inspector.conversion.steps import Step
from inspector.conversion.work import Ability, Work
from inspector.errors import InspectorError
from inspector.graph.excerpts import nodes_between
from inspector.graph.formats import format_of
from inspector.passes import half_precision
from inspector.progress import Progress
from inspector.workers.measure import Difference


def keep_in_float(work: Work, layers: Sequence[str] | None, progress: Progress) -> Step:
    """`layers` are converted tensors. By default they are those whose format does not fit."""
    costs = _costs(work, work.report_on(work.current, progress))
    layers = [each.converted for each in costs if each.cause] if layers is None else layers
    if not layers:
        raise InspectorError("No layer was chosen, and every layer's format fits.")
    return _adopt(work, _kept(work, layers, costs, progress))


def reach_snr(work: Work, decibels: float, progress: Progress) -> Step:
    """The ranking says how many layers it should take. A few runs then find the least number that does."""
    report = work.check(work.current, progress, always_ranks=True)
    costs, now = _costs(work, report), worst_snr(report.output_costs)
    fewest = sum(each.cause == "overflow" for each in costs)
    costs = sorted(costs, key=lambda each: each.cause != "overflow")
    if now >= decibels and not fewest:
        return work.current
    pairing, tried = pairing_of(work.trial(work.current, None, progress)), dict[int, tuple[float, Passes | Step]]()
    too_few, enough, stride = max(fewest - 1, 0), len(costs) + 1, 1
    count = max(_foreseen_count(costs, now, decibels), too_few + 1)
    while too_few + 1 < enough:
        progress.report(f"Trying with {count} of {len(costs)} layers in float")
        kept = _kept(work, [each.converted for each in costs[:count]], costs, progress)
        tried[count] = _output_snr(work, kept if isinstance(kept, Step) else kept.current, pairing, progress), kept
        is_enough = tried[count][0] >= decibels
        too_few, enough = (too_few, count) if is_enough else (count, enough)
        middle = (too_few + enough) // 2
        count, stride = max(count - stride, middle) if is_enough else min(count + stride, middle), 2 * stride
    if enough not in tried:
        raise InspectorError(f"Even with every layer in float, the worst output has {tried[too_few][0]:.1f} dB.")
    return _adopt(work, tried[enough][1])


def _costs(work: Work, report: Report) -> Sequence[LayerCost]:
    if not report.layer_costs or not work.can(Ability.EDIT):
        raise InspectorError("No layer of this model can be kept in float: it is not ONNX in reduced precision.")
    return report.layer_costs


def _foreseen_count(costs: Sequence[LayerCost], now: float, decibels: float) -> int:
    """The layers' noises add up, roughly, to the outputs'."""
    noises = [0 if each.cause == "overflow" else noise_of(each.output_snr) for each in costs]
    total, allowed = sum(noises), noise_of(decibels)
    allowed *= total / noise_of(now) if all(each.cause != "overflow" for each in costs) else 1
    return next(
        (count for count, gone in enumerate(itertools.accumulate(noises), 1) if total - gone <= allowed), len(costs)
    )


def _kept(work: Work, layers: Sequence[str], costs: Sequence[LayerCost], progress: Progress) -> Passes | Step:
    """Another tool's model gets a step more. Our own has those sites of its half-precision pass declined."""
    current, trial = work.current, work.trial(work.current, None, progress)
    half = next((step for step in current.history if step.name == half_precision.NAME), None)
    if work.passes is None or half is None:
        step = run_step(current, keeping_in_float(trial, layers, costs), (), progress)
        if why := why_not_made(step):
            raise InspectorError(why)
        return step
    pairing = pairing_of(trial)
    ends = [trial.tensors[pair.converted] for pair in with_those_that_must_follow(trial, pairing, layers, costs)]
    nodes = {node.name for node in nodes_between(ends, {trial.tensors[name] for name in pairing.cuts})}
    return work.passes.with_declined(half, {site.id for site in half.sites if site.nodes[0] in nodes}, progress)


def _adopt(work: Work, kept: Passes | Step) -> Step:
    if isinstance(kept, Step):
        return work.history.go_to(kept)
    assert work.passes is not None
    return work.passes.adopt(kept)


def _output_snr(work: Work, step: Step, pairing: Pairing, progress: Progress) -> float:
    """The inputs and the outputs keep their names, so the step needs no pairing of its own."""
    subject, found = work.stand_in(work.subject_of(step), progress), dict[str, dict[str, Difference]]()
    given = {origin.tensor for origin in pairing.given.values()}
    for sample in (each for each in work.samples(step, subject) if not each.is_spare):
        trial = Trial(work.source.outputs(sample, given, progress), subject, None, progress)
        ends = (pair for pair in pairing.pairs if pair.is_output and pair.converted)
        outputs = [replace(pair, held=format_of(trial.tensors[pair.converted])) for pair in ends]
        _, differences, failures = trial.accumulated(pairing, outputs)
        if failures:
            raise InspectorError(
                f"With those layers in float, the model does not run: {next(iter(failures.values())).reason}."
            )
        for pair, difference in differences.items():
            if difference.share_differing is None:
                found.setdefault(pair.source, {})[sample.name] = difference
    return worst_snr(output_cost(name, by_sample) for name, by_sample in found.items())
