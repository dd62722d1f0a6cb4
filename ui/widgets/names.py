"""Long scoped names, shortened so that the part that tells them apart stays."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

SCOPE_END = re.compile(r"/|\.(?!\d+(?:[./]|$))")  # the 0 of "layer.0" is part of the name
_FEWEST_NAMES, _MOST_OF_THEM, _SAMPLED = 4, 0.75, 40

T = TypeVar("T")


def _parts(name: str) -> list[str]:
    """Each scope with its separator, and then the rest. What follows a space is no longer the name."""
    ends = [0, *(end.end() for end in SCOPE_END.finditer(name.partition(" ")[0]) if end.start())]
    return [name[start:end] for start, end in zip(ends, [*ends[1:], None], strict=True)]


def sample_of(rows: Sequence[T]) -> Sequence[T]:
    """Enough of a long list to tell what it shares."""
    return rows[:: max(len(rows) // _SAMPLED, 1)]


def shared_scope(names: Sequence[str]) -> str:
    """The innermost one that most of the names lie in."""
    counts = Counter("".join(parts[:depth]) for parts in map(_parts, names) for depth in range(1, len(parts)))
    least = max(_FEWEST_NAMES, _MOST_OF_THEM * len(names))
    return max((scope for scope, count in counts.items() if count >= least), key=len, default="")


def shortened(name: str, scope: str, fits: Callable[[str], bool]) -> str:
    """Without `scope`, and without as many other scopes as it takes to fit."""
    for text in _shorter_and_shorter(name, scope):
        if fits(text):
            break
    return text


def _shorter_and_shorter(name: str, scope: str) -> Iterator[str]:
    """The outer scopes go first, and those with a number last, as they tell repeated blocks apart."""
    name = re.sub(r";\S+", ";…", name)  # after its own name, a fused tensor lists all that went into it
    lead = f"…{scope[-1]}" if scope and name.startswith(scope) else ""
    rest = name.removeprefix(scope)
    yield lead + rest
    parts = [lead] * bool(lead) + _parts(rest)
    numbered = [any(map(str.isdigit, part)) for part in parts[:-1]]
    for place in sorted(range(bool(lead), len(numbered)), key=numbered.__getitem__):
        if numbered[place] and not any(numbered[place + 1 :]):
            return  # without it the name is that of every block, so it is better cut in the middle
        if place == len(numbered) - 1 and parts[place].endswith("."):
            continue  # ".weight" or ".onnx" alone tells nothing
        parts[place] = f"…{parts[place][-1]}"
        yield re.sub(r"(…[./])+", r"\1", "".join(parts))
