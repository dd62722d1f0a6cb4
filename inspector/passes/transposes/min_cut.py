"""A minimum cut in a hypergraph whose nets each cost 1, by augmenting paths."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

FLIP, KEEP = "flip", "keep"

Residual = dict[Hashable, dict[Hashable, float]]


def largest_flipped_side(nets: Sequence[Sequence[Hashable]]) -> set[Hashable]:
    """Of the cuts between FLIP and KEEP that split the fewest nets, the one with most vertices beside FLIP."""
    residual: Residual = defaultdict(lambda: defaultdict(float))
    for index, net in enumerate(nets):
        residual[index, "in"][index, "out"] = 1
        for vertex in net:
            residual[vertex][index, "in"] = residual[index, "out"][vertex] = float("inf")
    while FLIP in (came_from := _reachable_from_keep(residual)):
        vertex = FLIP
        while vertex != KEEP:
            previous = came_from[vertex]
            residual[previous][vertex] -= 1
            residual[vertex][previous] += 1
            vertex = previous
    return {vertex for net in nets for vertex in net if vertex not in came_from}


def _reachable_from_keep(residual: Residual) -> dict[Hashable, Hashable]:
    came_from: dict[Hashable, Hashable] = {KEEP: KEEP}
    frontier: list[Hashable] = [KEEP]
    for vertex in frontier:
        for neighbour, capacity in residual[vertex].items():
            if capacity > 0 and neighbour not in came_from:
                came_from[neighbour] = vertex
                frontier.append(neighbour)
        if FLIP in came_from:
            break
    return came_from
