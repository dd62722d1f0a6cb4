"""A runtime is checked with its reduced precision off. Users run it with its defaults, so those get one run too."""

from dataclasses import replace

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.precision.costs import DefaultsCost
from inspector.compare.trial import Trial
from inspector.workers.measure import Difference

_WORTH_TELLING = 2
"""Times the error with our settings."""


def cost_of_defaults(trial: Trial, pairing: Pairing, exact: dict[Pair, Difference]) -> tuple[list[DefaultsCost], str]:
    """For the outputs in `exact`, and a sentence on the worst of them."""
    runner = trial.subject.real or trial.subject.runner
    outputs = [pair for pair, each in exact.items() if not each.finding]
    if not runner.has_defaults or not outputs:
        return [], ""
    trial.progress.report(f"Running {runner.worker.title} with its default settings")
    usual = replace(runner, settings={**runner.settings, "with_defaults": True})
    run, found, failures = trial.measure(trial.feeds(pairing.given), outputs, usual)
    costs = [DefaultsCost(pair.source, each.error, exact[pair].error, each.finding) for pair, each in found.items()]
    costs += [DefaultsCost(pair.source, None, exact[pair].error, each.reason) for pair, each in failures.items()]
    costs.sort(key=lambda each: (each.finding is None, (each.exact_error or 0) - (each.error or 0)))
    is_alike = all(not each.finding and (each.error or 0) <= _WORTH_TELLING * (each.exact_error or 0) for each in costs)
    if is_alike:
        return costs, f"The default settings of {run.engine} add next to nothing to the error"
    return costs, f"With the default settings of {run.engine}, {costs[0].describe()}"
