"""A tensor of a value or two, such as a saturated softmax, agrees whatever the ops above it did."""

from collections.abc import Iterator

import numpy as np

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.kinds import WEIGHTED, bounds_of, kind_of


def hidden_layers(trial: Trial, pairing: Pairing) -> Iterator[Doubt]:
    """For each such tensor that is the only witness of those ops."""
    reference, cuts = trial.reference, pairing.cuts

    def hides(source: str) -> bool:
        return (array := reference.load(source)) is not None and hides_errors(array)

    def has_unseen_arithmetic(pair: Pair) -> bool:
        """A mask has two values from the start, and so loses nothing."""
        inner = pair.layer.working - {pair.node.name if pair.node else None}
        return bool(inner) and not all(hides(cuts[name].tensor) for name in pair.layer.above if name in cuts)

    for pair in (pair for pair in pairing.pairs if not pair.gap):
        is_bare = pair.node is not None and kind_of(pair.node) & WEIGHTED and not bounds_of(pair.node)
        if not is_bare and (pair.layer.weighted or has_unseen_arithmetic(pair)) and hides(pair.source):
            text = f"The layers above {pair.converted} have no counterpart in the source, and it may hide their errors"
            yield Doubt(Reason.HIDDEN, text, pair.source)


def hides_errors(array: np.ndarray) -> bool:
    """Whether it is whole numbers, or has nearly all its elements at its two extremes."""
    if array.dtype.kind != "f" or array.size <= 2:
        return array.dtype.kind in "iub"
    low, high = float(array.min()), float(array.max())
    margin = 1e-5 * max(abs(low), abs(high))
    return bool(np.all((array <= low + margin) | (array >= high - margin)))
