"""Accumulated and local error by layer, on a logarithmic scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from inspector.compare.report import Layer
from inspector.compare.report_files import PLOT_FLOOR
from ui import theme
from ui.widgets import ElidedLabel, Label, StillPlot, column, row

_SERIES = (
    ("tolerance", "╌ tolerance", theme.BAD),
    ("error", "─ accum.", theme.ACCENT),
    ("local_error", "• local", theme.GOOD),
)
_CEILING = 1e6
_MOST_SMOOTHED = 300


class ErrorPlot(QWidget):
    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._layers: Sequence[Layer] = ()
        self.graph = StillPlot()
        self.graph.hideAxis("bottom")
        self.marker = pg.InfiniteLine()
        legend = [Label(title, colour) for _, title, colour in (*_SERIES[1:], _SERIES[0])]
        heading = row(ElidedLabel("Error", theme.MUTED), None, *legend, spacing=8)
        self.setLayout(column(heading, self.graph, margins=(12, 4, 14, 8)))
        self.graph.scene().sigMouseClicked.connect(self._pick)
        theme.changed.connect(self._restyle)

    def _restyle(self) -> None:
        self.show_layers(self._layers)

    def show_layers(self, layers: Sequence[Layer]) -> None:
        self._layers, places = layers, np.arange(len(layers))
        self.graph.clear()
        self.marker.setPen(theme.FAINT)
        self.graph.addItem(self.marker, ignoreBounds=True)
        heights = {}
        for field, _, colour in _SERIES:
            numbers = np.array([getattr(layer, field) for layer in layers], float)
            heights[field] = np.log10(np.clip(numbers, PLOT_FLOOR, _CEILING))
            style = Qt.PenStyle.DashLine if field == "tolerance" else Qt.PenStyle.SolidLine
            dots = {"symbol": "o", "symbolSize": 4, "symbolBrush": colour, "symbolPen": None}
            # Local errors do not follow from each other, so no line joins them.
            look = dots | {"pen": None} if field == "local_error" else {"pen": pg.mkPen(colour, width=1, style=style)}
            if np.isfinite(heights[field]).any():
                self.graph.plot(
                    places, heights[field], connect="finite", antialias=len(layers) < _MOST_SMOOTHED, **look
                )
        floor = round(math.log10(PLOT_FLOOR))
        top = math.ceil(np.nanmax([-3, *heights["error"], *heights["local_error"], *heights["tolerance"]]))
        faults = [place for place, layer in enumerate(layers) if layer.status == "fault"]
        if faults:
            marks = np.nan_to_num(heights["local_error"][faults], nan=top)
            self.graph.plot(faults, marks, pen=None, symbol="x", symbolSize=12, symbolBrush=theme.BAD, symbolPen=None)
        powers = range(top, floor, -max((top - floor) // 5, 1))
        self.graph.getAxis("left").setTicks([[*((power, f"1e{power}") for power in powers), (floor, f"≤1e{floor}")]])
        self.graph.setRange(xRange=(-0.5, len(layers) - 0.5), yRange=(floor - 0.4, top + 0.4), padding=0.01)

    def mark(self, layer: Layer | None) -> None:
        self.marker.setVisible(layer in self._layers)
        if layer is not None and layer in self._layers:
            self.marker.setPos(self._layers.index(layer))

    def _pick(self, click: Any) -> None:
        place = round(self.graph.getViewBox().mapSceneToView(click.scenePos()).x())
        if 0 <= place < len(self._layers):
            self.chosen.emit(self._layers[place])
