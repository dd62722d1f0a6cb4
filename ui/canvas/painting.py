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
_TITLES_FROM, _DETAILS_FROM = 0.4, 0.6
_MOST_DETAILED_BOXES = 400
_FADED = 0.22
_ACROSS, _DOWN = 160, 30  # labels and flags stick out of their boxes
_INDENT, _CAPTION_WIDTH = 16, BOX_WIDTH / 2 + 10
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
    labels: Mapping[str, str] = field(default_factory=dict)
    """Shapes from the last run, in the place of the boxes' own."""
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
    sight = (sight[0] - _ACROSS, sight[1] - _DOWN, sight[2] + _ACROSS, sight[3] + _DOWN)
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
            _paint_text(painter, box, frame, highlights, fonts)
        else:
            _write(painter, frame.adjusted(_INDENT, 0, -6, 0), _sign(box) + box.title, fonts.large, theme.TEXT)
    painter.setOpacity(1)
    for index in visible.tolist() if highlights.flags or highlights.hits else ():
        if not scene.boxes[index].is_badge:
            _paint_findings(painter, scene.boxes[index], scene.areas[index], highlights, fonts.small_bold)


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
    across, down = (BOX_ROOM - BOX_WIDTH) / 2 + 6, ROW_GAP / 2 + 7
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
    for (x1, y1), (x2, y2) in itertools.pairwise([*route[:-1], (x, y - 5 * down * has_head)]):
        bend = min(abs(y2 - y1), 30) * 0.6 * down
        path.cubicTo(x1, y1 + bend, x2, y2 - bend, x2, y2)
    pen = QPen(colour, width, Qt.PenStyle.DashLine if mark == "removed" else Qt.PenStyle.SolidLine)
    painter.strokePath(path, pen)
    if has_head:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawPolygon([QPointF(x, y), QPointF(x - 3.5, y - 6 * down), QPointF(x + 3.5, y - 6 * down)])


def _paint_frame(painter: QPainter, box: Box, frame: QRectF, highlights: Highlights) -> None:
    radius = frame.height() / 2 if box.is_badge or box.is_terminal else 5
    is_selected = box.id == highlights.selected
    if is_selected or box.id in highlights.site:
        halo = QColor(theme.ACCENT)
        halo.setAlpha(95 if is_selected else 40)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(halo)
        painter.drawRoundedRect(frame.adjusted(-4, -4, 4, 4), radius + 3, radius + 3)
    _, border, fill = MARKS.get(
        box.mark, ("", theme.BOX_BORDER, theme.CHROME if box.is_terminal or box.is_badge else theme.PANEL)
    )
    is_flagged = box.id in highlights.flags
    style = Qt.PenStyle.DashLine if box.mark == "removed" else Qt.PenStyle.SolidLine
    painter.setPen(QPen(QColor(theme.BAD if is_flagged else border), 1.8 if box.mark or is_flagged else 1, style))
    painter.setBrush(QColor(band.fill if (band := highlights.tints.get(box.id)) else fill))
    if box.is_group:  # a stack of cards
        painter.drawRoundedRect(frame.adjusted(4, 3, 3, 3), radius, radius)
    painter.drawRoundedRect(frame, radius, radius)
    if box.is_group:
        corner = frame.topLeft() + QPointF(6, 6)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.MUTED)
        painter.drawPolygon([corner, corner + QPointF(6, 4.5), corner + QPointF(0, 9)])
    if box.colour:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(box.colour))
        painter.drawRoundedRect(QRectF(frame.left() + 6, frame.top() + 5, 4, frame.height() - 10), 2, 2)


class _Fonts:
    def __init__(self) -> None:
        self.title, self.small, self.small_bold = theme.font(12, True), theme.font(10), theme.font(10, True)
        self.name, self.sign, self.large = theme.font(11), theme.font(15, True), theme.font(17)
        for each in vars(self).values():
            each.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # so that text scales with its box


def _sign(box: Box) -> str:
    return MARKS[box.mark][0] if box.mark else ""


def inks_on(band: Band | None) -> tuple[QColor, QColor]:
    """For plain details and for changes. Grey and amber do not stand out from an error's tint."""
    return (theme.MUTED_ON_TINT, theme.TEXT) if band else (theme.MUTED, theme.WARNING)


def _paint_text(painter: QPainter, box: Box, frame: QRectF, highlights: Highlights, fonts: _Fonts) -> None:
    """The title and the name share the first row. A group's worst error takes the place of its ops."""
    plain, changed = inks_on(highlights.tints.get(box.id))
    head = QRectF(frame.left() + _INDENT, frame.top(), frame.width() - _INDENT - (20 if box.mark else 6), HEAD_HEIGHT)
    _write(painter, head, box.title, fonts.title, theme.TEXT)
    head.setLeft(head.left() + _width(box.title, fonts.title) + 7)
    rows = box.rows
    if note := highlights.notes.get(box.id):
        rows[:1] = [(note, False)]
    if box.name != box.title and (note or not box.has_long_name) and head.width() > 20:
        _write(painter, head, box.name, fonts.name, plain, Qt.TextElideMode.ElideLeft)
    for position, (text, is_changed) in enumerate(rows):
        top = frame.top() + HEAD_HEIGHT - 3 + position * LINE_HEIGHT
        place = QRectF(frame.left() + _INDENT, top, frame.width() - _INDENT - 6, LINE_HEIGHT + 1)
        elide = Qt.TextElideMode.ElideLeft if text == box.name else Qt.TextElideMode.ElideRight
        _write(painter, place, text, fonts.small, changed if is_changed else plain, elide)
    if box.mark:
        _write(painter, QRectF(frame.right() - 18, frame.top(), 16, 20), _sign(box), fonts.sign, MARKS[box.mark][1])
    if label := highlights.labels.get(box.id, box.label):
        _paint_label(painter, QPointF(frame.center().x() + 7, frame.bottom() + 4), label, fonts.small)
    if box.caption and box.id not in highlights.flags:
        caption = _fitted(box.caption, fonts.small, Qt.TextElideMode.ElideLeft, _CAPTION_WIDTH)
        left = min(frame.left() + 2, frame.center().x() - 9 - _width(caption, fonts.small))
        _paint_label(painter, QPointF(left, frame.top() - 14), caption, fonts.small, theme.ACCENT)


def _paint_findings(painter: QPainter, box: Box, area: Any, highlights: Highlights, font: QFont) -> None:
    """Labels are to the right of the edges, so badges keep to the left."""
    if flag := highlights.flags.get(box.id):
        _paint_badge(painter, top_middle(area) + QPointF(0, -3), flag, font, theme.BAD)
    if count := highlights.hits.get(box.id):
        found = f"{count:,} found" if count > 1 else "found"
        _paint_badge(painter, QPointF(area[0] + 9, area[1] + HEAD_HEIGHT / 2 + 2), found, font, theme.ACCENT)


def _paint_label(painter: QPainter, corner: QPointF, text: str, font: QFont, colour: QColor = theme.MUTED) -> None:
    place = QRectF(corner.x(), corner.y(), _width(text, font) + 2, 12)
    ground = QColor(theme.CANVAS)
    ground.setAlpha(215)
    painter.fillRect(place, ground)
    _write(painter, place, text, font, colour)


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
    elif is_near and (label := highlights.labels.get(box.id, box.label)):
        _paint_label(painter, frame.topRight() + QPointF(5, 2), label, fonts.small)


def _paint_badge(painter: QPainter, corner: QPointF, text: str, font: QFont, colour: QColor) -> float:
    """Returns its left edge."""
    width = QFontMetricsF(font).horizontalAdvance(text) + 14
    place = QRectF(corner.x() - width - 6, corner.y() - 9, width, 14)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawRoundedRect(place, 7, 7)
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
def _width(text: str, font: QFont) -> float:
    return QFontMetricsF(font).horizontalAdvance(text)


@functools.lru_cache(4000)
def _fitted(text: str, font: QFont, elide: Qt.TextElideMode, width: float) -> str:
    shown = "".join(character if character.isprintable() else "·" for character in text)
    return QFontMetricsF(font).elidedText(shown, elide, width)
