"""What the rounding of a layer's weights does to it. Where their originals are not known, they are moved anew."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.reports.report import Layer
from inspector.compare.tolerance import WEIGHTS_MARGIN
from inspector.compare.trial import Trial
from inspector.graph.cloning import clone_model
from inspector.graph.formats import Rounding, rounding_of
from inspector.workers.measure import Difference, measure

_LEAST_SNR, _WORTH_A_NOTE = 12, 0.25
_MOST_DRAWS = 4
_BY_CHANCE = 30
"""No draw is so many times too small."""


def responses_to_weights(trial: Trial, pairing: Pairing, errors: Mapping[Pair, float]) -> dict[Pair, float]:
    """How far each layer's result moves when each weight moves by up to half a step.

    One draw may be small by chance, so a layer whose error it does not explain gets a few more.
    """
    if not errors or (run := trial.subject.run_reweighted) is None:
        return {}
    found, random, pairs = dict[Pair, float](), np.random.default_rng(0), list(errors)
    names = [pair.converted for pair in pairs]
    feeds = trial.feeds(pairing.cuts, names)
    plain = trial.arrays(feeds, names)
    for _ in range(_MOST_DRAWS):
        names = [pair.converted for pair in pairs]
        moved = trial.arrays(trial.feeds(pairing.cuts, names), names, run(_rounded_anew(trial, random)))
        for pair in (pair for pair in pairs if pair.converted in plain and pair.converted in moved):
            expected, change = trial.reference.stored(pair.origin).load(), moved[pair.converted] - plain[pair.converted]
            response = measure(expected, expected + change.reshape(expected.shape), trial.expectation(pair).by_parts)
            found[pair] = max(found.get(pair, 0), response.error or 0)
        if not (
            pairs := [each for each in found if 1 < errors[each] / (WEIGHTS_MARGIN * found[each] or 1) < _BY_CHANCE]
        ):
            break
    return found


def _rounded_anew(trial: Trial, random: np.random.Generator) -> ir.Model:
    model = clone_model(trial.subject.model, trial.progress)
    for weight in model.graph.initializers.values():
        rounding = rounding_of(weight)
        if rounding and rounding.allowance and rounding.steps and weight.const_value is not None:
            array = weight.const_value.numpy()
            moved = array + (random.random(array.shape, np.float32) - 0.5) * rounding.steps()
            weight.const_value = ir.Tensor(np.asarray(moved, array.dtype), name=weight.name)
    return model


def judge_weights(row: Layer, rounding: Rounding | None, own: Difference | None) -> Layer:
    """Rounding explains the error of a layer that passed. That does not make it small. `own` is that error."""
    if rounding is None or own is None or row.status not in ("ok", "inherited"):
        return row
    row = replace(row, snr=own.snr)
    if rounding.tiny and (own.error or 0) > rounding.tolerance:
        note = f"{rounding.tiny:.0%} of its weights underflow {rounding.name}, and it is off by {own.error:.1%}"
        return replace(row, status="fault", cause="underflow", note=note)
    if "int" in rounding.name and row.snr is not None and row.snr < _LEAST_SNR:
        note = f"The steps of its {rounding.name} weights are so coarse that it keeps {row.snr:.0f} dB"
        return replace(row, status="fault", cause="range-coarse", note=note)
    if _WORTH_A_NOTE < rounding.tiny < 1 and not row.note:
        return replace(row, note=f"{rounding.tiny:.0%} of its weights underflow {rounding.name}, and lose digits")
    return row
