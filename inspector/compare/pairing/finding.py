"""Subjects differ in where their pairs come from: origins, a search, or names."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from inspector.backends.subject import Subject
from inspector.compare.pairing.pairs import Pairing, cut_into_layers
from inspector.compare.pairing.search import agreement, search
from inspector.compare.pairing.unfed import pair_unfed
from inspector.compare.reference import Reference
from inspector.compare.trial import Trial
from inspector.graph.origins import ends_of, origin_of
from inspector.progress import Progress

_MOST_KEPT = 8
_FOUND: WeakKeyDictionary[Subject, dict[object, Pairing]] = WeakKeyDictionary()
"""By sample, so that a look at a tensor need not search again."""


def pairing_of(trial: Trial) -> Pairing:
    subject, key = trial.subject, (trial.reference.sample, trial.override)
    if not subject.is_searched:
        ends = ends_of(subject.model.graph)
        return trial.progress.wait_for(partial(cut_into_layers, trial.reference, subject, origin_of, ends))
    found = _FOUND.setdefault(subject, {})
    if (pairing := found.get(key)) is None:
        pairing = search(trial) if subject.runner.can_be_fed else pair_unfed(trial)
        if len(found) >= _MOST_KEPT:
            found.clear()
        found[key] = pairing
    return pairing


def share_pairings(known: Subject, same: Subject) -> None:
    """For a step and the file that was written from it."""
    _FOUND[same] = dict(_FOUND.get(known, {}))


def likeliest_way(subject: Subject, reference: Callable[[], Reference], progress: Progress) -> Subject:
    """Where a file can be run in several ways, the one that it was made for agrees best with the source."""
    runner, scores = subject.runner, dict[Subject, tuple[bool, int]]()
    others = (
        replace(subject, runner=replace(runner, settings={**runner.settings, **settings}), conditions=(text,))
        for text, settings in runner.other_settings.items()
    )
    for way in (subject, *others) if runner.other_settings else ():
        has_all_outputs, pairs = agreement(Trial(reference(), way, None, progress))
        scores[way] = has_all_outputs, pairs
        if has_all_outputs:
            break
    return max(scores, key=scores.__getitem__, default=subject)
