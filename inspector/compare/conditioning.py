"""How much a layer magnifies rounding. It is measured, by moving what the layer reads in its last places."""

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.tolerance import FLOAT32, ULP
from inspector.compare.trial import Feeds, Trial
from inspector.graph.nodes import dependencies, name_of
from inspector.graph.origins import Origin

_MOST_INNER_TENSORS = 4


def responses(trial: Trial, pairing: Pairing, errors: dict[Pair, float]) -> dict[Pair, float]:
    """Each layer's conditioning, measured: how much its error grows when its inputs move in their last places."""
    if not errors or not trial.subject.runner.can_be_fed:
        return {}
    feeds = nudged(trial, trial.feeds(pairing.cuts, [pair.converted for pair in errors]))
    moved = trial.measure(feeds, list(errors)).differences
    return {pair: found.error - errors[pair] for pair, found in moved.items() if found.error and not found.finding}


def nudged(trial: Trial, feeds: Feeds) -> Feeds:
    """Each element moves by up to the usual tolerance, or in float16 by up to two units in the last place."""

    def share(name: str) -> float:
        is_half = trial.tensors[name].dtype == ir.DataType.FLOAT16
        return float(np.finfo(np.float16).eps) if is_half else FLOAT32 / 2

    return {name: stored._replace(nudge=share(name)) for name, stored in feeds.items()}


def response_in_the_source(trial: Trial, pairing: Pairing, pair: Pair) -> float:
    """A conversion that folds two large constants into their small difference is more exact than its source."""
    reference, source = trial.reference, trial.reference.source
    nodes = source.layer_ending_at(pair.source, pairing.sources)
    read = {name_of(value) for node in nodes for value in dependencies(node) if value in source.varying}
    inner = [name for node in nodes[1:] for name in map(name_of, node.outputs) if name in read]
    if not read <= reference.files.keys():
        return 0.0
    given = read.difference(inner).union(map(name_of, source.graph.inputs))
    feeds = {name: reference.stored(Origin(name)) for name in sorted(given)}
    expected = trial.expectation(pair)._replace(name=pair.source, stored=reference.stored(Origin(pair.source)))
    total, runner = 0.0, source.runner(trial.progress)
    for name in inner[:_MOST_INNER_TENSORS]:
        moved = feeds | {name: reference.stored(Origin(name))._replace(nudge=ULP)}
        (found,) = runner.run(moved, [pair.source], trial.progress, expectations=[expected]).differences
        total += (found.error or 0) if found and not found.finding else 0
    return total
