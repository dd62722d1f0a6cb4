"""What both ways of laying out share: how much room things take, and who gives way to whom."""

import itertools
from collections.abc import Sequence

BOX_WIDTH = 240
BOX_ROOM, EDGE_ROOM = BOX_WIDTH + 46, 26
SPINE, MAIN, SIDE, EDGE = 1e9, 1e4, 1e2, 1.0

Edge = tuple[int, int]


def spine_of(edges: Sequence[Edge], count: int) -> list[int]:
    """The longest path from the first node, through nodes that carry data."""
    length, previous = {0: 0}, {}
    for source, target in edges:
        if source in length and length[source] + 1 > length.get(target, 0):
            length[target], previous[target] = length[source] + 1, source
    last = count - 1
    path = [last if last in length else max(length, key=length.__getitem__)]
    while path[-1] in previous:
        path.append(previous[path[-1]])
    return [*path, last]


def spread(wishes: Sequence[float], weights: Sequence[float], rooms: Sequence[float]) -> list[float]:
    """The positions nearest to the wishes that keep the order and leave each its room, by pooling neighbours."""
    offsets = list(itertools.accumulate(((a + b) / 2 for a, b in itertools.pairwise(rooms)), initial=0.0))
    pools: list[tuple[float, float, int]] = []
    for wish, weight, offset in zip(wishes, weights, offsets, strict=True):
        start, count = wish - offset, 1
        while pools and pools[-1][0] > start:
            other, other_weight, other_count = pools.pop()
            start = (start * weight + other * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + other_count
        pools.append((start, weight, count))
    starts = [start for start, _, count in pools for _ in range(count)]
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]
