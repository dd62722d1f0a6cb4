"""Every layer passes alone, and yet an output is far off. That is a fault unless the model itself explains it."""

import math
from dataclasses import replace

from inspector.compare.conditioning import nudged
from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.reports.report import Layer
from inspector.compare.ties import maker_of
from inspector.compare.tolerance import BY_PRECISION, FLOAT32
from inspector.compare.trial import Measured, Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.formats import allowance_of
from inspector.graph.kinds import Kind, kind_of
from inspector.workers.measure import SMALLEST_SCALE, Difference, measure

_TOLERANCES, _LARGEST = 100, 0.5
_SUSPECT_TOLERANCES = 25  # between this and the above, an output that rounding does not explain is a doubt
_DOUBTFUL_TOLERANCES = 4  # in reduced precision, 100 tolerances excuse nearly anything
_FLIPPED_SHARE = 0.01  # rounding flips a few elements of any mask or quantised image
_LAYERS_THAT_ROUND = 16  # rounding comes in at every layer, and is measured at the inputs only


def judge_drift(
    trial: Trial, pairing: Pairing, rows: dict[Pair, Layer], whole: Measured
) -> tuple[dict[Pair, Layer], list[Doubt]]:
    """The rows that change, and the doubts."""
    if reduced_to := trial.subject.reduced_to:  # somebody chose to round, which can flip a later choice
        drifts = ((pair, drift) for pair, drift in whole.differences.items() if pair.is_output)
        least = -20 * math.log10(_DOUBTFUL_TOLERANCES * (trial.override or BY_PRECISION[reduced_to]))
        return {}, [_doubt(pair, drift) for pair, drift in drifts if _is_doubtful(drift, least)]
    carried = _rounding_in_the_source(trial, pairing)
    has_steps = any(Kind.QUANTISER in pair.layer.kinds for pair in whole.differences)  # one step would be suspect
    times = _TOLERANCES if has_steps or trial.override else _SUSPECT_TOLERANCES
    suspect = {
        pair: drift
        for pair, drift in whole.differences.items()
        if _is_far(drift, rows[pair].tolerance or 0, times)
        and _size(drift) > _DOUBTFUL_TOLERANCES * carried.get(pair.converted, 0)
    }
    far = {pair for pair, drift in suspect.items() if _is_far(drift, rows[pair].tolerance or 0, _TOLERANCES)}
    outputs = [pair for pair in suspect if pair.is_output]
    flips = _flips(trial, whole, far) if outputs else {}
    moves = _responses(trial, pairing, [pair for pair in outputs if pair.converted not in flips])
    changed, doubts = {}, []
    for pair in outputs:
        if pair.converted in flips:
            note = f"Rounding tips a choice at {flips[pair.converted]} the other way"
            changed[pair] = rows[pair] if rows[pair].status == "unchecked" else replace(rows[pair], note=note)
        elif _size(whole.differences[pair]) <= _LAYERS_THAT_ROUND * moves.get(pair, 0):
            note = f"On this sample, rounding in the inputs alone moves it by {moves[pair]:.0e}"
            changed[pair] = replace(rows[pair], note=note)
        elif not whole.differences[pair].finding and whole.differences[pair].scale < SMALLEST_SCALE:
            text = f"The output {pair.source} is all zeros in the source, so its error has no scale. Feed other inputs"
            doubts.append(Doubt(Reason.BLIND, text, pair.source))
        elif pair not in far:
            doubts.append(_doubt(pair, whole.differences[pair]))
        else:
            note = "No single layer is off, but the errors add up to far more than the tolerance"
            changed[pair] = replace(rows[pair], status="fault", note=note)
    return changed, doubts


def _rounding_in_the_source(trial: Trial, pairing: Pairing) -> dict[str, float]:
    """For each tensor, the most that a layer above it rounds by, as one in float16 does."""
    found: dict[str, float] = {}
    for pair in (pair for pair in pairing.pairs if pair.source and trial.override is None):
        is_half, maker = trial.reference.dtypes.get(pair.source) == "float16", maker_of(trial.reference, pair)
        own = BY_PRECISION["float16"] if is_half else allowance_of(maker) if maker else 0
        found[pair.converted] = max([own, *(found.get(name, 0) for name in pair.layer.above)])
    return found


def _size(drift: Difference) -> float:
    if drift.share_differing is not None:
        return drift.share_differing
    return float("inf") if drift.finding else drift.error or 0


def _is_far(drift: Difference, tolerance: float, times: int) -> bool:
    if drift.share_differing is not None:
        return drift.share_differing > _FLIPPED_SHARE
    return drift.exceeds(max(min(times * tolerance, _LARGEST), tolerance))


def _is_doubtful(drift: Difference, least_snr: float) -> bool:
    return _size(drift) > _FLIPPED_SHARE if drift.finding else drift.snr is not None and drift.snr < least_snr


def _doubt(pair: Pair, drift: Difference) -> Doubt:
    how = "differs" if drift.finding else f"keeps an SNR of only {drift.snr:.0f} dB"
    return Doubt(Reason.DRIFT, f"Each layer passes alone, but the output {pair.source} {how}", pair.source)


def _flips(trial: Trial, whole: Measured, far: set[Pair]) -> dict[str, str]:
    """The tensors behind an op that jumps, such as an ArgMax, and got inputs that were right but for rounding."""
    flips, far_names = dict[str, str](), {pair.converted for pair in far}
    for pair, drift in whole.differences.items():
        kinds = pair.layer.kinds | kind_of(maker_of(trial.reference, pair))
        jumps = Kind.STEP in kinds or trial.reference.dtypes[pair.source].kind != "f"
        if earlier := [flips[name] for name in sorted(pair.layer.above) if name in flips]:
            flips[pair.converted] = earlier[0]
        elif jumps and drift.exceeds(_TOLERANCES * FLOAT32) and far_names.isdisjoint(pair.layer.above):
            flips[pair.converted] = pair.source
    return flips


def _responses(trial: Trial, pairing: Pairing, outputs: list[Pair]) -> dict[Pair, float]:
    """How far each output moves when the model's first floats move in their last places."""
    if not outputs:
        return {}
    cuts, dtypes = pairing.cuts, trial.reference.dtypes
    floats = {name for name, origin in cuts.items() if dtypes[origin.tensor].kind == "f"}
    looked_up = (pair for pair in pairing.pairs if pair.converted in floats and floats.isdisjoint(pair.layer.above))
    feeds = trial.feeds(pairing.given | {pair.converted: pair.origin for pair in looked_up if pair.is_cut})
    names = [pair.converted for pair in outputs]
    plain, moved = trial.arrays(feeds, names), trial.arrays(nudged(trial, feeds), names)
    computed = (pair for pair in outputs if pair.converted in plain and pair.converted in moved)
    return {pair: _size(measure(plain[pair.converted], moved[pair.converted], by_parts=1)) for pair in computed}
