"""The batch-norm folds that a step made, as the window and the report list them."""

from weakref import WeakKeyDictionary

import numpy as np

from inspector.conversion.steps import Step
from inspector.graph.constants import Constants
from inspector.graph.nodes import input_of
from inspector.passes import fold_batch_norm
from inspector.passes.base import Site
from inspector.passes.fold_review import FoldFacts

_known: WeakKeyDictionary[Step, dict[Site, FoldFacts]] = WeakKeyDictionary()


def folding_steps(step: Step) -> list[Step]:
    """Up to this one. The pass may run more than once."""
    return [each for each in step.history if each.action is fold_batch_norm.PASS and not each.skipped]


def folds_of(step: Step) -> dict[Site, FoldFacts]:
    """The warnings read every new weight, so each step's are worked out once."""
    if step not in _known:
        constants, folds = Constants(step.model.opset_imports.get("", 1)), {}
        for site in (site for site in step.sites if not step.failure and site.id not in step.declined):
            weights = constants.get(input_of(step.nodes[site.detail.layer], 1))
            folds[site] = site.detail.facts(np.zeros(0) if weights is None else weights)
        _known[step] = folds
    return _known[step]
