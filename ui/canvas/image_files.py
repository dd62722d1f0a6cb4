"""The whole graph, or two side by side, as an SVG or a PNG file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from inspector.files import staged
from ui.canvas.painting import Highlights, paint_scene, rectangle
from ui.canvas.scene import Scene
from ui.widgets import theme

_LONGEST_SIDE, _MOST_PIXELS = 32_000, 60_000_000
_TITLE_HEIGHT = 34


class Sheet(NamedTuple):
    """One graph of an image."""

    title: str
    scene: Scene
    highlights: Highlights

    @property
    def bounds(self) -> QRectF:
        return rectangle(self.scene.bounds).adjusted(-40, -30 - _TITLE_HEIGHT * bool(self.title), 90, 30)


def save_image(sheets: Sequence[Sheet], path: Path, protected: Sequence[Path] = ()) -> None:
    """A PNG is drawn at twice the size of the screen, or as much smaller as it takes to fit."""
    size = QSizeF(sum(each.bounds.width() for each in sheets), max(each.bounds.height() for each in sheets))
    with staged(path, protected) as draft:
        if path.suffix.lower() == ".svg":
            svg = QSvgGenerator()
            svg.setFileName(str(draft))
            svg.setSize(size.toSize())
            svg.setViewBox(QRectF(0, 0, size.width(), size.height()))
            _paint(QPainter(svg), sheets, size, 1)
            return
        width, height = size.width(), size.height()
        zoom = min(2, _LONGEST_SIDE / max(width, height), (_MOST_PIXELS / (width * height)) ** 0.5)
        image = QImage(max(int(width * zoom), 1), max(int(height * zoom), 1), QImage.Format.Format_RGB32)
        _paint(QPainter(image), sheets, size, zoom)
        if not image.save(str(draft)):
            raise OSError("the image could not be saved")


def _paint(painter: QPainter, sheets: Sequence[Sheet], size: QSizeF, zoom: float) -> None:
    with painter:
        painter.scale(zoom, zoom)
        painter.fillRect(QRectF(0, 0, size.width(), size.height()), QColor(theme.CANVAS))
        for sheet in sheets:
            bounds, scene = sheet.bounds, sheet.scene
            painter.setFont(theme.font(13, True))
            painter.setPen(theme.TEXT)
            title = "".join(filter(str.isprintable, sheet.title))
            title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, int(bounds.width()) - 50)
            painter.drawText(40, _TITLE_HEIGHT, title)
            painter.translate(-bounds.topLeft())
            lasting = replace(sheet.highlights, selected=None, site=(), hits={}, group=None)
            paint_scene(painter, scene, scene.bounds, zoom, lasting, in_full=True)
            painter.translate(bounds.right(), bounds.top())
