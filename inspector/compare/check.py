"""The one check: any subject against its source, on several samples.

The first sample is examined layer by layer. The others are run end to end, and examined only if they disagree, or
reach what no sample has reached so far.
"""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import onnx_ir as ir

from inspector.backends.subject import Subject
from inspector.compare.bodies import locate_in_body
from inspector.compare.coverage import is_blank
from inspector.compare.examination import Examination, examine
from inspector.compare.pairing.pairs import Pair
from inspector.compare.precision.ledger import Ledger
from inspector.compare.reference import Reference, Source
from inspector.compare.reports.report import Layer, Report, Unsupported
from inspector.compare.samples.feed import Sample, assumptions_in_words
from inspector.compare.samples.sizes import sizes_text
from inspector.compare.tolerance import BY_PRECISION, least_tolerance
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason, verdict_of
from inspector.errors import InspectorError
from inspector.graph.data_flow import data_dependent
from inspector.graph.kinds import WEIGHTED, Kind, kind_of
from inspector.graph.nodes import all_nodes, dims, name_of, shape_text, upstream
from inspector.graph.origins import edited_ends, ends_of
from inspector.progress import Progress

_MOST_DISAGREEING, _MOST_NEW, _MOST_BODIES = 3, 4, 4
_MOST_DRIFT = 1e-3
_DOUBTS_SHOWN = 3
_SEVERITY = {"unchecked": 0, "ok": 1, "inherited": 1, "fault": 2}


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
        run = _Check(source, subject, tolerance, progress, Ledger(subject, always_ranks))
        run.examine(samples[0])
        run.screen([each for each in samples[1:] if not each.is_spare])
        for spare in (each for each in samples if each.is_spare):
            # The user's inputs are varied only to reach another branch. If they are blank, the user should know.
            wanted = [doubt for doubt in run.open_doubts if not spare.file or doubt.reason is Reason.BRANCH]
            if wanted and not run.has_faults:
                run.screen([spare])
        return run.report(unsupported, doubts)
    finally:
        for worker in workers:
            worker.let_go()


def unchecked(source: Source, model: ir.Model, title: str, unsupported: Sequence[Unsupported]) -> Report:
    """The report on a model that was not run."""
    doubts = (Doubt(Reason.NOT_RUN, "The model was not run, so nothing was checked"),)
    names, part = (source.file.path.name, title), source.part_of(model)
    notes = (doubts[0].text, *_about_the_part(part), *source.file.remarks)
    return Report(verdict_of((), doubts), None, (), tuple(unsupported), *names, None, notes, doubts=doubts, part=part)


class _Check:
    """What the samples have shown so far. It holds no reference, so that the disk need hold only one."""

    def __init__(
        self, source: Source, subject: Subject, tolerance: float | None, progress: Progress, ledger: Ledger
    ) -> None:
        self._source, self._subject, self._tolerance, self._progress = source, subject, tolerance, progress
        self._examined: list[Examination] = []
        self._tried: dict[Sample, dict[str, tuple[int, ...]]] = {}
        self._assumed: dict[str, tuple[str, ...]] = {}
        self._left_out: list[Doubt] = []
        self._ledger = ledger
        self._blanks: dict[str, bool] = {}
        """For each tensor that a doubt is about, whether it was blank on the first sample."""

    @property
    def has_faults(self) -> bool:
        return any(row.status == "fault" for each in self._examined for row in each.rows.values())

    @property
    def open_doubts(self) -> list[Doubt]:
        """Those that another sample could still lift."""
        first, *others = (set(each.doubts) for each in self._examined)
        common = first.intersection(*others)
        return [doubt for doubt in self._examined[0].doubts if doubt.is_about_the_sample and doubt in common]

    def examine(self, sample: Sample) -> None:
        reference = self._source.reference(sample, self._progress)
        if why := self._misfit(reference):
            raise InspectorError(f"Cannot compare: {why}. Choose inputs that fit (Compare > Inputs, or --feed).")
        found = examine(trial := self._trial(reference))
        faults = [
            pair for pair, row in found.rows.items() if row.status == "fault" and Kind.CONTROL in pair.layer.kinds
        ]
        for pair in faults[:_MOST_BODIES] if self._subject.run_edited and not self.has_faults else ():
            found.rows[pair] = locate_in_body(trial, found.pairing, pair, found.rows[pair], self._check_flat)
        self._examined.append(found)
        self._ledger.note_outputs(reference.sample, found.outputs)
        self._ledger.note_fits(trial, found.pairing, is_local=True)
        self._note(reference)
        for doubt in self.open_doubts:
            self._blanks.setdefault(doubt.tensor or "", is_blank(reference.load(doubt.tensor or "")))

    def screen(self, samples: Sequence[Sample]) -> None:
        """The source runs one sample ahead of the subject."""
        first, errors, new = self._examined[0], dict[Sample, float](), dict[frozenset[str], Sample]()
        if not samples or not self._subject.runner.can_be_fed:
            return
        watched = {doubt.tensor for doubt in self.open_doubts if doubt.tensor}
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
                errors[reference.sample] = self._disagreement(reference)
                changed = (name for name in watched if is_blank(reference.load(name)) != self._blanks[name])
                new.setdefault(frozenset(changed), reference.sample)
                if not sample.is_spare:
                    self._note(reference)
        worst = sorted((each for each in errors if errors[each] > 1), key=errors.__getitem__, reverse=True)
        reaching = [new[names] for names in sorted(filter(None, new), key=len, reverse=True)]
        for sample in dict.fromkeys([*worst[:_MOST_DISAGREEING], *reaching[:_MOST_NEW]]):
            self.examine(sample)

    def _check_flat(self, source: Source, subject: Subject, sample: Sample) -> Report:
        return check(source, subject, [sample], self._progress, tolerance=self._tolerance)

    def _trial(self, reference: Reference) -> Trial:
        return Trial(reference, self._subject, self._tolerance, self._progress)

    def _trial_on(self, sample: Sample) -> Trial:
        return self._trial(self._source.reference(sample, self._progress))

    def _note(self, reference: Reference) -> None:
        self._assumed[reference.sample.name] = reference.assumed
        self._tried[reference.sample] = {
            name: reference.shapes[name] for name in map(name_of, self._source.graph.inputs)
        }

    def _is_left_out(self, reference: Reference) -> bool:
        """One of ours that does not suit the models is dropped. One of the user's is a doubt."""
        first, sample = self._examined[0], reference.sample
        lacking = [pair.source for pair in first.telling if pair.is_output and pair.source not in reference.files]
        why = reference.why_missing(lacking[0]) if lacking else self._misfit(reference)
        if why and sample.file and not sample.is_spare:
            self._left_out.append(Doubt(Reason.SAMPLE, f"The sample {sample.name} was left out. {why}"))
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
        if not self.has_faults:  # or the twin's values are not the source's
            self._ledger.note_fits(trial, first.pairing, is_local=False)
        worst = math.inf if run.whole_run_error or len(found) < len(first.telling) else 0.0
        for pair, drift in found.items():
            usual = 0 if self.has_faults else min(2 * (first.rows[pair].error or 0), _MOST_DRIFT)
            limit = max(least_tolerance(trial), usual)
            worst = max(worst, math.inf if drift.finding else (drift.error or 0) / limit)
        return worst

    def report(self, unsupported: Sequence[Unsupported], known: Sequence[Doubt]) -> Report:
        file, subject, first = self._source.file, self._subject, self._examined[0]
        is_fed = first.sample.file is not None
        judged, costs = self._ledger.judged(self._worst_rows(), is_fed)
        rows, own = tuple(judged.values()), self._ledger.doubts(is_fed)
        lasting = [doubt for each in self._examined for doubt in each.doubts if not doubt.is_about_the_sample]
        drifts = {doubt.tensor: doubt for doubt in lasting if doubt.reason is Reason.DRIFT}
        lasting = [doubt for doubt in lasting if doubt.reason is not Reason.DRIFT]
        if not own and all(row.status != "fault" for row in rows):  # or the drift is explained
            lasting += drifts.values()
        doubts = [*known, *lasting, *own, *self.open_doubts, *self._left_out]
        if file.runner is None:
            why = file.missing_framework.removesuffix(".")
            doubts.insert(0, Doubt(Reason.NO_FRAMEWORK, f"The lowering went unchecked. {why}"))
        doubts += [Doubt(Reason.RUNTIME, fault) for fault in subject.runtime_faults]
        doubts = list(dict.fromkeys(doubts))
        notes = (
            *subject.runner.notes,
            *_in_words(doubts),
            *self._advice(rows, doubts),
            *assumptions_in_words(self._assumed),
            *first.pairing.notes,
            *file.remarks,
            *self._remarks(),
        )
        doubts += [Doubt(Reason.UNSUPPORTED, f"{each.node} is unsupported: {each.reason}") for each in unsupported]
        varying, live = data_dependent(subject.model), upstream(subject.model.graph.outputs)
        nodes = (node for node in live if not varying.isdisjoint(node.outputs))
        weighted = {name_of(node) for node in nodes if any(kind_of(each) & WEIGHTED for each in all_nodes([node]))}
        return Report(
            verdict_of((row.status for row in rows), doubts),
            first.reference,
            rows,
            tuple(unsupported),
            file.path.name,
            subject.title,
            self._what_was_tried(),
            notes,
            subject.runtime.format(engine=first.engine),
            tuple(doubts),
            tuple(sample.name for sample in self._tried),
            len(weighted),
            len(weighted & frozenset().union(*(each.shown for each in self._examined))),
            self._reordered(),
            self._ledger.output_costs,
            self._ledger.ranked({} if own else costs, first.pairing, self._trial_on),
            tuple({fix.node: fix for each in reversed(self._examined) for fix in each.fixes}.values()),
            self._source.part_of(subject.model),
        )

    def _worst_rows(self) -> dict[Pair, Layer]:
        """In running order. A row that a sample proves nothing for gives way to any other."""

        def badness(row: Layer) -> tuple[int, bool, float]:
            is_explained = row.cause is not None or row.node in inner
            return _SEVERITY[row.status], is_explained, (row.local_error or 0) / (row.tolerance or 1)

        inner = {each.name for node in self._subject.model.graph for each in all_nodes([node]) if each is not node}
        worst: dict[tuple[str, str | None], tuple[int, Pair, Layer]] = {}
        order = {node: index for index, node in enumerate(self._subject.model.graph)}
        for each in self._examined:
            for pair, row in each.rows.items():
                key = pair.converted, pair.source if pair.is_output else None
                if key not in worst or badness(row) > badness(worst[key][2]):
                    worst[key] = order.get(pair.node, len(order)) if pair.node else len(order), pair, row
        return {pair: row for _, pair, row in sorted(worst.values(), key=lambda placed: placed[0])}

    def _what_was_tried(self) -> str:
        first, count = self._examined[0].sample, len(self._tried)
        if first.file is None:
            samples = f"{count} samples of " * (count > 1) + f"random input (seed {first.seed[0]})"
        else:
            samples = f"{count:,} samples" if count > 1 else first.name
        return "; ".join([samples, *sizes_text(self._source.graph, self._tried.values())])

    def _reordered(self) -> tuple[str, ...]:
        pairing = self._examined[0].pairing
        outputs = {pair.converted: pair.origin for pair in pairing.pairs if pair.is_output}
        sides = (("input", pairing.inputs), ("output", outputs))
        ends = ((side, name, origin.axes) for side, origins in sides for name, origin in origins.items())
        return tuple(f"the {side} {name} has the axis order {list(axes)}" for side, name, axes in ends if axes)

    def _advice(self, rows: Sequence[Layer], doubts: Sequence[Doubt]) -> list[str]:
        if self._examined[0].sample.file is not None:
            return []
        if self._subject.reduced_to and any(doubt.reason is Reason.DRIFT for doubt in doubts):
            return ["Reduced precision often does worse on random data than on real inputs, so feed it those"]
        if any(row.is_output and row.shape is None and row.status == "unchecked" for row in rows):
            return ["If random data does not suit this model, feed it real inputs or set their shapes"]
        return []

    def _remarks(self) -> list[str]:
        remarks = _about_the_part(self._source.part_of(self._subject.model))
        if not remarks and (ends := edited_ends(self._subject.model.graph)):
            starts, stops = (", ".join(each.tensor for each in side.values()) for side in ends)
            remarks.append(f"Its ends were edited by hand, and it is checked from {starts} to {stops}")
        if self._subject.precision and not self._tolerance:
            remarks.append(f"It has less precision, so the tolerance is {BY_PRECISION[self._subject.precision]:g}")
        return remarks


def _about_the_part(part: str | None) -> list[str]:
    return [f"This is only a part of the model: {part}"] if part else []


def _in_words(doubts: Iterable[Doubt]) -> list[str]:
    """A blank input can leave hundreds of layers in doubt."""
    by_reason: dict[Reason, list[str]] = {}
    for doubt in doubts:
        by_reason.setdefault(doubt.reason, []).append(doubt.text)
    texts = []
    for alike in by_reason.values():
        more = len(alike) - _DOUBTS_SHOWN
        texts += alike[:_DOUBTS_SHOWN] + [f"There are {more:,} more doubts of that kind"] * (more > 0)
    return texts
