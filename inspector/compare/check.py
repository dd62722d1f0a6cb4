"""The one check: any subject against its source, on several samples.

The first sample is examined layer by layer. The others are run end to end, and examined only if they disagree, or
reach what no sample has reached so far.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from inspector.backends.subject import Subject
from inspector.compare.bodies import locate_in_body
from inspector.compare.branches import agrees_when_forced
from inspector.compare.coverage import has_full_masks, is_blank, may_lack_a_condition
from inspector.compare.evidence import Evidence
from inspector.compare.examination import examine
from inspector.compare.precision.defaults import cost_of_defaults
from inspector.compare.precision.ledger import Ledger
from inspector.compare.reference import Reference, Source
from inspector.compare.reports.report import Report, Unsupported
from inspector.compare.samples.feed import Sample
from inspector.compare.tolerance import least_tolerance
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.errors import InspectorError
from inspector.graph.kinds import Kind
from inspector.graph.nodes import dims, name_of, shape_text
from inspector.graph.origins import ends_of
from inspector.progress import Progress

_MOST_DISAGREEING, _MOST_NEW, _MOST_BODIES = 3, 4, 4
_MOST_DRIFT = 1e-3


def check(
    source: Source,
    subject: Subject,
    samples: Sequence[Sample],
    progress: Progress,
    *,
    tolerance: float | None = None,
    unsupported: Sequence[Unsupported] = (),
    doubts: Sequence[Doubt] = (),
    always_ranks: bool = False,
) -> Report:
    """`tolerance` is the user's. `unsupported` and `doubts` are what is known of the subject without running it.

    With `always_ranks`, layers in reduced precision are ranked even if the outputs have lost next to nothing.
    """
    workers = source.runner(progress).worker, subject.runner.worker
    try:
        for worker in workers:
            worker.start()
        subject.runner.prepare(progress)
        run = _Check(evidence := Evidence(source, subject, tolerance, Ledger(subject, always_ranks)), progress)
        run.examine(samples[0])
        run.screen([each for each in samples[1:] if not each.is_spare])
        for spare in (each for each in samples if each.is_spare):
            if not evidence.has_faults and run.needs(spare):
                run.screen([spare])
        run.force_branches()
        return evidence.report(unsupported, doubts, run.trial_on)
    finally:
        for worker in workers:
            worker.let_go()


class _Check:
    """Runs the samples, and adds what they show to the evidence."""

    def __init__(self, evidence: Evidence, progress: Progress) -> None:
        self._evidence, self._progress = evidence, progress
        self._source, self._subject, self._tolerance = evidence.source, evidence.subject, evidence.tolerance
        self._examined, self._ledger = evidence.examined, evidence.ledger
        self._blanks: dict[str, bool] = {}
        """For each tensor that a doubt is about, whether it was blank on the first sample."""
        self._are_masks_full, self._may_lack_a_condition = True, self._subject.is_searched

    def needs(self, spare: Sample) -> bool:
        """The user's inputs are varied only to reach a branch or a mask. If they are blank, the user should know."""
        doubts = self._evidence.open_doubts
        if not spare.file:
            return bool(doubts) or self._may_lack_a_condition
        if spare.is_padded:  # what reduced precision costs is judged on the user's samples alone
            return self._are_masks_full and not self._subject.reduced_to
        return any(doubt.reason is Reason.BRANCH for doubt in doubts)

    def examine(self, sample: Sample) -> None:
        reference = self._source.reference(sample, self._progress)
        if why := self._misfit(reference):
            raise InspectorError(f"Cannot compare: {why}. Choose inputs that fit (Compare > Inputs, or --feed).")
        found = examine(trial := self._trial(reference))
        faults = [
            pair for pair, row in found.rows.items() if row.status == "fault" and Kind.CONTROL in pair.layer.kinds
        ]
        for pair in faults[:_MOST_BODIES] if self._subject.run_edited and not self._evidence.has_faults else ():
            found.rows[pair] = locate_in_body(trial, found.pairing, pair, found.rows[pair], self._check_flat)
        if not self._examined:
            self._evidence.defaults = cost_of_defaults(trial, found.pairing, found.outputs)
        self._examined.append(found)
        self._are_masks_full = self._are_masks_full and has_full_masks(reference)
        self._may_lack_a_condition = self._may_lack_a_condition and may_lack_a_condition(trial)
        self._ledger.note_outputs(reference.sample, found.outputs)
        self._ledger.note_fits(trial, found.pairing, is_local=True)
        self._evidence.note(reference)
        for doubt in self._evidence.open_doubts:
            self._blanks.setdefault(doubt.tensor or "", is_blank(reference.load(doubt.tensor or "")))

    def screen(self, samples: Sequence[Sample]) -> None:
        """The source runs one sample ahead of the subject."""
        first, errors, new = self._examined[0], dict[Sample, float](), dict[frozenset[str], Sample]()
        if not samples or not self._subject.runner.can_be_fed:
            return
        watched = {doubt.tensor for doubt in self._evidence.open_doubts if doubt.tensor}
        fetch = watched.union(
            (pair.source for pair in first.telling), (each.tensor for each in first.pairing.given.values())
        )
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self._source.outputs, samples[0], fetch, self._progress)
            for number, sample in enumerate(samples, 1):
                reference = self._progress.result_of(coming)
                if number < len(samples):
                    coming = thread.submit(self._source.outputs, samples[number], fetch, self._progress)
                self._progress.report(f"Running sample {number + 1:,} of {len(samples) + 1:,} end to end")
                if self._is_left_out(reference):
                    continue
                self._are_masks_full = self._are_masks_full and has_full_masks(reference)
                errors[reference.sample] = self._disagreement(reference)
                changed = (name for name in watched if is_blank(reference.load(name)) != self._blanks[name])
                new.setdefault(frozenset(changed), reference.sample)
                if not sample.is_spare:
                    self._evidence.note(reference)
        worst = sorted((each for each in errors if errors[each] > 1), key=errors.__getitem__, reverse=True)
        reaching = [new[names] for names in sorted(filter(None, new), key=len, reverse=True)]
        for sample in dict.fromkeys([*worst[:_MOST_DISAGREEING], *reaching[:_MOST_NEW]]):
            self.examine(sample)

    def force_branches(self) -> None:
        doubts = [each for each in self._evidence.open_doubts if each.reason is Reason.BRANCH]
        if doubts and not self._subject.is_searched:  # another tool's wrong threshold would be hidden
            trial, pairing = self.trial_on(self._examined[0].sample), self._examined[0].pairing
            self._evidence.forced += (each for each in doubts if agrees_when_forced(trial, pairing, each.tensor or ""))

    def _check_flat(self, source: Source, subject: Subject, sample: Sample) -> Report:
        return check(source, subject, [sample], self._progress, tolerance=self._tolerance)

    def _trial(self, reference: Reference) -> Trial:
        return Trial(reference, self._subject, self._tolerance, self._progress)

    def trial_on(self, sample: Sample) -> Trial:
        return self._trial(self._source.reference(sample, self._progress))

    def _is_left_out(self, reference: Reference) -> bool:
        """One of ours that does not suit the models is dropped. One of the user's is a doubt."""
        first, sample = self._examined[0], reference.sample
        lacking = [pair.source for pair in first.telling if pair.is_output and pair.source not in reference.files]
        why = reference.why_missing(lacking[0]) if lacking else self._misfit(reference)
        if why and sample.file and not sample.is_spare:
            self._evidence.left_out.append(Doubt(Reason.SAMPLE, f"The sample {sample.name} was left out. {why}"))
        return bool(why) or not first.telling

    def _misfit(self, reference: Reference) -> str | None:
        """No sample follows from the size that the user gives an inner tensor, and a file has sizes of its own."""
        graph = self._subject.model.graph
        if self._examined:
            inputs = self._examined[0].pairing.inputs
        else:
            inputs = {} if self._subject.is_searched else ends_of(graph).inputs
        for value in graph.inputs:
            origin, fixed = inputs.get(name_of(value)), dims(value) or ()
            if origin and origin.tensor in reference.shapes and len(reference.shapes[origin.tensor]) == len(fixed):
                shape = reference.shape(origin)
                if any(isinstance(dim, int) and dim != size for dim, size in zip(fixed, shape, strict=True)):
                    sizes = shape_text(fixed), reference.sample.name, shape_text(shape)
                    return "{} is fixed at {}, and on {} it is {}".format(value.name, *sizes)
        return None

    def _disagreement(self, reference: Reference) -> float:
        """Over 1 if the sample is worse end to end than rounding made the first."""
        first, trial = self._examined[0], self._trial(reference)
        if any(origin.tensor not in reference.files for origin in first.pairing.given.values()):
            return math.inf
        run, found, _ = trial.accumulated(first.pairing, first.telling)
        self._ledger.note_outputs(reference.sample, found)
        if not self._evidence.has_faults:  # or the twin's values are not the source's
            self._ledger.note_fits(trial, first.pairing, is_local=False)
        worst = math.inf if run.whole_run_error or len(found) < len(first.telling) else 0.0
        for pair, drift in found.items():
            usual = 0 if self._evidence.has_faults else min(2 * (first.rows[pair].error or 0), _MOST_DRIFT)
            limit = max(least_tolerance(trial), usual)
            worst = max(worst, math.inf if drift.finding else (drift.error or 0) / limit)
        return worst
