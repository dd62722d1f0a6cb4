"""Which layers a run needs, and which tensors a failure takes with it."""

from collections.abc import Collection, Container, Iterable, Sequence
from typing import Any

Step = tuple[Collection[Any], Collection[Any]]
"""The tensors that one layer reads, and those that it writes."""


def needed(steps: Sequence[Step], fetch: Iterable[Any], fed: Container[Any]) -> list[int]:
    """The places of the steps that compute `fetch`, in order. A fed tensor is computed only if it is fetched."""
    makers = {name: place for place, (_, writes) in enumerate(steps) for name in writes if name != ""}
    found, pending = set[int](), list(fetch)
    while pending:
        if (place := makers.get(pending.pop())) is not None and place not in found:
            found.add(place)
            pending += [name for name in steps[place][0] if name not in fed]
    return sorted(found)


def downstream(steps: Iterable[Step], fed: Container[Any], name: Any) -> set[Any]:
    """A tensor and all that is computed from it. The steps are in running order."""
    found = {name}
    for reads, writes in steps:
        if any(each in found and each not in fed for each in reads):
            found.update(writes)
    return found
