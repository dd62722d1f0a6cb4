"""A picture with geometry, held in arrays so that culling and far-away painting need no loop."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from inspector.progress import Progress
from ui.canvas.layout import Layout, lay_out
from ui.canvas.picture import Box, Link, Picture
from ui.canvas.spacing import BOX_WIDTH

HEAD_HEIGHT, LINE_HEIGHT, ROW_GAP = 21, 12, 19
_BADGE_HEIGHT, _BADGE_GAP, _BADGE_LETTER = 14, 2, 6.5
_PORT_GAP, _UPWARD_SHIFT, _LABEL_ROOM = 26, 11, 12

Point = tuple[float, float]
Area = tuple[float, float, float, float]
"""Left, top, right, bottom."""


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture with the position of everything in it."""

    boxes: list[Box]
    links: list[Link]
    index: dict[str, int]
    areas: np.ndarray
    """An `Area` per box."""
    routes: list[list[Point]]
    link_areas: np.ndarray
    segments: np.ndarray
    """The routes as straight lines: x1, y1, x2, y2."""
    tones: np.ndarray
    """Per box, its place in `palette`: what it looks like from far away."""
    palette: list[tuple[str, str]]
    """Marks and family colours."""
    hosts: dict[str, str]
    """For each badge that hangs under a box, that box."""

    @functools.cached_property
    def bounds(self) -> Area:
        return enclosing(np.concatenate([self.areas, self.link_areas]))

    @functools.cached_property
    def segment_areas(self) -> np.ndarray:
        starts, ends = self.segments[:, :2], self.segments[:, 2:]
        return np.asfortranarray(np.hstack([np.minimum(starts, ends), np.maximum(starts, ends)]))

    def area_of(self, names: Iterable[str]) -> Area | None:
        rows = [self.index[name] for name in names if name in self.index]
        return enclosing(self.areas[rows]) if rows else None

    def reading_order(self, name: str) -> tuple[float, float]:
        left, top = self.areas[self.index[name], :2].tolist()
        return top, left

    def box_at(self, x: float, y: float) -> Box | None:
        hits = overlapping(self.areas, (x, y, x, y))
        return self.boxes[hits[0]] if len(hits) else None

    def by_distance(self, x: float, y: float) -> Iterator[str]:
        left, top, right, bottom = self.areas.T
        return (self.boxes[row].id for row in np.hypot((left + right) / 2 - x, (top + bottom) / 2 - y).argsort())


def enclosing(areas: np.ndarray) -> Area:
    (left, top), (right, bottom) = areas[:, :2].min(0).tolist(), areas[:, 2:].max(0).tolist()
    return left, top, right, bottom


def overlapping(areas: np.ndarray, area: Area) -> np.ndarray:
    left, top, right, bottom = area
    return np.flatnonzero(
        (areas[:, 0] <= right) & (areas[:, 2] >= left) & (areas[:, 1] <= bottom) & (areas[:, 3] >= top)
    )


def build_scene(picture: Picture, progress: Progress) -> Scene:
    boxes, index, edges, hosts = picture.boxes, picture.index, picture.edges, _hosts(picture)
    # A badge that hangs under its host has no place of its own in the layout, which so stays the source's.
    placed = picture.without(hosts)
    layout = lay_out(len(placed.boxes), placed.edges, placed.inputs, progress)
    places = [placed.index[hosts.get(box.id, box.id)] for box in boxes]
    rows, centres = np.array(layout.rows)[places], np.array(layout.centres, float)[places]
    widths, heights = np.array(list(map(_size, boxes)), float).T
    drops = np.zeros(len(boxes))
    for badge, host in hosts.items():
        drops[index[badge]] = heights[index[host]] + _BADGE_GAP
    row_heights = np.zeros(rows.max() + 1)
    np.maximum.at(row_heights, rows, drops + heights - _BADGE_HEIGHT / 4 * (drops > 0))
    row_heights[_rows_with_crossed_labels(layout, placed.edges)] += _LABEL_ROOM
    row_tops = np.cumsum(row_heights + ROW_GAP) - (row_heights + ROW_GAP)
    box_tops = row_tops[rows] + drops
    areas = np.stack([centres - widths / 2, box_tops, centres + widths / 2, box_tops + heights], 1)
    boxes = _with_labels_handed_down(picture, hosts)

    tops, bottoms, box_bottoms = row_tops.tolist(), (row_tops + row_heights).tolist(), areas[:, 3].tolist()
    routes = []
    is_upward = [layout.rows[places[source]] > layout.rows[places[target]] for source, target in edges]
    edges = [edge[::-1] if upward else edge for edge, upward in zip(edges, is_upward, strict=True)]
    for source, target in edges:
        start, end = places[source], places[target]
        row, x, y = layout.rows[start], layout.centres[start], box_bottoms[source]
        if start == end:
            routes.append([(x, y), (x, y + _BADGE_GAP)])
            continue
        route = [(x, y), (x, max(y, bottoms[row]))]
        for bend, straight in itertools.groupby(layout.routes.get((start, end), ())):
            first, row = row + 1, row + len(list(straight))
            route += [(bend, tops[first]), (bend, bottoms[row])]
        routes.append(_without_straight_joints([*route, (layout.centres[end], tops[layout.rows[end]])]))
    _spread_arrivals(routes, [target for _, target in edges])
    for place in np.flatnonzero(is_upward).tolist():  # clear of an edge that runs the other way
        routes[place] = [(x - _UPWARD_SHIFT, y) for x, y in reversed(routes[place])]
    link_areas = [(min(xs), min(ys), max(xs), max(ys)) for xs, ys in (zip(*route, strict=True) for route in routes)]
    segments = [(*a, *b) for route in routes for a, b in itertools.pairwise(route)]
    looks = sorted({(box.mark, box.colour) for box in boxes})  # marked ones last, to be painted on top
    palette: dict[tuple[str, str], int] = {look: tone for tone, look in enumerate(looks)}
    tones = np.array([palette[box.mark, box.colour] for box in boxes])
    as_table = [np.array(each, float).reshape(-1, 4) for each in (link_areas, segments)]
    return Scene(boxes, picture.links, index, areas, routes, as_table[0], as_table[1], tones, list(palette), hosts)


def _rows_with_crossed_labels(layout: Layout, edges: list[tuple[int, int]]) -> list[int]:
    """Labels are to the right of the edges. An edge that leaves or joins on that side must pass below them."""
    rows, centres, crossed = layout.rows, layout.centres, set()
    for start, end in edges:
        bends = layout.routes.get((start, end))
        first, last = (bends[0], bends[-1]) if bends else (centres[end], centres[start])
        if first > centres[start]:
            crossed.add(rows[start])
        if last > centres[end] and rows[end]:
            crossed.add(rows[end] - 1)
    return list(crossed)


def _size(box: Box) -> tuple[float, float]:
    if box.is_badge:
        return 14 + _BADGE_LETTER * len(box.title), _BADGE_HEIGHT
    return BOX_WIDTH, HEAD_HEIGHT + LINE_HEIGHT * len(box.rows)


def _hosts(picture: Picture) -> dict[str, str]:
    """For each badge that all the edges of a node go through, that node."""
    hosts = {}
    for badge in (box.id for box in picture.boxes if box.is_badge):
        if len(feeders := picture.feeders.get(badge, [])) == 1 and picture.readers[feeders[0]] == [badge]:
            host = picture.boxes[picture.index[feeders[0]]]
            if not (host.is_badge or host.is_group):
                hosts[badge] = host.id
    return hosts


def _with_labels_handed_down(picture: Picture, hosts: dict[str, str]) -> list[Box]:
    """A badge hangs where its host's label would be."""
    boxes = list(picture.boxes)
    for badge, host in ((picture.index[badge], picture.index[host]) for badge, host in hosts.items()):
        labelled = boxes[host] if boxes[host].label else boxes[badge]
        boxes[badge] = boxes[badge]._replace(label=labelled.label, unknown=labelled.unknown)
        boxes[host] = boxes[host]._replace(label="", unknown=None)
    return boxes


def _without_straight_joints(route: list[Point]) -> list[Point]:
    inner = zip(route, route[1:-1], route[2:], strict=False)
    return [route[0], *(b for a, b, c in inner if b != a and not a[0] == b[0] == c[0]), route[-1]]


def _spread_arrivals(routes: list[list[Point]], targets: list[int]) -> None:
    """Edges that end in one box each get their own point on its top, in the order in which they come in."""
    arrivals: dict[int, list[list[Point]]] = {}
    for route, target in zip(routes, targets, strict=True):
        arrivals.setdefault(target, []).append(route)
    for group in (group for group in arrivals.values() if len(group) > 1):
        group.sort(key=lambda route: route[-2][0])
        centre, top = group[0][-1]
        straight = [place for place, route in enumerate(group) if route[-2][0] == centre]
        middle = straight[0] if straight else (len(group) - 1) / 2
        gap = min(_PORT_GAP * (1 if len(group) > 3 else 2), (BOX_WIDTH / 2 - 14) / max(middle, len(group) - 1 - middle))
        for place, route in enumerate(group):
            route[-1] = (centre + (place - middle) * gap, top)
