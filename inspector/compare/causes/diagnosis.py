"""Name the cause of each fault, or else describe its error."""

import itertools
from dataclasses import replace
from functools import partial, reduce

import onnx_ir as ir

from inspector.backends.subject import Subject
from inspector.compare.causes import Fix
from inspector.compare.causes.descriptions import describe_error, described
from inspector.compare.causes.facts import SourceFacts
from inspector.compare.causes.fault import Context, Fault
from inspector.compare.causes.registry import Attempts, Suspect, attempts_on, fixes_for
from inspector.compare.causes.spelled_out import attempts_on_recognised
from inspector.compare.pairing.pairs import Pair, Pairing, cut_into_layers, has_reference
from inspector.compare.reports.report import Layer
from inspector.compare.trial import Trial
from inspector.errors import first_line
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import name_of
from inspector.graph.origins import Ends

_MOST_SUSPECTS, _MOST_FAULTS = 8, 40
SEARCH_FAILED = "The search for its cause failed"
_EXACT = 1e-6
_CLEARLY_BETTER = 0.5  # among fixes that all pass, a later and less simple one must beat the first by this much

Proof = tuple[Fault, Fix]


def explain(trial: Trial, pairing: Pairing, rows: dict[Pair, Layer]) -> tuple[dict[Pair, Layer], tuple[Fix, ...]]:
    """The rows with their causes, and the changes that mend them. A fault with no cause is described."""
    subject, fixes = trial.subject, tuple[Fix, ...]()
    if subject.run_edited:
        rows, fixes = _diagnose(trial, pairing, rows)
    elif subject.lowered:
        rows = _diagnose_lowered(trial, subject.lowered, pairing, rows)
    left = [pair for pair, row in rows.items() if row.status == "fault" and not row.cause and pair.node is not None]
    return rows | described(trial, pairing, {pair: rows[pair] for pair in left[:_MOST_FAULTS]}), fixes


def _diagnose(trial: Trial, pairing: Pairing, rows: dict[Pair, Layer]) -> tuple[dict[Pair, Layer], tuple[Fix, ...]]:
    model, tolerances = trial.subject.model, {row.converted: row.tolerance for row in rows.values() if row.tolerance}
    facts = SourceFacts(trial.reference, trial.progress)
    context, cuts = Context(trial, pairing, Scope(model), data_dependent(model), tolerances, facts), pairing.cuts
    faults = [pair for pair, row in rows.items() if row.status == "fault" and pair.node is not None]
    rows, proofs = dict(rows), dict[Pair, Proof]()
    # From the last on, since the proof for one row may take in rows above it.
    for pair in reversed([pair for pair in faults if has_reference(pair.origin, trial.reference)][:_MOST_FAULTS]):
        trial.progress.report(f"Looking for the cause at {pair.source}")
        proof = next((each for each in proofs.values() if pair.is_cut and each[0].has_taken_in(pair)), None)
        if proof is None:
            rows[pair], proof = _searched(Fault(context, pair, cuts), rows[pair])
        if proof is not None:
            proofs[pair] = proof
            rows[pair] = replace(rows[pair], cause=proof[1].cause, note=proof[1].sentence, is_unsure=False)
    lasting = {pair: fix for pair, (_, fix) in reversed(proofs.items()) if fix.change and not fix.is_for_this_sample}
    fixes = tuple(
        replace(fix, layer=pair.converted) for pair, fix in lasting.items() if not pairing.is_also_inner(pair)
    )
    return rows, fixes


def _diagnose_lowered(trial: Trial, lowered: Subject, pairing: Pairing, rows: dict[Pair, Layer]) -> dict[Pair, Layer]:
    """With the pairs that were found in the file's own ops."""
    inner = {pair.converted: pair.origin for pair in pairing.pairs if pair.is_cut or not pair.is_output}
    ends = Ends(pairing.inputs, {pair.converted: pair.origin for pair in pairing.pairs if pair.is_output})
    same = cut_into_layers(trial.reference, lowered, lambda value: inner.get(name_of(value)), ends)
    own = {(pair.converted, pair.is_output, pair.source): pair for pair in rows}
    twins = {pair: twin for pair in same.pairs if (twin := own.get((pair.converted, pair.is_output, pair.source)))}
    other = Trial(trial.reference, lowered, trial.override, trial.progress)
    explained, _ = _diagnose(other, same, {pair: rows[twin] for pair, twin in twins.items() if not pair.gap})
    return rows | {twins[pair]: row for pair, row in explained.items()}


def _searched(fault: Fault, row: Layer) -> tuple[Layer, Proof | None]:
    if not fault.difference(fault.actual).exceeds(fault.tolerance):
        is_judged_by_parts = fault.context.trial.expectation(fault.pair).by_parts > 0
        note = "Only its small values are wrong, and its largest hide that" if is_judged_by_parts else row.note
        return replace(row, note=note), None
    if fault.actual is not None and not fault.is_misshapen:
        row = replace(row, note=describe_error(fault.expected, fault.actual, fault.tolerance))
    try:
        return row, _proof_of(fault)
    except (ValueError, IndexError, KeyError, TypeError) as error:  # the fault stands, whatever its cause
        is_invalid = fault.actual is None
        return row if is_invalid else replace(row, note=f"{row.note}. {SEARCH_FAILED}: {first_line(error)}"), None


def _proof_of(fault: Fault) -> Proof | None:
    for are_generic, attempts in itertools.product(
        (False, True), (_attempts_on_nodes, attempts_on, attempts_on_recognised)
    ):
        if proof := _best(_alone_and_together(attempts(fault, are_generic))):
            wider, fix = proof
            # One constant, where that will do, is a smaller repair than an op that is spelled out anew.
            if attempts is attempts_on_recognised and (least := _best(_attempts_on_nodes(wider, True))):
                return wider, replace(least[1], cause=fix.cause, sentence=fix.sentence)
            return proof
    return None


def _attempts_on_nodes(fault: Fault, are_generic: bool) -> Attempts:
    suspects = (Suspect(fault.context.scope, node, fault) for node in fault.nodes[:_MOST_SUSPECTS])
    return ((fault, fix) for suspect in suspects for fix in fixes_for(suspect, are_generic))


def _alone_and_together(attempts: Attempts) -> Attempts:
    """A layer may have one mistake twice, as in the rotary embeddings of its queries and its keys."""
    alike: dict[tuple[Pair, str], dict[str, Proof]] = {}
    for fault, fix in attempts:
        yield fault, fix
        alike.setdefault((fault.pair, fix.sentence), {}).setdefault(fix.node, (fault, fix))
    for proofs in (list(each.values()) for each in alike.values() if len(each) > 1):
        faults, fixes = [fault for fault, _ in proofs], [fix for _, fix in proofs]
        yield reduce(Fault.joined, faults), replace(fixes[0], change=partial(_apply_all, fixes))


def _apply_all(fixes: list[Fix], editor: Editor, _: ir.Node) -> None:
    for fix in fixes:
        fix.apply(editor)


def _best(attempts: Attempts) -> Proof | None:
    best, lowest = None, 0.0
    for fault, fix in attempts:
        error = fault.error_after(fix.apply) if fix.change else 0.0
        if error is not None and (best is None or error < lowest * _CLEARLY_BETTER):
            best, lowest = (fault, fix), error
            if lowest <= _EXACT:
                break
    return best
