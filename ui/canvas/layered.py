"""Lay out one piece of a graph. Runs in a worker process, since the layout library holds the GIL.

The library gives each node its row and its place in the row. It spaces all vertices alike, so we set the positions
here: the longest path runs straight down, and the rest keeps as close to its neighbours as the boxes allow.
"""

import itertools
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import fast_sugiyama

from ui.canvas.spacing import BOX_ROOM, EDGE, EDGE_ROOM, MAIN, SIDE, SPINE, Edge, spine_of, spread

_STACK_BYTES = 512 * 2**20  # the library recurses as deep as the graph


def arrange(pieces: list[Any]) -> list[Any]:
    threading.stack_size(_STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        return list(thread.map(lambda piece: _Piece([(a, b) for a, b in piece[0]], piece[1]).result(), pieces))


class _Piece:
    """Node 0 is alone in the top row and the last node in the bottom row, both at x = 0, so that pieces stack."""

    def __init__(self, edges: list[Edge], is_side: Sequence[bool]) -> None:
        self._edges, self._count = edges, len(is_side)
        self._row: dict[Hashable, int] = {}
        self._place: dict[Hashable, float] = {}
        self._bends: dict[Edge, list[Hashable]] = {}
        self._order_rows()
        self._free_row_for(0, -1)
        self._free_row_for(self._count - 1, 1)
        self._weight: dict[Hashable, float] = dict.fromkeys(self._row, EDGE)
        self._weight.update({node: SIDE if side else MAIN for node, side in enumerate(is_side)})
        self._weight.update(dict.fromkeys(spine_of(edges, self._count), SPINE))

    def result(self) -> tuple[list[int], list[int], list[list[int]]]:
        x, top = self._positions(), self._row[0]
        nodes = range(self._count)
        routes = [[round(x[bend]) for bend in self._bends[edge]] for edge in self._edges]
        return [self._row[node] - top for node in nodes], [round(x[node]) for node in nodes], routes

    def _order_rows(self) -> None:
        # The library numbers its bends from the count of nodes, so the nodes that it sees must have no gaps.
        linked = sorted({node for edge in self._edges for node in edge})
        number = {node: index for index, node in enumerate(linked)}
        edges = [(number[a], number[b]) for a, b in self._edges]
        parts = fast_sugiyama.from_edges(edges, vertex_spacing=1, transpose=False, check_layout=False) if edges else []
        left = 0.0
        for part, (places, width, _, links) in enumerate(parts):
            ids: dict[Any, Any] = {n: linked[int(n)] if int(n) < len(linked) else (part, n) for n, _ in places}
            levels = {y: row for row, y in enumerate(sorted({y for _, (_, y) in places}, reverse=True))}
            for name, (x, y) in places:
                self._row[ids[name]], self._place[ids[name]] = levels[y], left + x
            self._follow_bends([(ids[a], ids[b]) for a, b in links or ()])
            left += width + 2
        for node in set(range(self._count)).difference(linked):
            self._row[node], self._place[node] = 0, left + node

    def _follow_bends(self, links: list[tuple[Any, Any]]) -> None:
        onward = dict(links)
        for source, target in links:
            if isinstance(source, int):
                bends = []
                while not isinstance(target, int):
                    bends.append(target)
                    target = onward[target]
                self._bends[source, target] = bends

    def _free_row_for(self, node: int, direction: int) -> None:
        """Move an end of the piece out past all other rows. Its edges pass through the place that it leaves."""
        others = [row * direction for vertex, row in self._row.items() if vertex != node]
        rows = [row * direction for row in range(self._row[node] * direction, max(others, default=-9) + 1)]
        if not rows:
            return
        passed: list[Hashable] = [("end", direction, row) for row in sorted(rows)]
        self._row.update(zip(passed, sorted(rows), strict=True))
        self._place.update(dict.fromkeys(passed, self._place[node]))
        self._row[node] = rows[-1] + direction
        for edge, bends in self._bends.items():
            if node == edge[direction > 0]:
                self._bends[edge] = bends + passed if direction > 0 else passed + bends

    def _positions(self) -> dict[Hashable, float]:
        above: dict[Hashable, list[Hashable]] = defaultdict(list)
        below: dict[Hashable, list[Hashable]] = defaultdict(list)
        for (source, target), bends in self._bends.items():
            for upper, lower in itertools.pairwise([source, *bends, target]):
                above[lower].append(upper)
                below[upper].append(lower)
        rows: dict[int, list[Hashable]] = defaultdict(list)
        for vertex in sorted(self._row, key=lambda vertex: (self._row[vertex], self._place[vertex])):
            rows[self._row[vertex]].append(vertex)
        x: dict[Hashable, float] = dict.fromkeys(self._row, 0.0)

        def wish(vertex: Hashable, downward: bool) -> float:
            if self._weight[vertex] == SPINE:
                return 0
            first, second = (above, below) if downward and self._weight[vertex] != SIDE else (below, above)
            neighbours = first[vertex] or second[vertex] or [vertex]
            main = [each for each in neighbours if self._weight[each] != SIDE] or neighbours
            return sum(x[each] for each in main) / len(main)

        for downward in (True, False, True, False, True):
            for row in rows.values() if downward else reversed(rows.values()):
                wishes = [wish(vertex, downward) for vertex in row]
                rooms = [BOX_ROOM if isinstance(vertex, int) else EDGE_ROOM for vertex in row]
                x.update(zip(row, spread(wishes, [self._weight[vertex] for vertex in row], rooms), strict=True))
        return x
