"""Pair tensors that were computed elsewhere. With no graph of their own, they take their places in the source's."""

import itertools
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import replace

from inspector.compare.pairing.lookup import Lookup, usual_orders
from inspector.compare.pairing.pairs import Gap, Pair, Pairing, Stretch
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import dependencies, name_of
from inspector.graph.origins import Origin
from inspector.graph.permutations import permute
from inspector.workers.sketch import Sketch

_UNLIKE, _UNSURE = 0.5, 1e-2
_NEEDS_INPUT = "A dump can be compared only on the input that the device had. Give it with --feed, or Compare > Inputs"


def pair_unfed(trial: Trial) -> Pairing:
    """By name, or else with the tensor of that shape that an array follows most closely."""
    lookup, source = Lookup(trial.reference), trial.reference.source
    if trial.reference.sample.file is None and source.graph.inputs:
        gap = Gap("foreign", "The device's input is not known")
        return Pairing(
            {}, [Pair(name, Origin(""), gap=gap) for name in trial.tensors], (Doubt(Reason.NOT_RUN, _NEEDS_INPUT),)
        )
    computed = [name for name in source.tensors if name in trial.reference.shapes]
    by_name = {_key(name): name for name in reversed(computed)} | {name: name for name in computed}
    names = list(trial.tensors)
    sketches, dumped, strays = trial.run({}, names, sketches=True).sketches, dict[str, dict[str, Origin]](), []
    for name in trial.progress.through(names):
        if origin := _origin(lookup, sketches.get(name), by_name.get(name) or by_name.get(_key(name))):
            dumped.setdefault(origin.tensor, {})[name] = origin
        else:
            strays.append(Pair(name, Origin(""), gap=Gap("foreign", "No source tensor is like it")))
    pairs, above, seen = [], dict[str, frozenset[str]](), set(dumped)
    for tensor, value in source.tensors.items():
        reads = list(map(name_of, dependencies(node))) if (node := value.producer()) else []
        nearest = frozenset[str]().union(*(above.get(each, ()) for each in reads))
        own = dumped.get(tensor, {})
        pairs += [Pair(name, origin, node, Stretch(nearest), value.is_graph_output()) for name, origin in own.items()]
        above[tensor] = frozenset(own) or nearest
        if Kind.COPY in kind_of(node) and reads[0] in seen:
            seen.add(tensor)
    missing = (name for name in map(name_of, source.graph.outputs) if name not in seen)
    doubts = tuple(Doubt(Reason.OUTPUT, f"The output {name} is not in the dump", name) for name in missing)
    return Pairing({}, pairs + strays, doubts, _notes([pair.converted for pair in pairs if pair.origin.shape]))


def _notes(reshaped: list[str]) -> tuple[str, ...]:
    if not reshaped:
        return ()
    which = reshaped[0] + f" and {len(reshaped) - 1:,} more" * (len(reshaped) > 1)
    return (f"The dump has {which} in another rank than the source, so the source's tensors are reshaped to fit",)


def _key(name: str) -> str:
    """Names as they survive being made into file names."""
    return re.sub(r"\W", "_", re.sub(r"[:_]0$", "", name))


def _origin(lookup: Lookup, sketch: Sketch | None, named: str | None) -> Origin | None:
    if sketch is None:
        return Origin(named) if named else None
    names = [named] if named else lookup.of_the_size(sketch)
    origins = (each for name in names for each in _arrangements(lookup, name, sketch.shape))
    distances = {each: lookup.distance(sketch, each) for each in origins}
    best = min(distances, key=distances.__getitem__, default=None)
    if named:
        return best or Origin(named)
    return replace(best, is_unsure=distances[best] > _UNSURE) if best and distances[best] < _UNLIKE else None


def _arrangements(lookup: Lookup, name: str, shape: tuple[int, ...]) -> list[Origin]:
    """Devices put the channels first or last, drop or add axes of size 1, and write buffers flat."""
    own = lookup.reference.shapes[name]
    usual = usual_orders(len(own))
    if len(own) == len(shape):
        return [each for each in lookup.arrangements(name, shape) if each.axes in usual]
    return [Origin(name, axes, shape) for axes in usual if _merges_to(permute(own, axes) if axes else own, shape)]


def _merges_to(own: Sequence[int], shape: Sequence[int]) -> bool:
    """Whether neighbouring axes can be joined to give `shape`."""
    own_ends, ends = (set(itertools.accumulate(each, operator.mul, initial=1)) for each in (own, shape))
    return math.prod(own) == math.prod(shape) and ends <= own_ends
