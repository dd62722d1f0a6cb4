"""Paint the part of a scene that is in sight, with as much detail as the zoom can show."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen

from ui import theme
from ui.canvas.picture import Box
from ui.canvas.scene import HEAD_HEIGHT, LINE_HEIGHT, Area, Point, Scene, overlapping
from ui.canvas.tints import BANDS, Band

MARKS = {
    "removed": ("−", theme.BAD, theme.BAD_TINT),
    "changed": ("~", theme.WARNING, theme.WARNING_TINT),
    "added": ("+", theme.GOOD, theme.GOOD_TINT),
}
_TITLES_FROM, _DETAILS_FROM = 0.24, 0.5
_MOST_DETAILED_BOXES = 400
_MARGIN = 160  # labels and flags stick out of their boxes
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Highlights:
    selected: str | None = None
    site: Collection[str] = ()
    flags: Mapping[str, str] = field(default_factory=dict)
    """Boxes with something wrong, and the word for it."""
    tints: Mapping[str, Band] = field(default_factory=dict)


def rectangle(area: Any) -> QRectF:
    return QRectF(QPointF(area[0], area[1]), QPointF(area[2], area[3]))


def paint_scene(
    painter: QPainter, scene: Scene, sight: Area, zoom: float, highlights: Highlights, in_full: bool = False
) -> None:
    sight = (sight[0] - _MARGIN, sight[1] - _MARGIN, sight[2] + _MARGIN, sight[3] + _MARGIN)
    visible = overlapping(scene.areas, sight)
    if not in_full and (zoom < _TITLES_FROM or len(visible) > _MOST_DETAILED_BOXES):
        _paint_lines(painter, scene, sight)
        paint_blocks(painter, scene, visible, highlights, 2 / zoom)
        return
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for index in overlapping(scene.link_areas, sight).tolist():
        link = scene.links[index]
        colour = MARKS[link.mark][1] if link.mark else theme.EDGE
        is_selected = highlights.selected in (link.source, link.target)
        _paint_link(painter, scene.routes[index], theme.ACCENT if is_selected and not link.mark else colour, link.mark)
    fonts = _Fonts()
    for index in visible.tolist():
        box, frame = scene.boxes[index], rectangle(scene.areas[index])
        _paint_frame(painter, box, frame, highlights)
        if in_full or zoom >= _DETAILS_FROM:
            _paint_text(painter, box, frame, fonts)
        else:
            _write(painter, frame.adjusted(22, 0, -6, 0), _sign(box) + box.title, fonts.large, theme.TEXT)
        if flag := highlights.flags.get(box.id):
            _paint_flag(painter, frame, flag, fonts.small_bold)


def paint_blocks(painter: QPainter, scene: Scene, visible: np.ndarray, highlights: Highlights, least: float) -> None:
    """Boxes as plain rectangles, at least `least` high, in one call per colour. Marked ones go on top."""
    painter.setPen(Qt.PenStyle.NoPen)
    has_marks = any(mark for mark, _ in scene.palette) or bool(highlights.tints)
    groups = []
    for tone, (mark, colour) in sorted(enumerate(scene.palette), key=lambda entry: bool(entry[1][0])):
        shade = MARKS[mark][1] if mark else theme.BOX_BORDER if has_marks or highlights.flags else colour or theme.TEXT
        groups.append((shade, visible[scene.tones[visible] == tone], 1))
    for band in BANDS:
        tinted = [scene.index[name] for name, each in highlights.tints.items() if each is band and name in scene.index]
        groups.append((band.strong, np.array(tinted, int), 1))
    groups.append((theme.BAD, np.array([scene.index[n] for n in highlights.flags if n in scene.index], int), 2))
    groups.append((theme.ACCENT, np.array([scene.index[n] for n in [highlights.selected] if n in scene.index], int), 2))
    for shade, rows, boost in groups:
        areas = scene.areas[rows]
        painter.setBrush(QColor(shade))
        table = np.hstack([areas[:, :2], np.maximum(areas[:, 2:] - areas[:, :2], least * boost)])
        draw_batch(painter.drawRects, QRectF, table)


def _paint_lines(painter: QPainter, scene: Scene, sight: Area) -> None:
    segments = scene.segments
    painter.setPen(QPen(QColor(theme.BOX_BORDER), 0))
    draw_batch(painter.drawLines, QLineF, segments[(segments[:, 1] <= sight[3]) & (segments[:, 3] >= sight[1])])


def draw_batch(draw: Any, primitive: type, table: np.ndarray) -> None:
    if len(table):
        batch = PrimitiveArray(primitive, 4)
        batch.resize(len(table))
        batch.ndarray()[:] = table
        draw(*batch.drawargs())


def _paint_link(painter: QPainter, route: list[Point], colour: QColor, mark: str) -> None:
    x, y = route[-1]
    path = QPainterPath(QPointF(*route[0]))
    for (x1, y1), (x2, y2) in itertools.pairwise([*route[:-1], (x, y - 7)]):
        bend = min(abs(y2 - y1), 30) * 0.6
        path.cubicTo(x1, y1 + bend, x2, y2 - bend, x2, y2)
    pen = QPen(QColor(colour), 1.3, Qt.PenStyle.DashLine if mark == "removed" else Qt.PenStyle.SolidLine)
    painter.strokePath(path, pen)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawPolygon([QPointF(x, y), QPointF(x - 4, y - 8), QPointF(x + 4, y - 8)])


def _paint_frame(painter: QPainter, box: Box, frame: QRectF, highlights: Highlights) -> None:
    radius = 20 if box.is_terminal else 6
    is_selected = box.id == highlights.selected
    if is_selected or box.id in highlights.site:
        halo = QColor(theme.ACCENT)
        halo.setAlpha(95 if is_selected else 40)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(halo)
        painter.drawRoundedRect(frame.adjusted(-5, -5, 5, 5), radius + 4, radius + 4)
    _, border, fill = MARKS.get(box.mark, ("", theme.BOX_BORDER, theme.CHROME if box.is_terminal else theme.PANEL))
    is_flagged = box.id in highlights.flags
    style = Qt.PenStyle.DashLine if box.mark == "removed" else Qt.PenStyle.SolidLine
    painter.setPen(QPen(QColor(theme.BAD if is_flagged else border), 1.8 if box.mark or is_flagged else 1, style))
    painter.setBrush(QColor(band.fill if (band := highlights.tints.get(box.id)) else fill))
    painter.drawRoundedRect(frame, radius, radius)
    if box.colour:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(box.colour))
        painter.drawRoundedRect(QRectF(frame.left() + 8, frame.top() + 9, 5, HEAD_HEIGHT - 18), 2, 2)


class _Fonts:
    def __init__(self) -> None:
        self.title, self.small, self.small_bold = theme.font(13, True), theme.font(11), theme.font(10, True)
        self.sign, self.large = theme.font(18, True), theme.font(26)
        for each in vars(self).values():
            each.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # so that text scales with its box


def _sign(box: Box) -> str:
    return MARKS[box.mark][0] if box.mark else ""


def _paint_text(painter: QPainter, box: Box, frame: QRectF, fonts: _Fonts) -> None:
    left, top, width = frame.left() + 20, frame.top(), frame.width() - 28
    _write(painter, QRectF(left, top + 5, width - (16 if box.mark else 0), 18), box.title, fonts.title, theme.TEXT)
    _write(painter, QRectF(left, top + 23, width, 16), box.name, fonts.small, theme.MUTED, Qt.TextElideMode.ElideMiddle)
    for position, (text, is_changed) in enumerate(box.lines):
        place = QRectF(left, top + HEAD_HEIGHT - 6 + position * LINE_HEIGHT, width, LINE_HEIGHT)
        _write(painter, place, text, fonts.small, theme.WARNING if is_changed else theme.MUTED)
    if box.mark:
        _write(painter, QRectF(frame.right() - 23, top + 3, 20, 20), _sign(box), fonts.sign, MARKS[box.mark][1])
    if box.label:
        place = QRectF(
            frame.center().x() + 7, frame.bottom() + 5, QFontMetricsF(fonts.small).horizontalAdvance(box.label) + 2, 13
        )
        ground = QColor(theme.CANVAS)
        ground.setAlpha(215)
        painter.fillRect(place, ground)
        _write(painter, place, box.label, fonts.small, theme.MUTED)


def _paint_flag(painter: QPainter, frame: QRectF, text: str, font: QFont) -> None:
    width = QFontMetricsF(font).horizontalAdvance(text) + 14
    place = QRectF(frame.right() - width - 6, frame.top() - 10, width, 16)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.BAD))
    painter.drawRoundedRect(place, 8, 8)
    _write(painter, place.adjusted(7, 0, 0, 0), text, font, theme.PANEL)


def _write(
    painter: QPainter,
    place: QRectF,
    text: str,
    font: QFont,
    colour: QColor,
    elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
) -> None:
    painter.setFont(font)
    painter.setPen(QColor(colour))
    shown = "".join(character if character.isprintable() else "·" for character in text)
    painter.drawText(place, int(_LEFT), QFontMetricsF(font).elidedText(shown, elide, place.width()))
