"""A branch that no sample takes is run all the same, by feeding both models the opposite condition.

This is for our own conversions. In another tool's, it would hide a condition that is wrong only where no sample goes.
"""

import numpy as np

from inspector.compare.pairing.pairs import Pairing
from inspector.compare.tolerance import least_tolerance
from inspector.compare.trial import Trial
from inspector.files import ScratchFolder, reporting_a_full_disk
from inspector.graph.nodes import name_of
from inspector.workers.expectations import Expectation
from inspector.workers.tensor_files import Stored

_TOLERANCES = 25  # the whole branch and all that follows it are run, not one layer


def agrees_when_forced(trial: Trial, pairing: Pairing, condition: str) -> bool:
    reference, taken = trial.reference, trial.reference.load(condition)
    cuts = [name for name, origin in pairing.cuts.items() if origin.tensor == condition]
    outputs = [pair for pair in pairing.pairs if pair.is_output]
    if not cuts or taken is None or taken.dtype != bool or not trial.subject.runner.can_be_fed:
        return False
    scratch = ScratchFolder()
    with reporting_a_full_disk():
        np.save(file := scratch.path / "condition.npy", ~taken)
    inputs = {name: Stored(reference.files[name]) for name in map(name_of, reference.source.graph.inputs)}
    fetch, runner = [pair.source for pair in outputs], reference.source.runner(trial.progress)
    forced = runner.run(inputs | {condition: Stored(file)}, fetch, trial.progress, folder=scratch.path).files
    if not forced.keys() >= set(fetch):
        return False
    feeds = trial.feeds(pairing.given) | dict.fromkeys(cuts, Stored(file))
    expected = [Expectation(pair.converted, Stored(forced[pair.source], pair.origin.axes)) for pair in outputs]
    found = trial.run(feeds, [each.name for each in expected], expectations=expected).differences
    return all(
        each and not each.proves_nothing and not each.exceeds(_TOLERANCES * least_tolerance(trial)) for each in found
    )
