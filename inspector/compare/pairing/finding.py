"""Subjects differ in where their pairs come from: origins, a search, or names."""

from functools import partial

from inspector.compare.pairing.pairs import Pairing, cut_into_layers
from inspector.compare.pairing.search import search
from inspector.compare.pairing.unfed import pair_unfed
from inspector.compare.trial import Trial
from inspector.graph.origins import ends_of, origin_of

_MOST_KEPT = 8


def pairing_of(trial: Trial) -> Pairing:
    subject, key = trial.subject, (trial.reference.sample, trial.override)
    if not subject.is_searched:
        ends = ends_of(subject.model.graph)
        return trial.progress.wait_for(partial(cut_into_layers, trial.reference, subject, origin_of, ends))
    if (pairing := subject.found.get(key)) is None:
        pairing = search(trial) if subject.runner.can_be_fed else pair_unfed(trial)
        if len(subject.found) >= _MOST_KEPT:
            subject.found.clear()
        subject.found[key] = pairing
    return pairing
