"""Set a node beside the source's that do the same work, and try their attributes and small constants."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inspector.compare.causes.facts import Counterpart
from inspector.compare.causes.registry import Proposals, Suspect, cause
from inspector.compare.reports.numbers import short_number
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import input_of, rank
from inspector.graph.settings import Settings, change_settings, does_the_work_of, is_an_input, settings_of

_MOST_AT_ONCE = 3


def _scale(number: float | None) -> str:
    if not number:
        return "1/√(head size)"
    size = number**-2
    return f"{number:.3g}" + f" (1/√{round(size)})" * (size > 1.5 and abs(size - round(size)) < 1e-4 * size)


class _Known(NamedTuple):
    """A setting that means the same in every framework and layout, with its cause and each value in words."""

    cause: str
    sentence: str
    words: Callable[[Any], str]


_PAIRS = ("the two halves of each head (interleaved 0)", "neighbouring features (interleaved 1)")
_RESETS = ("before the product (linear_before_reset 0)", "after the product (linear_before_reset 1)")
_KNOWN = {
    (None, "epsilon"): _Known("epsilon", "Its epsilon is {}; the source has {}", short_number),
    ("Attention", "scale"): _Known("attention-scale", "It scales its scores by {}; the source by {}", _scale),
    ("RotaryEmbedding", "interleaved"): _Known("rotary-layout", "It pairs {}; the source {}", _PAIRS.__getitem__),
    ("GRU", "linear_before_reset"): _Known("linear-before-reset", "It resets {}; the source {}", _RESETS.__getitem__),
}


def alike(suspect: Suspect) -> Iterator[Counterpart]:
    """One norm is often written as another."""
    ops, is_norm = set(does_the_work_of(suspect.node)), "epsilon" in settings_of(suspect.scope.constants, suspect.node)
    for each in suspect.counterparts:
        if ops.intersection(does_the_work_of(each.node)) or (
            is_norm and "epsilon" in settings_of(each.constants, each.node)
        ):
            yield each


def _differences(suspect: Suspect) -> Iterator[tuple[Counterpart, Settings, Settings]]:
    """With the suspect's settings, and the counterpart's that are others."""
    used = settings_of(suspect.scope.constants, suspect.node)
    for each in alike(suspect):
        held = settings_of(each.constants, each.node)
        yield each, used, {name: held[name] for name in used if name in held and not _is_same(used[name], held[name])}


def _is_same(one: Any, other: Any) -> bool:
    are_floats = isinstance(one, float) and isinstance(other, float)
    return math.isclose(one, other, rel_tol=1e-6) if are_floats else one == other


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return "not set" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def verdict_on(right: str, is_in_the_file: bool) -> str:
    """Several settings may give one result, so only what the source's file holds is called the source's."""
    return f"the source has {right}" if is_in_the_file else f"with {right} it gives the source's result"


@cause("attribute")
def known_setting(suspect: Suspect) -> Proposals:
    tried = []
    for each, used, others in _differences(suspect):
        for name, right in others.items():
            keys = ((op, name) for op in (None, *does_the_work_of(each.node)))
            if (known := next(filter(None, map(_KNOWN.get, keys)), None)) and (name, right) not in tried:
                tried.append((name, right))
                values = (value if name in ("scale", "epsilon") else bool(value) for value in (used[name], right))
                sentence = known.sentence.format(*map(known.words, values))
                yield sentence, partial(change_settings, {name: right}), known.cause


@cause("softmax-axis")
def softmax_axis(suspect: Suspect) -> Proposals:
    if Kind.SOFTMAX in kind_of(suspect.node):
        used = settings_of(suspect.scope.constants, suspect.node)["axis"]
        held = [others.get("axis") for each, _, others in _differences(suspect) if each.is_in_the_file]
        for axis in dict.fromkeys([*held, *range(rank(input_of(suspect.node)) or suspect.fault.expected.ndim)]):
            if axis not in (None, used):
                sentence = f"Its softmax is over axis {used}; {verdict_on(f'axis {axis}', axis in held)}"
                yield sentence, partial(change_settings, {"axis": axis})


@cause("attribute", is_generic=True)
def any_setting(suspect: Suspect) -> Proposals:
    """Each alone, and then a few together."""
    tried: list[Settings] = [{}]
    for each, used, others in _differences(suspect):
        both = {name: value for name, value in others.items() if None not in (value, used[name])}
        for settings in (
            *({name: value} for name, value in others.items()),
            both if len(both) <= _MOST_AT_ONCE else {},
        ):
            if settings not in tried and not any(np.size(value) == 0 for value in settings.values()):
                tried.append(settings)
                are_inputs = [is_an_input(suspect.scope.constants, suspect.node, name) for name in settings]
                titles = (_title(name, is_input) for name, is_input in zip(settings, are_inputs, strict=True))
                has = " and ".join(
                    f"{title} is {_text(used[name])}" for title, name in zip(titles, settings, strict=True)
                )
                right = " and ".join("none" if value is None else _text(value) for value in settings.values())
                sentence = f"Its {suspect.node.op_type}'s {has}; {verdict_on(right, each.is_in_the_file)}"
                yield sentence, partial(change_settings, settings), "constant" if all(are_inputs) else "attribute"


def _title(name: str, is_input: bool) -> str:
    return name if name == "constant" else f"{'constant' if is_input else 'attribute'} {name}"
