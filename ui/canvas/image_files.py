"""The whole graph as an SVG or a PNG file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from inspector.files import staged
from ui.canvas.painting import Highlights, paint_scene, rectangle
from ui.canvas.scene import Scene
from ui.widgets import theme

_LONGEST_SIDE, _MOST_PIXELS = 32_000, 60_000_000


def save_image(scene: Scene, highlights: Highlights, path: Path, protected: Sequence[Path] = ()) -> None:
    """A PNG is drawn at twice the size of the screen, or as much smaller as it takes to fit."""
    bounds = rectangle(scene.bounds).adjusted(-30, -30, 70, 30)
    with staged(path, protected) as draft:
        if path.suffix.lower() == ".svg":
            svg = QSvgGenerator()
            svg.setFileName(str(draft))
            svg.setSize(bounds.size().toSize())
            svg.setViewBox(QRectF(0, 0, bounds.width(), bounds.height()))
            _paint(QPainter(svg), scene, highlights, bounds, 1)
            return
        width, height = bounds.width(), bounds.height()
        zoom = min(2, _LONGEST_SIDE / max(width, height), (_MOST_PIXELS / (width * height)) ** 0.5)
        image = QImage(max(int(width * zoom), 1), max(int(height * zoom), 1), QImage.Format.Format_RGB32)
        _paint(QPainter(image), scene, highlights, bounds, zoom)
        if not image.save(str(draft)):
            raise OSError("the image could not be saved")


def _paint(painter: QPainter, scene: Scene, highlights: Highlights, bounds: QRectF, zoom: float) -> None:
    with painter:
        painter.scale(zoom, zoom)
        painter.translate(-bounds.topLeft())
        painter.fillRect(bounds, QColor(theme.CANVAS))
        paint_scene(
            painter,
            scene,
            scene.bounds,
            zoom,
            replace(highlights, selected=None, site=(), hits={}, group=None),
            in_full=True,
        )
