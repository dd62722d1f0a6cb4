"""Accumulated and local error by layer, on a logarithmic scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from inspector.compare.reports.drawings import PLOT_FLOOR
from inspector.compare.reports.report import Layer
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.widgets import ElidedLabel, Label, StillPlot, column, row, theme

_SERIES = (
    ("tolerance", "╌ tolerance", theme.BAD),
    ("error", "─ accum.", theme.ACCENT),
    ("local_error", "• local", theme.GOOD),
)
_CEILING = 1e6
_MOST_SMOOTHED, _MOST_POINTS = 300, 800


class ErrorPlot(QWidget):
    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._layers: Sequence[Layer] = ()
        self._lane = Lane(self)
        self.graph = StillPlot()
        self.graph.hideAxis("bottom")
        self.marker = pg.InfiniteLine()
        self._curves = {field: pg.PlotCurveItem(connect="finite") for field in ("tolerance", "error")}
        # Local errors do not follow from each other, so no line joins them.
        self.dots, self.crosses = (
            pg.ScatterPlotItem(size=4, pen=None),
            pg.ScatterPlotItem(size=12, pen=None, symbol="x"),
        )
        for item in (self.marker, *self._curves.values(), self.dots, self.crosses):
            self.graph.addItem(item, ignoreBounds=True)
        legend = [Label(title, colour) for _, title, colour in (*_SERIES[1:], _SERIES[0])]
        heading = row(ElidedLabel("Error", theme.MUTED), None, *legend, spacing=8)
        self.setLayout(column(heading, self.graph, margins=(12, 4, 14, 8)))
        self.graph.scene().sigMouseClicked.connect(self._pick)
        theme.follow(self._restyle)

    def _restyle(self) -> None:
        self.marker.setPen(theme.FAINT)
        self._curves["tolerance"].setPen(theme.BAD, width=1, style=Qt.PenStyle.DashLine)
        self._curves["error"].setPen(theme.ACCENT, width=1)
        self.dots.setBrush(theme.GOOD)
        self.crosses.setBrush(theme.BAD)

    def show_layers(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self._lane.replace(lambda progress: _heights(layers, progress), self._draw)

    def _draw(self, heights: dict[str, np.ndarray]) -> None:
        count, floor, top = len(self._layers), round(math.log10(PLOT_FLOOR)), _top(heights)
        for field, curve in self._curves.items():
            curve.setData(*_peaks(heights[field]), connect="finite", antialias=count < _MOST_SMOOTHED)
        for item, field in ((self.dots, "local_error"), (self.crosses, "faults")):
            places, peaks = _peaks(heights[field])
            item.setData(places[~np.isnan(peaks)], peaks[~np.isnan(peaks)])
        powers = range(top, floor, -max((top - floor) // 5, 1))
        self.graph.getAxis("left").setTicks([[*((power, f"1e{power}") for power in powers), (floor, f"≤1e{floor}")]])
        self.graph.setRange(xRange=(-0.5, count - 0.5), yRange=(floor - 0.4, top + 0.4), padding=0.01)

    def mark(self, layer: Layer | None) -> None:
        place = next((place for place, each in enumerate(self._layers) if each is layer), None)
        self.marker.setVisible(place is not None)
        self.marker.setPos(place or 0)

    def _pick(self, click: Any) -> None:
        place = round(self.graph.getViewBox().mapSceneToView(click.scenePos()).x())
        if 0 <= place < len(self._layers):
            self.chosen.emit(self._layers[place])


def _heights(layers: Sequence[Layer], progress: Progress) -> dict[str, np.ndarray]:
    """Powers of ten, and NaN where nothing is drawn. Integers have no tolerance."""
    rows = [
        (layer.tolerance or None, layer.error, layer.local_error, layer.status == "fault")
        for layer in progress.through(layers)
    ]
    *numbers, is_fault = np.array(rows, float).reshape(-1, 4).T
    heights = {
        field: np.log10(np.clip(each, PLOT_FLOOR, _CEILING))
        for (field, _, _), each in zip(_SERIES, numbers, strict=True)
    }
    return heights | {"faults": np.where(is_fault, np.nan_to_num(heights["local_error"], nan=_top(heights)), np.nan)}


def _top(heights: dict[str, np.ndarray]) -> int:
    return math.ceil(np.nanmax(np.concatenate([[-3], *heights.values()])))


def _peaks(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places and heights. Where there are more layers than pixels, the highest of each stretch stands for it."""
    stretch = max(math.ceil(len(heights) / _MOST_POINTS), 1)
    stretches = np.pad(np.nan_to_num(heights, nan=-np.inf), (0, -len(heights) % stretch), constant_values=-np.inf)
    places = np.arange(0, len(heights), stretch) + stretches.reshape(-1, stretch).argmax(1)
    return places, heights[places]
