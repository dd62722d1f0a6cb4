"""Lay out a large, tangled piece in two sweeps.

Such a piece has masks and shapes that are read all the way down, and a bend for each of these edges in each row is
what makes a layered layout slow. Here the edges that leave one node share a trunk.
"""

from collections.abc import Sequence

from ui.canvas.spacing import BOX_ROOM, EDGE, EDGE_ROOM, MAIN, SIDE, SPINE, Edge, spine_of, spread


def sweep(edges: list[Edge], is_side: Sequence[bool]) -> tuple[list[int], list[int], list[list[int]]]:
    """Each node's row and position, and each edge's position in the rows that it skips."""
    count = len(is_side)
    rows = _rows(edges, is_side)
    # Vertices are the nodes, and after them the trunks' bends.
    in_row: list[list[int]] = [[] for _ in range(rows[-1] + 1)]
    above: list[list[int]] = [[] for _ in range(count)]
    below: list[list[int]] = [[] for _ in range(count)]
    trunks = [[node] for node in range(count)]
    for node, row in enumerate(rows):
        in_row[row].append(node)
    for source, target in edges:
        trunk = trunks[source]
        for row in range(rows[source] + len(trunk), rows[target]):
            in_row[row].append(len(above))
            trunk.append(len(above))
            above.append([trunk[-2]])
            below.append([])
        above[target].append(trunk[rows[target] - rows[source] - 1])
        below[source].append(target)
    bends = len(above) - count
    weights = [SIDE if side else MAIN for side in is_side] + [EDGE] * bends
    for node in (0, *spine_of(edges, count)):
        weights[node] = SPINE
    rooms: list[float] = [BOX_ROOM if vertex < count else EDGE_ROOM for vertex in range(len(above))]
    # Among equal wishes, boxes go to the left of the spine and trunks to its right.
    leanings = [0.0 if weight == SPINE else 0.01 if weight == EDGE else -0.01 for weight in weights]
    x = [0.0] * len(above)

    def near(vertices: list[int]) -> float:
        nodes = [each for each in vertices if each < count and not is_side[each]] or vertices
        return sum(x[each] for each in nodes) / len(nodes) if nodes else 0

    def settle(vertices: list[int]) -> None:
        vertices.sort(key=lambda each: x[each] + leanings[each])
        places = spread(*([table[each] for each in vertices] for table in (x, weights, rooms)))
        for vertex, place in zip(vertices, places, strict=True):
            x[vertex] = place

    for vertices in in_row:
        for each in vertices:
            x[each] = x[above[each][0]] if each >= count else 0 if weights[each] == SPINE else near(above[each])
        settle(vertices)
    for vertices in reversed(in_row):  # constants move over to their readers, which have their places only now
        if side := [each for each in vertices if weights[each] == SIDE and below[each]]:
            for each in side:
                x[each] = near(below[each])
            settle(vertices)
    whole = list(map(round, x))
    lanes = [[whole[bend] for bend in trunk[1:]] for trunk in trunks]
    return rows, whole[:count], [lanes[a][: rows[b] - rows[a] - 1] for a, b in edges]


def _rows(edges: list[Edge], is_side: Sequence[bool]) -> list[int]:
    """As high as the feeders allow, and then down to the readers wherever that adds no length. Edges come sorted."""
    count = len(is_side)
    rows, feeders = [0] + [1] * (count - 1), [0] * count
    readers: list[list[int]] = [[] for _ in range(count)]
    for source, target in edges:
        rows[target] = max(rows[target], rows[source] + 1)
        feeders[target] += 1
        readers[source].append(target)
    rows[-1] = max(rows[:-1]) + 1
    for node in reversed(range(1, count)):
        if readers[node] and feeders[node] <= 1:
            rows[node] = min(rows[reader] for reader in readers[node]) - 1
    return rows
