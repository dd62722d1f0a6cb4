"""The geometry of the page's pictures. The template writes the SVG, so that it escapes all text."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from inspector.compare.reports.difference import LEVELS, NOT_A_NUMBER, Plane
from inspector.compare.reports.neighbourhood import Neighbourhood

PLOT_FLOOR = 1e-9
"""A logarithmic plot draws smaller errors, and exact agreement, here."""
_BOX_WIDTH, _BOX_HEIGHT, _ACROSS, _DOWN, _SIDE = 250, 46, 262, 66, 16
_NEGATIVE, _POSITIVE = (33, 87, 190), (196, 74, 20)


def error_plot(layers: Sequence[Any]) -> dict[str, Any]:
    """Points in percent of the plot's width and height."""
    numbers = [n for each in layers for n in (each.error, each.local_error, each.tolerance) if n and math.isfinite(n)]
    top, bottom = math.ceil(math.log10(max([1e-3, *numbers]))), round(math.log10(PLOT_FLOOR))

    def across(index: int) -> float:
        return round(100 * (index + 0.5) / len(layers), 2)

    def height(number: float) -> float:
        share = max(top - math.log10(max(number, PLOT_FLOOR)), 0) / (top - bottom) if math.isfinite(number) else 0
        return round(100 * share, 2)

    def points(field: str) -> list[tuple[float, float]]:
        values = enumerate(getattr(layer, field) for layer in layers)
        return [(across(index), height(number)) for index, number in values if number is not None]

    def own_error(layer: Any) -> float:
        return next((each for each in (layer.local_error, layer.error) if each is not None), math.inf)

    powers = range(bottom, top + 1, max((top - bottom) // 6, 1))
    marked = [(at, each) for at, each in enumerate(layers) if each.local_error is not None or each.status == "fault"]
    return {
        "errors": [(height(10.0**power), f"{'≤' * (power == bottom)}1e{power}") for power in powers],
        "rows": [(across(index), index + 1) for index in range(0, len(layers), max(len(layers) // 10, 1))],
        "lines": {field: points(field) for field in ("tolerance", "error")},
        "dots": [(across(index), height(own_error(layer)), index + 1, layer) for index, layer in marked],
    }


def graph_drawing(part: Neighbourhood) -> dict[str, Any]:
    """An edge that skips a row goes round the left."""
    counts, taken = Counter(node.row for node in part.nodes), Counter[int]()
    width, corners = max(counts.values()) * _ACROSS, []
    for node in part.nodes:
        left = _SIDE + (width - counts[node.row] * _ACROSS) / 2 + taken[node.row] * _ACROSS
        corners.append((left, 2 + node.row * _DOWN))
        taken[node.row] += 1
    paths = []
    for start, end in part.edges:
        (x1, y1), (x2, y2) = corners[start], corners[end]
        if part.nodes[end].row - part.nodes[start].row == 1:
            paths.append(f"M{x1 + _BOX_WIDTH / 2},{y1 + _BOX_HEIGHT} L{x2 + _BOX_WIDTH / 2},{y2}")
        else:
            paths.append(f"M{x1 + 20},{y1 + _BOX_HEIGHT} v6 H4 V{y2 - 12} H{x2 + 20} V{y2}")
    return {
        "size": (width + _SIDE, max(counts) * _DOWN + _BOX_HEIGHT + 4),
        "box": (_BOX_WIDTH, _BOX_HEIGHT),
        "nodes": list(zip(corners, part.nodes, strict=True)),
        "paths": paths,
    }


def heat_map(plane: Plane) -> dict[str, str]:
    """One path for each colour."""
    paths: dict[str, str] = defaultdict(str)
    for y, row in enumerate(plane.rows):
        x = 0
        for level, run in itertools.groupby(row):
            length = len(list(run))
            if level:
                paths[_colour(level)] += f"M{x} {y}h{length}v1h-{length}z"
            x += length
    return paths


def _colour(level: int) -> str:
    if level == NOT_A_NUMBER:
        return "#000000"
    full = _POSITIVE if level > 0 else _NEGATIVE
    return "#" + "".join(f"{round(255 + (part - 255) * abs(level) / LEVELS):02x}" for part in full)
