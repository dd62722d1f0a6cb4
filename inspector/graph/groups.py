"""Split items into connected groups."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def connected_groups(items: Iterable[T], links: Callable[[T], Iterable[Hashable]]) -> list[list[T]]:
    """Items that share a link end up in one group. The order of the items is kept."""
    ordered = list(items)
    parent = list(range(len(ordered)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = index = parent[parent[index]]
        return index

    first_with: dict[Hashable, int] = {}
    for index, item in enumerate(ordered):
        for link in links(item):
            a, b = root(index), root(first_with.setdefault(link, index))
            parent[max(a, b)] = min(a, b)
    groups: dict[int, list[T]] = {}
    for index, item in enumerate(ordered):
        groups.setdefault(root(index), []).append(item)
    return list(groups.values())
