"""Rows and positions for a whole graph.

Networks are long chains of blocks. So we cut at the nodes that every path crosses, lay out each piece alone, and
cache pieces by structure. That is linear in the graph's size, and keeps untouched blocks still between steps.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.progress import Progress
from inspector.workers.worker import Worker
from ui.canvas.spacing import Edge
from ui.canvas.swept import sweep

LAYOUT = Worker("The layout engine", "ui.canvas.layered")

Piece = tuple[tuple[Edge, ...], tuple[bool, ...]]
"""Its edges, and for each node whether it is on the side: computed from constants alone."""

_TANGLED = 400
"""A piece with more nodes is swept, which crosses more edges but takes linear time."""
_CACHE_SIZE = 2000
_cache: dict[Piece, Any] = {}


@dataclass(frozen=True)
class Layout:
    """Where each box and each link goes."""

    rows: list[int]
    centres: list[float]
    routes: dict[Edge, list[float]]
    """For an edge that skips rows, where it passes through each of them."""


def lay_out(count: int, edges: Sequence[Edge], inputs: Sequence[int], progress: Progress) -> Layout:
    order, forward = running_order(count, edges, inputs)
    position = {node: index for index, node in enumerate(order)}
    fed = set(inputs)
    outgoing: list[list[int]] = [[] for _ in order]
    for source, target in sorted(forward, key=lambda edge: position[edge[0]]):
        outgoing[position[source]].append(position[target])
        if source in fed:
            fed.add(target)
    spans = _spans(outgoing)
    pieces = [
        (
            tuple((a - first, b - first) for a in range(first, last) for b in outgoing[a]),
            tuple(node not in fed for node in order[first : last + 1]),
        )
        for first, last in spans
    ]
    arranged = _arranged(pieces, progress)
    layout, top = Layout([0] * count, [0.0] * count, {}), 0
    for (first, last), piece in zip(spans, pieces, strict=True):
        rows, centres, routes = arranged[piece]
        for node, row, centre in zip(order[first : last + 1], rows, centres, strict=True):
            layout.rows[node], layout.centres[node] = top + row, centre
        for (a, b), route in zip(piece[0], routes, strict=True):
            layout.routes[order[first + a], order[first + b]] = route
        top += rows[-1]
    return layout


def forget() -> None:
    _cache.clear()


def running_order(count: int, edges: Sequence[Edge], inputs: Sequence[int]) -> tuple[list[int], list[Edge]]:
    """Depth first, so that a node's constants come just before it. Overlays and collapsed groups make
    cycles, which are opened by turning an edge round."""
    feeders: list[list[int]] = [[] for _ in range(count)]
    for source, target in edges:
        feeders[target].append(source)
    has_reader = {source for source, _ in edges}
    depth = [0] * count
    for node in inputs:
        depth[node] = count
    for source, target in edges:
        depth[target] = max(depth[target], depth[source] + 1)
    order: dict[int, int] = {}
    entered: set[int] = set()
    pending = [*reversed(range(count)), *(node for node in reversed(range(count)) if node not in has_reader)]
    while pending:
        node = pending[-1]
        if node in entered:
            order.setdefault(pending.pop(), len(order))
        else:
            entered.add(node)
            pending += sorted((each for each in feeders[node] if each not in entered), key=depth.__getitem__)
    return list(order), list(dict.fromkeys((a, b) if order[a] < order[b] else (b, a) for a, b in edges if a != b))


def _spans(outgoing: list[list[int]]) -> list[tuple[int, int]]:
    """First and last position of each piece. Neighbours share the node between them."""
    cuts, furthest, last = [0], 0, len(outgoing) - 1
    for index, targets in enumerate(outgoing):
        if 0 < index < last and furthest == index and targets:
            cuts.append(index)
        furthest = max([furthest, *targets])
    return list(itertools.pairwise([*cuts, last]))


def _arranged(pieces: list[Piece], progress: Progress) -> dict[Piece, Any]:
    known = {piece: _cache.get(piece) for piece in pieces}
    if missing := [piece for piece, result in known.items() if result is None]:
        if small := [piece for piece in missing if len(piece[1]) <= _TANGLED]:
            known.update(zip(small, LAYOUT.call("arrange", progress, pieces=small), strict=True))
        for piece in (piece for piece in missing if len(piece[1]) > _TANGLED):
            progress.check()
            known[piece] = sweep(list(piece[0]), piece[1])
        if len(_cache) > _CACHE_SIZE:
            forget()
        _cache.update(known)
    return known
