"""What each sample has shown of a float twin's formats, and what follows from all of them."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from inspector.backends.subject import Subject
from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.precision.costs import LayerCost, OutputCost, noise_of, output_cost, snr_of, worst_snr
from inspector.compare.precision.effects import disturbable, output_noises
from inspector.compare.precision.fit import Fit, Misfit, fit_of, misfit_of, summed
from inspector.compare.precision.questions import Question, clipped_anyway, questions_about
from inspector.compare.reports.report import Layer
from inspector.compare.samples.feed import Sample
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.workers.measure import Difference

_MOST_RANKED, _MOST_RUNS, _MOST_SAMPLES_RANKED = 128, 160, 3
_NOT_WORTH_RANKING = 50  # dB at the outputs


class Ledger:
    """It holds sums, and no tensors."""

    def __init__(self, subject: Subject, always_ranks: bool) -> None:
        self._worth_ranking_under = math.inf if always_ranks else _NOT_WORTH_RANKING
        self._questions = dict(questions_about(subject.model)) if subject.real else {}
        self._bounds = dict(clipped_anyway(subject.model)) if subject.real else {}
        self._fits: dict[Question, dict[Sample, Fit]] = {}
        self._outputs: dict[str, dict[Sample, Difference]] = {}
        self._is_reduced, self._is_twin = subject.reduced_to is not None, subject.real is not None

    def note_outputs(self, sample: Sample, found: Mapping[Pair, Difference]) -> None:
        for pair, difference in found.items() if self._is_reduced and not sample.is_spare else ():
            if pair.is_output and difference.share_differing is None:
                self._outputs.setdefault(pair.source, {})[sample] = difference

    def note_fits(self, trial: Trial, pairing: Pairing, is_local: bool) -> None:
        """A paired tensor's values are the reference's. With `is_local`, the others are computed from those."""
        reference, cuts = trial.reference, pairing.cuts if is_local else pairing.given
        if not self._questions or reference.sample.is_spare:
            return
        known = {name: origin for name, origin in cuts.items() if has_reference(origin, reference)}
        known |= {p.converted: p.origin for p in pairing.pairs if p.is_output and has_reference(p.origin, reference)}
        others = list(dict.fromkeys(each.values for each in self._questions if each.values not in known))
        arrays = trial.arrays(trial.feeds(cuts, others), others) if others else {}
        for question, held in trial.progress.through(self._questions.items()):
            name = question.values
            array = reference.stored(known[name]).load() if name in known else arrays.get(name)
            is_per_channel = held.scale is not None and held.scale.ndim > 0
            if array is not None and array.dtype.kind == "f" and (not is_per_channel or array.ndim > held.axis):
                bounds = self._bounds.get(name)
                fit = fit_of(array if bounds is None else np.clip(array, *bounds), held)
                self._fits.setdefault(question, {})[reference.sample] = fit

    @property
    def output_costs(self) -> tuple[OutputCost, ...]:
        named = ((name, {each.name: found[each] for each in found}) for name, found in self._outputs.items())
        return tuple(output_cost(name, by_sample) for name, by_sample in named)

    def doubts(self, is_fed: bool) -> list[Doubt]:
        count = sum(held.range is not None for each, held in self._questions.items() if each.tensor == each.values)
        text = f"Its {count} ranges can be judged only on real data. Feed samples like those that it will get"
        return [Doubt(Reason.RANGES, text.replace("1 ranges", "range") if count == 1 else text)] * bool(
            count and not is_fed
        )

    def judged(self, rows: Mapping[Pair, Layer], is_fed: bool) -> tuple[dict[Pair, Layer], dict[Pair, LayerCost]]:
        """The rows with the formats that do not fit as faults, and a cost for each layer that gave up precision."""
        by_tensor: dict[str, list[Question]] = {}
        for each in self._fits:
            by_tensor.setdefault(each.tensor, []).append(each)
        judged, costs, out_of_range = dict(rows), dict[Pair, LayerCost](), set[str]()
        for pair, row in rows.items():
            own = [each for name in sorted(pair.layer.formatted) for each in by_tensor.pop(name, ())]
            fits = {each: summed(self._fits[each].values()) for each in own}
            worst = max(own, key=lambda each: noise_of(fits[each].snr) * (each.tensor == each.values), default=None)
            if worst is not None and row.status != "unchecked":
                row = judged[pair] = replace(row, snr=snr_of(noise_of(row.snr) + noise_of(fits[worst].snr)))
            question, misfit = next(self._misfits(pair, fits, is_fed), (worst, None))
            if question and misfit and row.status != "fault":
                follows = not out_of_range.isdisjoint(pair.layer.above) and self._questions[question].is_float
                row = replace(row, note=misfit.sentence, sample=self._worst_sample(question).name, is_unsure=False)
                judged[pair] = (
                    replace(row, status="inherited") if follows else replace(row, status="fault", cause=misfit.cause)
                )
                out_of_range.update([pair.converted] * self._questions[question].is_float)
            if (own or pair.layer.rounding) and self._is_twin and row.status != "unchecked" and pair.node is not None:
                cause = misfit.cause if misfit else row.cause if row.cause in ("range-coarse", "underflow") else None
                costs[pair] = self._cost(pair, row, cause, worst, fits)
        return judged, costs

    def ranked(
        self, costs: Mapping[Pair, LayerCost], pairing: Pairing, trial_on: Callable[[Sample], Trial]
    ) -> tuple[LayerCost, ...]:
        """By their effect on the outputs, the worst first. It is measured on the first sample and the worst."""
        pairs = sorted(costs, key=lambda pair: (costs[pair].cause is None, -noise_of(costs[pair].own_snr)))
        noises: dict[Pair, list[float]] = {}
        if pairs and (worst_snr(self.output_costs) < self._worth_ranking_under or costs[pairs[0]].cause):
            chosen = list({pair.converted: pair for pair in pairs[:_MOST_RANKED] if not pair.origin.shape}.values())
            twin = None
            for sample in self._samples_to_rank_on()[: min(max(_MOST_RUNS // len(pairs), 1), _MOST_SAMPLES_RANKED)]:
                trial = trial_on(sample)
                chosen = [pair for pair in chosen if trial.reference.dtypes[pair.source].kind == "f"]
                twin = twin or disturbable(trial, chosen)
                for pair, noise in output_noises(trial, pairing, chosen, twin).items():
                    noises.setdefault(pair, []).append(noise)
        effects = {pair: sum(each) / len(each) for pair, each in noises.items()}
        pairs.sort(key=lambda pair: -effects.get(pair, 0))
        return tuple(replace(costs[pair], output_snr=snr_of(effects.get(pair, 0))) for pair in pairs)

    def _samples_to_rank_on(self) -> list[Sample]:
        found = next(iter(self._outputs.values()), {})
        by_noise = sorted(found, key=lambda sample: noise_of(found[sample].snr), reverse=True)
        return list(dict.fromkeys([by_noise[len(by_noise) // 2], by_noise[0], by_noise[-1]])) if found else []

    def _misfits(self, pair: Pair, fits: Mapping[Question, Fit], is_fed: bool) -> Iterator[tuple[Question, Misfit]]:
        for question, fit in fits.items():
            held, is_part = self._questions[question], question.values != question.tensor
            if (is_fed or held.is_float) and (misfit := misfit_of(fit, held, question.values * is_part)):
                if misfit.cause == "underflow" and worst_snr(self.output_costs) > _NOT_WORTH_RANKING:
                    continue  # tiny values are often of no account
                where = "" if question.tensor == pair.converted else f" (at {question.tensor})"
                yield question, misfit._replace(sentence=misfit.sentence + where)

    def _worst_sample(self, question: Question) -> Sample:
        fits = self._fits[question]
        return max(fits, key=lambda each: (noise_of(fits[each].snr), max(-fits[each].low, fits[each].high)))

    def _cost(
        self, pair: Pair, row: Layer, cause: str | None, worst: Question | None, fits: Mapping[Question, Fit]
    ) -> LayerCost:
        weights = [f"{pair.layer.rounding.name} weights"] if pair.layer.rounding else []
        if worst is None:
            return LayerCost(pair.source, pair.converted, weights[0], row.snr, cause=cause)
        held, fit = self._questions[worst], fits[worst]
        names = [held.dtype.name] if held.is_float else [*weights, held.dtype.name + ", dynamic" * (held.range is None)]
        figures = (None, None) if held.range is None else (fit.clipped / max(fit.size, 1), fit.levels(held))
        values = (fit.low, fit.high) if fit.size else None
        return LayerCost(
            pair.source, pair.converted, ", ".join(names), row.snr, None, cause, held.range, values, *figures
        )
