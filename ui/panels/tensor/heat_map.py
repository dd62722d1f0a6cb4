"""One plane of a tensor as colours: blue below zero, red above."""

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtWidgets import QGraphicsRectItem, QWidget

from ui.widgets import ElidedLabel, StillPlot, column, theme

_LONGEST_SIDE = 1024


class HeatMap(QWidget):
    pointed = Signal(int, int)
    """The row and column under the mouse."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.range = ElidedLabel(colour=theme.MUTED), ElidedLabel(colour=theme.MUTED)
        self.range.setFont(theme.font(10))
        for label in (self.title, self.range):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.plot, self.image = StillPlot(), pg.ImageItem(axisOrder="row-major")
        self._cursor = QGraphicsRectItem(0, 0, 1, 1)
        self._shape: tuple[int, ...] = (0, 0)
        for side in ("left", "bottom"):
            self.plot.hideAxis(side)
        self.plot.invertY()
        self.plot.addItem(self.image)
        self.plot.addItem(self._cursor)
        self.plot.setFixedHeight(112)
        self.plot.scene().sigMouseMoved.connect(self._point)
        self.setLayout(column(self.title, self.plot, self.range, spacing=1))

    def show_plane(self, title: str, plane: np.ndarray, limit: float) -> None:
        rows, columns = self._shape = plane.shape
        shown = plane[:: math.ceil(rows / _LONGEST_SIDE), :: math.ceil(columns / _LONGEST_SIDE)].astype(np.float64)
        is_finite = np.isfinite(shown)
        shades = np.clip(np.where(is_finite, shown, 0) / (limit or 1), -1, 1) * 127 + 127.5
        self.image.setImage(_colours()[np.where(is_finite, shades, -1).astype(int)], levels=(0, 255))
        self.image.setRect(0, 0, columns, rows)
        self.plot.setAspectLocked(max(rows, columns) <= 4 * min(rows, columns))  # a vector would be a hairline
        self.plot.setRange(xRange=(0, columns), yRange=(0, rows), padding=0.01)
        self.title.show_text(title, theme.MUTED)
        self.range.show_text(f"±{limit:.3g}", theme.MUTED)

    def mark(self, row: int, column: int) -> None:
        self._cursor.setPen(pg.mkPen(theme.TEXT))
        self._cursor.setPos(column, row)

    def _point(self, place: QPointF) -> None:
        point = self.plot.getViewBox().mapSceneToView(place)
        if 0 <= point.y() < self._shape[0] and 0 <= point.x() < self._shape[1]:
            self.pointed.emit(int(point.y()), int(point.x()))


def _colours() -> np.ndarray:
    """255 shades, and last the colour of what is not finite."""
    stops = np.array([(c.red(), c.green(), c.blue()) for c in (theme.ACCENT, theme.CHROME, theme.BAD, theme.TEXT)])
    places = np.append(np.linspace(0, 2, 255), 3)
    return np.stack([np.interp(places, range(4), part) for part in stops.T], 1).astype(np.uint8)
