"""The whole graph in a corner, with its changes, faults and search hits, and the part that is in sight."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QWidget

from ui.canvas.painting import Highlights, paint_blocks, rectangle
from ui.canvas.scene import Area, Scene
from ui.widgets import theme

_BORDER = 6
_LEAST_WIDTH = 1400  # a plain chain should not fill the map from side to side


class Minimap(QWidget):
    pointed = Signal(QPointF)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setFixedSize(78, 170)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._image = QPixmap()
        self._to_map = QTransform()
        self._sight = QRectF()
        self._shown: tuple[Scene, Highlights] | None = None
        theme.changed.connect(self._restyle)

    def _restyle(self) -> None:
        if self._shown:
            self.show_scene(*self._shown)

    def show_scene(self, scene: Scene, highlights: Highlights) -> None:
        self._shown = scene, highlights
        bounds, ratio = rectangle(scene.bounds), self.devicePixelRatioF()
        across = (self.width() - 2 * _BORDER) / max(bounds.width(), _LEAST_WIDTH)
        down = (self.height() - 2 * _BORDER) / bounds.height()
        self._to_map = QTransform().translate(self.width() / 2, _BORDER).scale(across, down)
        self._to_map.translate(-bounds.center().x(), -bounds.top())
        self._image = QPixmap(self.size() * ratio)
        self._image.setDevicePixelRatio(ratio)
        self._image.fill(QColor(theme.PANEL))
        marks = Highlights(flags=highlights.flags, hits=highlights.hits)
        with QPainter(self._image) as painter:
            painter.setTransform(self._to_map)
            paint_blocks(painter, scene, np.arange(len(scene.boxes)), marks, 1)
        self.update()

    def show_sight(self, sight: Area) -> None:
        self._sight = self._to_map.mapRect(rectangle(sight))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        frame = QRectF(self.rect()).adjusted(0, 0, -1, -1)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._image)
            painter.setPen(QColor(theme.LINE))
            painter.drawRect(frame)
            painter.setPen(QPen(QColor(theme.ACCENT), 1))
            painter.drawRect(self._sight.intersected(frame.adjusted(2, 2, -2, -2)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pointed.emit(self._to_map.inverted()[0].map(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
