"""Paint the part of a scene that is in sight, with as much detail as the zoom can show."""

import bisect
import functools
import itertools
import operator
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen

from ui.canvas.groups import Groups
from ui.canvas.picture import Box
from ui.canvas.scene import HEAD_HEIGHT, LINE_HEIGHT, ROW_GAP, Area, Point, Scene, overlapping
from ui.canvas.spacing import BOX_ROOM, BOX_WIDTH
from ui.canvas.tints import BANDS, Band
from ui.widgets import theme

MARKS = {
    "removed": ("−", theme.BAD, theme.BAD_TINT),
    "changed": ("~", theme.WARNING, theme.WARNING_TINT),
    "added": ("+", theme.GOOD, theme.GOOD_TINT),
}
_TITLES_FROM, _DETAILS_FROM = 0.24, 0.5
_MOST_DETAILED_BOXES = 400
_FADED = 0.22
_MARGIN = 160  # labels and flags stick out of their boxes
_LEFT = int(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)


class OpenGroup(NamedTuple):
    """A group that is drawn as a frame around its members."""

    id: str
    groups: Groups

    def holds(self, box: Box) -> bool:
        return self.id in self.groups.around.get(box.id, ())


@dataclass(frozen=True, eq=False)
class Highlights:
    """What is painted over a scene: the selection, tints, flags and search hits."""

    selected: str | None = None
    site: Collection[str] = ()
    flags: Mapping[str, str] = field(default_factory=dict)
    """Boxes with something wrong, and the word for it."""
    tints: Mapping[str, Band] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)
    """For a group, its worst error."""
    hits: Mapping[str, int] = field(default_factory=dict)
    """How many nodes the search found in each box."""
    trace: Collection[str] | None = None
    """If there is one, the boxes that are not in it are faded."""
    group: OpenGroup | None = None
    """The one around the selection."""


def rectangle(area: Any) -> QRectF:
    return QRectF(QPointF(area[0], area[1]), QPointF(area[2], area[3]))


def top_middle(area: Any) -> QPointF:
    return QPointF((area[0] + area[2]) / 2, area[1])


def paint_scene(
    painter: QPainter, scene: Scene, sight: Area, zoom: float, highlights: Highlights, in_full: bool = False
) -> None:
    sight = (sight[0] - _MARGIN, sight[1] - _MARGIN, sight[2] + _MARGIN, sight[3] + _MARGIN)
    visible = overlapping(scene.areas, sight)
    if not in_full and (zoom < _TITLES_FROM or len(visible) > _MOST_DETAILED_BOXES):
        paint_lines(painter, scene, sight)
        paint_blocks(painter, scene, visible, highlights, 2)
        return
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if group := highlights.group:
        _paint_ground(painter, scene.areas[[row for row in visible.tolist() if group.holds(scene.boxes[row])]])
    trace = highlights.trace
    is_near = in_full or zoom >= _DETAILS_FROM
    width = 1.3 if in_full or zoom > 1 else 0  # a hairline is many times quicker to draw
    for index in overlapping(scene.link_areas, sight).tolist():
        link = scene.links[index]
        ends = link.source, link.target, scene.hosts.get(link.source, link.source)
        painter.setOpacity(1 if trace is None or (link.source in trace and link.target in trace) else _FADED)
        colour = MARKS[link.mark][1] if link.mark else theme.EDGE
        is_selected = highlights.selected in ends
        route = _in_sight(scene.routes[index], sight)
        colour = theme.ACCENT if is_selected and not link.mark else colour
        _paint_link(painter, route, colour, link.mark, width, not scene.boxes[scene.index[link.target]].is_badge)
    fonts = _Fonts()
    for index in visible.tolist():
        box, frame = scene.boxes[index], rectangle(scene.areas[index])
        painter.setOpacity(1 if trace is None or box.id in trace or box.id in highlights.flags else _FADED)
        if box.is_badge:
            _paint_quantiser(painter, box, frame, highlights, fonts, is_near)
            continue
        _paint_frame(painter, box, frame, highlights)
        if is_near:
            _paint_text(painter, box, frame, fonts)
            if note := highlights.notes.get(box.id):
                _write(
                    painter, frame.adjusted(20, frame.height() - 6 - LINE_HEIGHT, -8, -6), note, fonts.small, theme.TEXT
                )
        else:
            _write(painter, frame.adjusted(22, 0, -6, 0), _sign(box) + box.title, fonts.large, theme.TEXT)
        if flag := highlights.flags.get(box.id):
            _paint_badge(painter, frame.topRight(), flag, fonts.small_bold, theme.BAD)
        if count := highlights.hits.get(box.id):
            found = f"{count:,} found" if box.is_group or count > 1 else "found"
            _paint_badge(painter, frame.bottomRight() + QPointF(0, 3), found, fonts.small_bold, theme.ACCENT)
    painter.setOpacity(1)


def paint_blocks(painter: QPainter, scene: Scene, visible: np.ndarray, highlights: Highlights, least: int) -> None:
    """Boxes as plain rectangles, at least `least` pixels large, in one call per colour. Marked ones go on top."""
    shades, of_box = _shades(scene, highlights)
    pixels, shown = _in_pixels(painter, scene.areas[visible]), of_box[visible]
    painter.save()
    painter.resetTransform()
    painter.setPen(Qt.PenStyle.NoPen)
    for number, (shade, boost) in enumerate(shades):
        areas = _distinct(pixels[shown == number])
        sizes = areas[:, 2:] - areas[:, :2]
        grown = np.maximum(sizes, least * boost)
        painter.setBrush(QColor(shade))
        draw_batch(painter.drawRects, QRectF, np.hstack([areas[:, :2] - (grown - sizes) // 2, grown]))
    painter.restore()


def _shades(scene: Scene, highlights: Highlights) -> tuple[list[tuple[QColor | str, int]], np.ndarray]:
    """Colours in the order of painting, each with how much it is enlarged, and for each box its place among them."""
    is_plain = not (any(mark for mark, _ in scene.palette) or highlights.tints or highlights.flags or highlights.hits)
    shades: list[tuple[QColor | str, int]] = [(theme.LINE, 1)]
    for mark, colour in scene.palette:
        shades.append((MARKS[mark][1] if mark else (colour or theme.TEXT) if is_plain else theme.BOX_BORDER, 1))
    shades += [(band.strong, 1) for band in BANDS]
    return [*shades, (theme.ACCENT, 2), (theme.BAD, 3), (theme.ACCENT, 3)], _shade_numbers(scene, highlights)


@functools.lru_cache(4)
def _shade_numbers(scene: Scene, highlights: Highlights) -> np.ndarray:
    def rows(names: Iterable[str | None]) -> list[int]:
        return [scene.index[name] for name in names if name in scene.index]

    numbers, first_band = scene.tones + 1, len(scene.palette) + 1
    for number, band in enumerate(BANDS, first_band):
        numbers[rows(name for name, each in highlights.tints.items() if each is band)] = number
    if highlights.trace is not None:
        is_faded = np.ones(len(numbers), bool)
        is_faded[rows(highlights.trace)] = False
        numbers[is_faded] = 0
    for number, names in enumerate((highlights.hits, highlights.flags, [highlights.selected]), first_band + len(BANDS)):
        numbers[rows(names)] = number
    return numbers


def paint_lines(painter: QPainter, scene: Scene, sight: Area) -> None:
    pixels = _in_pixels(painter, scene.segments[overlapping(scene.segment_areas, sight)])
    is_long = (np.abs(pixels[:, 2] - pixels[:, 0]) > 1) | (np.abs(pixels[:, 3] - pixels[:, 1]) > 1)
    painter.save()
    painter.resetTransform()
    painter.setPen(QPen(theme.BOX_BORDER, 0))
    draw_batch(painter.drawLines, QLineF, _distinct(pixels[is_long]))
    painter.restore()


def _in_pixels(painter: QPainter, corners: np.ndarray) -> np.ndarray:
    to_screen = painter.transform()
    scale, shift = [to_screen.m11(), to_screen.m22()] * 2, [to_screen.dx(), to_screen.dy()] * 2
    return np.clip(corners * scale + shift, -32_000, 32_000).round().astype(np.int16, order="C")


def _distinct(pixels: np.ndarray) -> np.ndarray:
    """From far away, thousands of boxes fall on the same pixels."""
    keys = np.sort(pixels.view(np.int64).ravel())
    is_new = np.concatenate([np.ones(min(len(keys), 1), bool), keys[1:] != keys[:-1]])
    return keys[is_new].view(np.int16).reshape(-1, 4).astype(np.int32)


def draw_batch(draw: Any, primitive: type, table: np.ndarray) -> None:
    if len(table):
        batch = PrimitiveArray(primitive, 4)
        batch.resize(len(table))
        batch.ndarray()[:] = table
        draw(*batch.drawargs())


def _paint_ground(painter: QPainter, areas: np.ndarray) -> None:
    """A group's boxes may have strangers between them, so its ground follows the boxes and is no rectangle."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.GROUP_GROUND)
    across, down = (BOX_ROOM - BOX_WIDTH) / 2 + 6, ROW_GAP / 2 + 6
    for area in areas:
        painter.drawRoundedRect(rectangle(area).adjusted(-across, -down, across, down), 8, 8)


def _in_sight(route: list[Point], sight: Area) -> list[Point]:
    """Stroking a path costs by its whole length, and some run the height of the graph."""
    if len(route) < 5 or route[0][1] > route[-1][1]:
        return route
    first, last = (bisect.bisect(route, y, key=operator.itemgetter(1)) for y in (sight[1], sight[3]))
    return route[max(first - 1, 0) : last + 1]


def _paint_link(painter: QPainter, route: list[Point], colour: QColor, mark: str, width: float, has_head: bool) -> None:
    x, y = route[-1]
    down = 1 if y >= route[0][1] else -1
    path = QPainterPath(QPointF(*route[0]))
    for (x1, y1), (x2, y2) in itertools.pairwise([*route[:-1], (x, y - 7 * down * has_head)]):
        bend = min(abs(y2 - y1), 30) * 0.6 * down
        path.cubicTo(x1, y1 + bend, x2, y2 - bend, x2, y2)
    pen = QPen(colour, width, Qt.PenStyle.DashLine if mark == "removed" else Qt.PenStyle.SolidLine)
    painter.strokePath(path, pen)
    if has_head:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawPolygon([QPointF(x, y), QPointF(x - 4, y - 8 * down), QPointF(x + 4, y - 8 * down)])


def _paint_frame(painter: QPainter, box: Box, frame: QRectF, highlights: Highlights) -> None:
    radius = frame.height() / 2 if box.is_badge else 20 if box.is_terminal else 6
    is_selected = box.id == highlights.selected
    if is_selected or box.id in highlights.site:
        halo = QColor(theme.ACCENT)
        halo.setAlpha(95 if is_selected else 40)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(halo)
        painter.drawRoundedRect(frame.adjusted(-5, -5, 5, 5), radius + 4, radius + 4)
    _, border, fill = MARKS.get(
        box.mark, ("", theme.BOX_BORDER, theme.CHROME if box.is_terminal or box.is_badge else theme.PANEL)
    )
    is_flagged = box.id in highlights.flags
    style = Qt.PenStyle.DashLine if box.mark == "removed" else Qt.PenStyle.SolidLine
    painter.setPen(QPen(QColor(theme.BAD if is_flagged else border), 1.8 if box.mark or is_flagged else 1, style))
    painter.setBrush(QColor(band.fill if (band := highlights.tints.get(box.id)) else fill))
    if box.is_group:  # a stack of cards
        painter.drawRoundedRect(frame.adjusted(5, 4, 4, 4), radius, radius)
    painter.drawRoundedRect(frame, radius, radius)
    if box.is_group:
        corner = frame.topLeft() + QPointF(8, 9)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.MUTED)
        painter.drawPolygon([corner, corner + QPointF(7, 5), corner + QPointF(0, 10)])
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
        _paint_label(painter, QPointF(frame.center().x() + 7, frame.bottom() + 5), box.label, fonts.small)


def _paint_label(painter: QPainter, corner: QPointF, text: str, font: QFont) -> None:
    place = QRectF(corner.x(), corner.y(), QFontMetricsF(font).horizontalAdvance(text) + 2, 13)
    ground = QColor(theme.CANVAS)
    ground.setAlpha(215)
    painter.fillRect(place, ground)
    _write(painter, place, text, font, theme.MUTED)


def _paint_quantiser(
    painter: QPainter, box: Box, frame: QRectF, highlights: Highlights, fonts: _Fonts, is_near: bool
) -> None:
    """Flags go to its left. To its right is the shape or, while it is selected, the range."""
    _paint_frame(painter, box, frame, highlights)
    if is_near:
        painter.setFont(fonts.small_bold)
        painter.setPen(theme.TEXT)
        painter.drawText(frame, Qt.AlignmentFlag.AlignCenter, box.title)
    corner = QPointF(frame.left(), frame.center().y() + 2)
    if flag := highlights.flags.get(box.id):
        corner.setX(_paint_badge(painter, corner, flag, fonts.small_bold, theme.BAD))
    if box.id in highlights.hits:
        _paint_badge(painter, corner, "found", fonts.small_bold, theme.ACCENT)
    if box.id == highlights.selected and box.name:
        corner.setX(frame.right() + QFontMetricsF(fonts.small_bold).horizontalAdvance(box.name) + 28)
        _paint_badge(painter, corner, box.name, fonts.small_bold, theme.ACCENT)
    elif is_near and box.label:
        _paint_label(painter, frame.topRight() + QPointF(5, 2), box.label, fonts.small)


def _paint_badge(painter: QPainter, corner: QPointF, text: str, font: QFont, colour: QColor) -> float:
    """Returns its left edge."""
    width = QFontMetricsF(font).horizontalAdvance(text) + 14
    place = QRectF(corner.x() - width - 6, corner.y() - 10, width, 16)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawRoundedRect(place, 8, 8)
    _write(painter, place.adjusted(7, 0, 0, 0), text, font, theme.PANEL)
    return place.left()


def _write(
    painter: QPainter,
    place: QRectF,
    text: str,
    font: QFont,
    colour: QColor,
    elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
) -> None:
    painter.setFont(font)
    painter.setPen(colour)
    painter.drawText(place, _LEFT, _fitted(text, font, elide, place.width()))


@functools.lru_cache(4000)
def _fitted(text: str, font: QFont, elide: Qt.TextElideMode, width: float) -> str:
    shown = "".join(character if character.isprintable() else "·" for character in text)
    return QFontMetricsF(font).elidedText(shown, elide, width)
