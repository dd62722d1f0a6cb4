"""Where candidates are ordered by score, two with the same score, or nearly, may come in either order."""

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair
from inspector.compare.reference import Reference
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import dependencies, input_of, name_of

_MOST_DISPLACED, _FURTHEST = 0.05, 3


def maker_of(reference: Reference, pair: Pair) -> ir.Node | None:
    """The source's op whose result the pair's tensor is, or is a copy of."""
    node = reference.source.tensors[pair.source].producer()
    while node is not None and Kind.COPY in kind_of(node) and len(node.outputs) == 1 and node.inputs:
        node = input_of(node).producer()
    return node


def equal_scores(reference: Reference, pair: Pair) -> str | None:
    """An excuse, if the tensor comes from a ranking in which a score that was picked is also another candidate's."""
    if (ranking := maker_of(reference, pair)) is None or Kind.RANKING not in kind_of(ranking):
        return None
    given, results = (
        [array for value in side if (array := reference.load(name_of(value))) is not None and array.dtype.kind == "f"]
        for side in (dependencies(ranking), ranking.outputs)
    )
    for best in (each for each in results if each.ndim == 2 and (np.diff(each) <= 0).all()):
        for scores in (each for each in given if each.shape[:1] == best.shape[:1]):
            for picked, row in zip(best, scores, strict=True):
                if np.unique(row[np.isin(row, picked[picked != 0])], return_counts=True)[1].max(initial=0) > 1:
                    return "It differs, but some candidates have equal scores, and either may come first"
    return None


def swapped_neighbours(expected: np.ndarray, actual: np.ndarray, slack: float) -> str | None:
    """An excuse, if a few rows have changed places with their neighbours and all else agrees."""
    ours, theirs = (each.reshape(-1, each.shape[-1] if each.ndim > 1 else 1) for each in (expected, actual))
    displaced = np.flatnonzero(np.abs(ours - theirs).max(1, initial=0) > slack)
    if not 0 < len(displaced) <= _MOST_DISPLACED * len(ours):
        return None
    near = np.clip(displaced[:, None] + np.arange(-_FURTHEST, _FURTHEST + 1), 0, len(ours) - 1)
    for one, other in ((ours, theirs), (theirs, ours)):
        if not (np.abs(one[near] - other[displaced, None]).max(2) <= slack).any(1).all():
            return None
    return f"{len(displaced):,} of {len(ours):,} rows have changed places, as rounding does to nearly equal scores"
