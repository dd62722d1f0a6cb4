"""Name the cause of each fault, or else describe its error."""

from dataclasses import replace

from inspector.compare.causes import Fix
from inspector.compare.causes.descriptions import describe_error
from inspector.compare.causes.facts import SourceFacts
from inspector.compare.causes.fault import Fault, Setting
from inspector.compare.causes.registry import Attempts, Suspect, attempts_on, fixes_for
from inspector.compare.causes.spelled_out import attempts_on_recognised
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.reports.report import Layer
from inspector.compare.trial import Trial
from inspector.errors import first_line
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Scope

_MOST_SUSPECTS, _MOST_FAULTS = 8, 40
SEARCH_FAILED = "The search for its cause failed"
_EXACT = 1e-6
_CLEARLY_BETTER = 0.5  # among fixes that all pass, a later and less simple one must beat the first by this much


def diagnose(trial: Trial, pairing: Pairing, rows: dict[Pair, Layer]) -> tuple[dict[Pair, Layer], tuple[Fix, ...]]:
    """The rows with their causes, and the changes that mend them."""
    model, tolerances = trial.subject.model, {row.converted: row.tolerance for row in rows.values() if row.tolerance}
    facts = SourceFacts(trial.reference, trial.progress)
    setting, cuts = Setting(trial, pairing, Scope(model), data_dependent(model), tolerances, facts), pairing.cuts
    faults = [pair for pair, row in rows.items() if row.status == "fault" and pair.node is not None]
    rows, fixes = dict(rows), list[Fix]()
    for pair in [pair for pair in faults if has_reference(pair.origin, trial.reference)][:_MOST_FAULTS]:
        trial.progress.report(f"Looking for the cause at {pair.source}")
        rows[pair], fix = _explained(Fault(setting, pair, cuts), rows[pair])
        fixes += [replace(fix, layer=pair.converted)] if fix and fix.change and not fix.is_for_this_sample else []
    return {pair: _with_advice(trial, row) for pair, row in rows.items()}, tuple(fixes)


def _explained(fault: Fault, row: Layer) -> tuple[Layer, Fix | None]:
    if not fault.difference(fault.actual).exceeds(fault.tolerance):
        return replace(row, note="Only its small values are wrong, and its largest hide that"), None
    if fault.actual is not None and not fault.is_misshapen:
        row = replace(row, note=describe_error(fault.expected, fault.actual, fault.tolerance))
    try:
        groups = (each(fault, are_plain) for are_plain in (False, True) for each in _WAYS)
        fix = next(filter(None, map(_best, groups)), None)
    except (ValueError, IndexError, KeyError, TypeError) as error:  # the fault stands, whatever its cause
        is_invalid = fault.actual is None
        return row if is_invalid else replace(row, note=f"{row.note}. {SEARCH_FAILED}: {first_line(error)}"), None
    return replace(row, cause=fix.cause, note=fix.sentence, is_unsure=False) if fix else row, fix


def _with_advice(trial: Trial, row: Layer) -> Layer:
    advice = trial.subject.advice.get(row.cause or "")
    return replace(row, note=f"{row.note}. {advice}") if advice else row


def _attempts_on_nodes(fault: Fault, are_plain: bool) -> Attempts:
    suspects = (Suspect(fault.setting.scope, node, fault) for node in fault.nodes[:_MOST_SUSPECTS])
    return ((fault, fix) for suspect in suspects for fix in fixes_for(suspect, are_plain))


_WAYS = (_attempts_on_nodes, attempts_on, attempts_on_recognised)


def _best(attempts: Attempts) -> Fix | None:
    best, lowest = None, 0.0
    for fault, fix in attempts:
        error = fault.error_after(fix.apply) if fix.change else 0.0
        if error is not None and (best is None or error < lowest * _CLEARLY_BETTER):
            best, lowest = fix, error
            if lowest <= _EXACT:
                break
    return best
