"""One sample, layer by layer: a row for each pair, and the doubts that remain."""

from dataclasses import dataclass, replace

import numpy as np

from inspector.compare.causes import Fix
from inspector.compare.causes.diagnosis import explain
from inspector.compare.ceilings import unseen_bounds
from inspector.compare.conditioning import response_in_the_source, responses
from inspector.compare.coverage import doubts_about_the_sample, unshown_layers
from inspector.compare.drift import judge_drift
from inspector.compare.pairing.finding import pairing_of
from inspector.compare.pairing.hidden import hides_errors
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.precision.kernels import wrong_kernels
from inspector.compare.precision.weights import judge_weights, responses_to_weights
from inspector.compare.reports.report import Layer
from inspector.compare.samples.feed import Sample
from inspector.compare.tolerance import BY_PRECISION, Response, Tolerance, tolerance_of, trusted_rounding
from inspector.compare.trial import Measured, Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.kinds import Kind, kind_of
from inspector.workers.measure import Difference

_USUAL_DRIFT = 1e-4  # rounding adds up to this in a deep model, so less is not worth a look unless a fault is above
_WITHIN_REACH_OF_ROUNDING = 1e-3


@dataclass(frozen=True)
class Examination:
    """What one sample showed. It holds no tensors."""

    sample: Sample
    pairing: Pairing
    rows: dict[Pair, Layer]
    doubts: tuple[Doubt, ...]
    shown: frozenset[str]
    """The weighted nodes in which this sample could have shown a fault."""
    telling: tuple[Pair, ...]
    """The pairs that tell whether another sample agrees: the outputs, and those before one that hides errors."""
    outputs: dict[Pair, Difference]
    fixes: tuple[Fix, ...]
    reference: str
    engine: str


def examine(trial: Trial) -> Examination:
    pairing, progress = pairing_of(trial), trial.progress
    if trial.subject.runner.can_be_fed:
        progress.report("Running each layer alone")
        local = trial.local(pairing, pairing.pairs)
        progress.report("Running the converted model")
        whole = trial.accumulated(pairing, pairing.pairs)
    else:
        local = whole = trial.accumulated(pairing, pairing.pairs)
    progress.report("Judging the layers")
    tolerances, rows, wrong = _tolerances(trial, pairing, local), dict[Pair, Layer](), set[str]()
    for pair in progress.through(pairing.pairs):
        follows_a_fault = not wrong.isdisjoint(pair.layer.above)
        rows[pair] = row = _row(trial, pair, whole, local, tolerances.get(pair), follows_a_fault)
        if row.status == "fault" or (follows_a_fault and row.status != "ok"):
            wrong.add(pair.converted)
    doubts = [*pairing.doubts, *_doubts_about_the_run(rows, whole)]
    doubts += (
        Doubt(Reason.BLIND, f"{pair.source} was not compared. {each.excuse}. Feed other inputs", pair.source)
        for pair, each in tolerances.items()
        if each.excuse and rows[pair].status == "unchecked" and not pair.is_output
    )
    fixes: tuple[Fix, ...] = ()
    if not wrong and trial.subject.runner.can_be_fed:
        drifted, drift_doubts = judge_drift(trial, pairing, rows, whole)
        rows, doubts = rows | drifted, [*doubts, *drift_doubts, *wrong_kernels(trial, pairing, whole.differences)]
    elif wrong and trial.subject.is_searched and trial.subject.runner.can_be_fed:
        rows, fixes = explain(trial, pairing, rows)
    unshown = unshown_layers(trial, pairing, local.differences)
    doubts += doubts_about_the_sample(trial, unshown)
    if trial.subject.is_searched and not wrong:
        doubts += unseen_bounds(trial, pairing)
    hiding = {doubt.tensor for doubt in doubts if doubt.reason is Reason.HIDDEN}
    compared = (pair for pair, row in rows.items() if row.status != "unchecked" and pair not in unshown)
    shown = frozenset(name for pair in compared if pair.source not in hiding for name in pair.layer.weighted)
    reference = trial.reference
    as_rounded = local.differences | trial.as_rounded(pairing)
    rows = {pair: judge_weights(row, pair.layer.rounding, as_rounded.get(pair)) for pair, row in rows.items()}
    outputs = {pair: each for pair, each in whole.differences.items() if pair.is_output}
    telling = _telling(trial, list(whole.differences))
    engines = {"reference": reference.engine, "engine": whole.run.engine}
    return Examination(reference.sample, pairing, rows, tuple(doubts), shown, telling, outputs, fixes, **engines)


def _tolerances(trial: Trial, pairing: Pairing, local: Measured) -> dict[Pair, Tolerance]:
    """Conditioning takes another run, so it is measured only for the layers that would fail without it."""
    found = local.differences
    tolerances = {pair: tolerance_of(trial, pair, pairing, found[pair]) for pair in trial.progress.through(found)}
    over = {
        pair: own.error
        for pair, own in found.items()
        if not own.finding and own.error
        if own.exceeds(trusted_rounding(pair) if pair.layer.allowance else tolerances[pair].value)
    }
    to_weights = responses_to_weights(trial, pairing, {pair: over[pair] for pair in over if pair.layer.allowance})
    to_inputs = responses(trial, pairing, {pair: error for pair, error in over.items() if not to_weights.get(pair)})
    for pair, error in over.items():
        response = Response(to_inputs.get(pair, 0), to_weights.get(pair, 0))
        tolerances[pair] = tolerance = tolerance_of(trial, pair, pairing, found[pair], response)
        if tolerance.value < error < _WITHIN_REACH_OF_ROUNDING:
            response = response._replace(in_the_source=response_in_the_source(trial, pairing, pair))
            tolerances[pair] = tolerance_of(trial, pair, pairing, found[pair], response)
    return tolerances


def _row(
    trial: Trial, pair: Pair, whole: Measured, local: Measured, tolerance: Tolerance | None, follows_a_fault: bool
) -> Layer:
    reference, subject, name = trial.reference, trial.subject, pair.converted
    drawn = pair.node if subject.is_drawn or not pair.source else reference.source.tensors[pair.source].producer()
    row = Layer(pair.source, name, "unchecked", node=drawn.name if drawn else None, is_output=pair.is_output)
    row = replace(row, is_unsure=pair.origin.is_unsure, sample=reference.sample.name)
    if pair.is_output and (not name or name not in (whole.run.outputs or [name])):
        return replace(
            row, converted="", status="fault", cause="output-missing", note="The converted model lacks this output"
        )
    if pair.source not in reference.files:
        return replace(row, note=reference.why_missing(pair.source) if pair.source or not pair.gap else pair.gap.reason)
    if not has_reference(pair.origin, reference):
        return replace(row, status="fault", note="Its rank is not that of the source tensor")
    row = replace(row, shape=reference.shape(pair.origin))
    if pair.gap:
        return replace(row, note=pair.gap.reason)
    if tolerance is None:
        failure = local.failures[pair]
        return replace(row, status="fault" if failure.is_models_fault else "unchecked", note=failure.reason)
    own, drift = local.differences[pair], whole.differences.get(pair, Difference())
    row = replace(row, error=drift.error, max_abs=drift.max_abs, cosine=drift.cosine, accumulated_snr=drift.snr)
    row = replace(row, tolerance=tolerance.value)
    if local is not whole:
        row = replace(row, local_error=own.error, local_max_abs=own.max_abs, local_cosine=own.cosine, snr=own.snr)
    if own.exceeds(tolerance.value) and tolerance.excuse:
        return replace(row, note=tolerance.excuse)
    if own.exceeds(tolerance.value):
        return replace(row, status="inherited" if local is whole and follows_a_fault else "fault", note=own.finding)
    if own.proves_nothing:
        return replace(row, note=own.weakness)
    if pair in whole.failures:
        return replace(row, status="inherited", note=f"Not reached in the uncut run: {whole.failures[pair].reason}")
    usual = BY_PRECISION.get(subject.reduced_to or "", 0 if follows_a_fault else _USUAL_DRIFT)
    is_off = drift.exceeds(max(tolerance.value, usual))
    return replace(
        row, status="inherited" if is_off else "ok", note=drift.finding or own.weakness or _remark(pair, tolerance)
    )


def _remark(pair: Pair, tolerance: Tolerance) -> str | None:
    if pair.is_output and pair.origin.axes:
        return f"This output has the source's axes in the order {list(pair.origin.axes)}"
    return tolerance.remark or (
        "Only the branch that this input takes was run" if Kind.BRANCH in kind_of(pair.node) else None
    )


def _doubts_about_the_run(rows: dict[Pair, Layer], whole: Measured) -> list[Doubt]:
    doubts = [
        # An output that is all NaN may be compared on another sample.
        Doubt(
            Reason.BLIND if pair in whole.differences else Reason.OUTPUT,
            f"The output {row.source} was not compared. {row.note}",
            row.source,
        )
        for pair, row in rows.items()
        if pair.is_output and (row.status == "unchecked" or (row.status != "fault" and pair not in whole.differences))
    ]
    doubts += [Doubt(Reason.HIDDEN, pair.gap.reason) for pair in rows if pair.gap and pair.gap.kind == "hidden"]
    if error := whole.run.whole_run_error:
        doubts.append(Doubt(Reason.WHOLE_RUN, f"The converted model does not run as a whole. {error}"))
    return doubts


def _telling(trial: Trial, measured: list[Pair]) -> tuple[Pair, ...]:
    by_name = {pair.converted: pair for pair in measured if not pair.origin.shape}
    pairs = [pair for pair in measured if pair.is_output]
    for pair in pairs:
        if len(pairs) < 16 and hides_errors(np.asarray(trial.reference.load(pair.source))):
            pairs += (
                by_name[name] for name in sorted(pair.layer.above) if name in by_name and by_name[name] not in pairs
            )
    return tuple(pair for pair in measured if pair in pairs)
