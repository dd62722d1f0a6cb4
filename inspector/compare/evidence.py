"""What the samples have shown, and the report that follows from it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import onnx_ir as ir

from inspector.backends.subject import Subject
from inspector.compare.examination import Examination
from inspector.compare.pairing.ends import moved_ends
from inspector.compare.pairing.pairs import Pair
from inspector.compare.precision.costs import DefaultsCost
from inspector.compare.precision.ledger import Ledger
from inspector.compare.reference import Reference, Source
from inspector.compare.reports.report import Layer, Report, Unsupported
from inspector.compare.samples.feed import Sample, assumptions_in_words
from inspector.compare.samples.sizes import sizes_text
from inspector.compare.tolerance import BY_PRECISION
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason, verdict_of
from inspector.graph.data_flow import data_dependent
from inspector.graph.kinds import WEIGHTED, kind_of
from inspector.graph.modules import source_line_of
from inspector.graph.nodes import all_nodes, name_of, upstream
from inspector.graph.origins import edited_ends

_DOUBTS_SHOWN = 3
_MOST_TELLING = {"unchecked": 0, "ok": 1, "inherited": 1, "fault": 2}


def unchecked(source: Source, model: ir.Model, title: str, unsupported: Sequence[Unsupported]) -> Report:
    """The report on a model that was not run."""
    doubts = (Doubt(Reason.NOT_RUN, "The model was not run, so nothing was checked"),)
    names, part = (source.file.path.name, title), source.part_of(model)
    notes = (doubts[0].text, *_about_the_part(part), *source.file.remarks)
    return Report(verdict_of((), doubts), None, (), tuple(unsupported), *names, None, notes, doubts=doubts, part=part)


@dataclass
class Evidence:
    """It holds no reference, so that the disk need hold only one."""

    source: Source
    subject: Subject
    tolerance: float | None
    ledger: Ledger
    examined: list[Examination] = field(default_factory=list)
    tried: dict[Sample, dict[str, tuple[int, ...]]] = field(default_factory=dict)
    """Each sample that was run, with the shapes of its inputs."""
    assumed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    left_out: list[Doubt] = field(default_factory=list)
    forced: list[Doubt] = field(default_factory=list)
    """Those about a branch that was then run by force, and agreed."""
    defaults: tuple[Sequence[DefaultsCost], str] = ((), "")
    """What the runtime's default settings add, in figures and in words."""

    @property
    def has_faults(self) -> bool:
        return any(row.status == "fault" for each in self.examined for row in each.rows.values())

    @property
    def open_doubts(self) -> list[Doubt]:
        """Those that another sample could still lift."""
        first, *others = ({doubt.question for doubt in each.doubts} for each in self.examined)
        common = first.intersection(*others).difference(doubt.question for doubt in self.forced)
        return [doubt for doubt in self.examined[0].doubts if doubt.is_about_the_sample and doubt.question in common]

    def note(self, reference: Reference) -> None:
        self.assumed[reference.sample.name] = reference.assumed
        self.tried[reference.sample] = {name: reference.shapes[name] for name in map(name_of, self.source.graph.inputs)}

    def report(
        self, unsupported: Sequence[Unsupported], known: Sequence[Doubt], trial_on: Callable[[Sample], Trial]
    ) -> Report:
        file, subject, first = self.source.file, self.subject, self.examined[0]
        is_fed = first.sample.file is not None
        judged, costs = self.ledger.judged(self._worst_rows(), is_fed)
        rows, about_ranges = tuple(map(self._with_advice, judged.values())), self.ledger.doubts(is_fed)
        moved = moved_ends(self.source.graph, subject.model.graph, first.pairing) if subject.is_searched else []
        about_ends = (Doubt(Reason.ORDER, f"Its ends are numbered, and {text}") for text, is_doubt in moved if is_doubt)
        doubts = list(dict.fromkeys([*known, *self._doubts(rows, about_ranges), *about_ends]))
        notes = (
            *subject.runner.notes,
            *_in_words(doubts),
            *self._advice(rows, doubts),
            *filter(None, [self.defaults[1]]),
            *assumptions_in_words(self.assumed),
            *(f"No sample turns {each.tensor} the other way, so that branch was run by force." for each in self.forced),
            *first.pairing.notes,
            *file.remarks,
            *subject.remarks,
            *self._remarks(),
        )
        doubts += [Doubt(Reason.UNSUPPORTED, f"{each.node} is unsupported: {each.reason}") for each in unsupported]
        weighted = _weighted_layers(subject.model)
        return Report(
            verdict=verdict_of((row.status for row in rows), doubts),
            reference=first.reference,
            layers=rows,
            unsupported=tuple(unsupported),
            model=file.path.name,
            step=subject.title,
            feed=self._what_was_tried(),
            notes=notes,
            runtime=subject.runtime.format(engine=first.engine),
            doubts=tuple(doubts),
            samples=tuple(sample.name for sample in self.tried),
            weighted_layers=len(weighted),
            covered_layers=len(weighted & frozenset().union(*(each.shown for each in self.examined))),
            reordered=self._reordered(),
            conditions=(*subject.conditions, *(text for text, _ in moved)),
            output_costs=self.ledger.output_costs,
            layer_costs=self.ledger.ranked({} if about_ranges else costs, first.pairing, trial_on),
            with_defaults=tuple(self.defaults[0]),
            fixes=tuple({fix.layer: fix for each in reversed(self.examined) for fix in each.fixes}.values()),
            part=self.source.part_of(subject.model),
        )

    def _with_advice(self, row: Layer) -> Layer:
        """A faulty row gets the advice for its cause, and the line of the author's program that computes it."""
        if row.status != "fault":
            return row
        advice = self.subject.advice.get(row.cause or "") or self.subject.advice.get("")
        note = ". ".join(filter(None, (row.note, advice))) or None
        maker = self.source.tensors[row.source].producer() if row.source in self.source.tensors else None
        line = source_line_of(maker) if maker else ""
        return replace(row, note=note, source_line=line or None)

    def _doubts(self, rows: Sequence[Layer], about_ranges: Sequence[Doubt]) -> list[Doubt]:
        file, doubts = self.source.file, []
        if file.runner is None:
            why = file.missing_framework.removesuffix(".")
            doubts.append(Doubt(Reason.NO_FRAMEWORK, f"The lowering went unchecked. {why}"))
        lasting = [doubt for each in self.examined for doubt in each.doubts if not doubt.is_about_the_sample]
        once = {(doubt.reason, doubt.tensor or doubt.text): doubt for doubt in reversed(lasting)}  # for all samples
        doubts += [doubt for doubt in reversed(once.values()) if doubt.reason is not Reason.DRIFT]
        if not about_ranges and all(row.status != "fault" for row in rows):  # or the drift is explained
            doubts += {doubt.tensor: doubt for doubt in lasting if doubt.reason is Reason.DRIFT}.values()
        known_faults = (Doubt(Reason.RUNTIME, fault) for fault in self.subject.runtime_faults)
        return [*doubts, *about_ranges, *self.open_doubts, *self.left_out, *known_faults]

    def _worst_rows(self) -> dict[Pair, Layer]:
        """In running order. A row that a sample proves nothing for gives way to any other."""

        def badness(row: Layer) -> tuple[int, bool, float]:
            is_explained = row.cause is not None or row.node in inner
            return _MOST_TELLING[row.status], is_explained, (row.local_error or 0) / (row.tolerance or 1)

        inner = {each.name for node in self.subject.model.graph for each in all_nodes([node]) if each is not node}
        worst: dict[tuple[str, str | None], tuple[int, Pair, Layer]] = {}
        order = {node: index for index, node in enumerate(self.subject.model.graph)}
        for each in self.examined:
            for pair, row in each.rows.items():
                key = pair.converted, pair.source if pair.is_output else None
                if key not in worst or badness(row) > badness(worst[key][2]):
                    worst[key] = order.get(pair.node, len(order)) if pair.node else len(order), pair, row
        return {pair: row for _, pair, row in sorted(worst.values(), key=lambda placed: placed[0])}

    def _what_was_tried(self) -> str:
        first, count = self.examined[0].sample, len(self.tried)
        if first.file is None:
            samples = f"{count} samples of " * (count > 1) + f"random input (seed {first.seed[0]})"
        else:
            samples = f"{count:,} samples" if count > 1 else first.name
        return "; ".join([samples, *sizes_text(self.source.graph, self.tried.values())])

    def _reordered(self) -> tuple[str, ...]:
        pairing = self.examined[0].pairing
        outputs = {pair.converted: pair.origin for pair in pairing.pairs if pair.is_output}
        sides = (("input", pairing.inputs), ("output", outputs))
        ends = ((side, name, origin.axes) for side, origins in sides for name, origin in origins.items())
        return tuple(f"the {side} {name} has the axis order {list(axes)}" for side, name, axes in ends if axes)

    def _advice(self, rows: Sequence[Layer], doubts: Sequence[Doubt]) -> list[str]:
        if self.examined[0].sample.file is not None:
            return []
        if self.subject.reduced_to and any(doubt.reason is Reason.DRIFT for doubt in doubts):
            return ["Reduced precision often does worse on random data than on real inputs, so feed it those"]
        if any(row.is_output and row.shape is None and row.status == "unchecked" for row in rows):
            return ["If random data does not suit this model, feed it real inputs or set their shapes"]
        return []

    def _remarks(self) -> list[str]:
        remarks = _about_the_part(self.source.part_of(self.subject.model))
        if not remarks and (ends := edited_ends(self.subject.model.graph)):
            starts, stops = (", ".join(each.tensor for each in side.values()) for side in ends)
            remarks.append(f"Its ends were edited by hand, and it is checked from {starts} to {stops}")
        if self.subject.precision and not self.tolerance:
            remarks.append(f"It has less precision, so the tolerance is {BY_PRECISION[self.subject.precision]:g}")
        return remarks


def _weighted_layers(model: ir.Model) -> set[str]:
    varying = data_dependent(model)
    nodes = (node for node in upstream(model.graph.outputs) if not varying.isdisjoint(node.outputs))
    return {name_of(node) for node in nodes if any(kind_of(each) & WEIGHTED for each in all_nodes([node]))}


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
