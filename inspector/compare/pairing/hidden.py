"""A tensor of a value or two, such as a saturated softmax, agrees whatever the ops above it did."""

from collections.abc import Iterator

import numpy as np

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.kinds import KEEPS_VALUES, WEIGHTED, Kind, bounds_of, kind_of
from inspector.graph.nodes import input_of, name_of

_IDLE = KEEPS_VALUES | Kind.CLIP


def hidden_layers(trial: Trial, pairing: Pairing) -> Iterator[Doubt]:
    """For each such tensor that is the only witness of those ops."""
    reference, cuts = trial.reference, pairing.cuts
    paired, pins = {origin.tensor for origin in cuts.values()}, trial.subject.pins or {}

    def hides(source: str) -> bool:
        return (array := reference.load(source)) is not None and hides_errors(array)

    def cuts_off_a_difference(pair: Pair) -> bool:
        """If what a clip reads has no pair and its result has, the two sides differ only where it clips."""
        if pair.node is None or Kind.CLIP not in kind_of(pair.node) or input_of(pair.node).name in pins:
            return False
        clip = reference.source.tensors[pair.source].producer()
        if Kind.CLIP not in kind_of(clip) or 0 in reference.shapes.get(pair.source, [0]):
            return False
        unpaired = reference.source.layer_ending_at(pair.source, paired)
        return any(not kind_of(each) & _IDLE for each in unpaired)

    def has_unseen_arithmetic(pair: Pair) -> bool:
        """A mask has two values from the start, and so loses nothing."""
        only_moves = kind_of(pair.node) & KEEPS_VALUES & ~Kind.CAST
        nodes = pair.layer.working.union([] if pair.node is None or only_moves else [name_of(pair.node)])
        return len(nodes) > 1 and not all(hides(cuts[name].tensor) for name in pair.layer.above if name in cuts)

    for pair in (pair for pair in pairing.pairs if not pair.gap):
        is_bare = pair.node is not None and kind_of(pair.node) & WEIGHTED and not bounds_of(pair.node)
        is_witness = not is_bare and (pair.layer.weighted or has_unseen_arithmetic(pair))
        if is_witness and (hides(pair.source) or cuts_off_a_difference(pair)):
            text = f"The layers above {pair.converted} have no counterpart in the source, and it may hide their errors"
            yield Doubt(Reason.HIDDEN, text, pair.source)


def hides_errors(array: np.ndarray) -> bool:
    """Whether it is whole numbers, or has all its elements at or next to its two extremes."""
    if array.dtype.kind != "f" or array.size <= 2:
        return array.dtype.kind in "iub"
    low, high = float(array.min()), float(array.max())
    margin = 1e-5 * max(abs(low), abs(high))
    return bool(np.all((array <= low + margin) | (array >= high - margin)))
