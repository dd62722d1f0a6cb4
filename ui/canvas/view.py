"""The widget that shows a scene: pan, zoom, fit and selection."""

from collections.abc import Callable, Collection, Iterator

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from ui.canvas.minimap import Minimap
from ui.canvas.painting import Highlights, paint_scene, rectangle, top_middle
from ui.canvas.picture import Box
from ui.canvas.scene import HEAD_HEIGHT, LINE_HEIGHT, ROW_GAP, Area, Scene
from ui.widgets import theme, tooltip

_LARGEST_ZOOM, _READABLE_ZOOM = 3.0, 0.7
_BORDER = 24
_NEIGHBOUR = ROW_GAP + HEAD_HEIGHT + 2 * LINE_HEIGHT
_ROOM_FOR_MINIMAP = 400
_KEY_STEPS = {
    Qt.Key.Key_Left: (-80, 0),
    Qt.Key.Key_Right: (80, 0),
    Qt.Key.Key_Up: (0, -80),
    Qt.Key.Key_Down: (0, 80),
    Qt.Key.Key_PageUp: (0, -400),
    Qt.Key.Key_PageDown: (0, 400),
}


class Canvas(QWidget):
    clicked = Signal(object)
    """A box's id, or None for the background."""
    activated = Signal()
    """The selected box was double-clicked, or Enter was pressed."""
    menu_wanted = Signal(str, QPoint)
    moved = Signal()

    def __init__(self, has_minimap: bool = True) -> None:
        super().__init__()
        self._has_minimap = has_minimap
        self.scene: Scene | None = None
        self.highlights = Highlights()
        self.zoom = 1.0
        self.centre = QPointF()
        self._minimap = Minimap(self)
        self._minimap.pointed.connect(self._look_at)
        self._pressed_at: QPointF | None = None
        self._dragged_to: QPointF | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(220, 160)

    @property
    def sight(self) -> Area:
        corner, opposite = self.to_scene(QPointF(0, 0)), self.to_scene(QPointF(self.width(), self.height()))
        return corner.x(), corner.y(), opposite.x(), opposite.y()

    def to_scene(self, point: QPointF) -> QPointF:
        return self.centre + (point - QPointF(self.width(), self.height()) / 2) / self.zoom

    def to_widget(self, point: QPointF) -> QPointF:
        return (point - self.centre) * self.zoom + QPointF(self.width(), self.height()) / 2

    def show_scene(self, scene: Scene, successor: Callable[[str], str] = str) -> None:
        """The selected box, or else the one nearest the middle, stays where it is on screen. `successor` names the
        box of the new scene that takes the place of an old one."""
        old, self.scene = self.scene, scene
        anchor = next((box for box in self._anchors(old) if successor(box) in scene.index), None) if old else None
        self._minimap.show_scene(scene, self.highlights)
        if old is None or anchor is None:
            self.show_start()
        else:
            before, after = old.areas[old.index[anchor]], scene.areas[scene.index[successor(anchor)]]
            self._look_at(self.centre + top_middle(after) - top_middle(before))

    def _anchors(self, scene: Scene) -> Iterator[str]:
        selected = self.highlights.selected or ""
        if (area := scene.area_of([selected])) and rectangle(self.sight).intersects(rectangle(area)):
            yield selected
        yield from scene.by_distance(self.centre.x(), self.centre.y())

    def show_highlights(self, highlights: Highlights) -> None:
        if self.scene and (highlights.flags, highlights.hits) != (self.highlights.flags, self.highlights.hits):
            self._minimap.show_scene(self.scene, highlights)
        if vars(highlights) != vars(self.highlights):
            self.highlights = highlights
            self.update()

    def show_start(self) -> None:
        if self.scene:
            self.zoom = 1.0
            first = rectangle(self.scene.areas[self.scene.areas[:, 1].argmin()])
            self._look_at(QPointF(first.center().x(), first.top() + self.height() / 2 - _BORDER))

    def nearest_box(self, names: Collection[str]) -> str | None:
        boxes = self.scene.by_distance(self.centre.x(), self.centre.y()) if self.scene else ()
        return next((box for box in boxes if box in names), None)

    def reveal(self, names: list[str]) -> None:
        """Move only if the boxes are not already readable on screen, with their neighbours.

        If they cannot all fit, go to the first.
        """
        area = self.scene.area_of(names) if self.scene else None
        if self.scene is None or area is None:
            return
        is_readable = self.zoom >= _READABLE_ZOOM
        self.zoom = self.zoom if is_readable else 1.0
        wanted, sight = rectangle(area), rectangle(self.sight).adjusted(8, 8, -8, -8)
        in_context = wanted.adjusted(0, -_NEIGHBOUR, 0, _NEIGHBOUR) & rectangle(self.scene.bounds)
        if in_context.width() <= sight.width() and in_context.height() <= sight.height():
            wanted = in_context
        elif wanted.width() > sight.width() or wanted.height() > sight.height():
            wanted = rectangle(self.scene.area_of(names[:1]) or area)
        self._look_at(self.centre if is_readable and sight.contains(wanted) else wanted.center())

    def fit(self) -> None:
        if self.scene:
            self.zoom = min(self._zoom_to_fit(), 1.0)
            self._look_at(rectangle(self.scene.bounds).center())

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        fixed = self.centre if around is None else self.to_scene(around)
        zoom = min(max(self.zoom * factor, min(self._zoom_to_fit(), 0.25)), _LARGEST_ZOOM)
        centre, self.zoom = fixed + (self.centre - fixed) * self.zoom / zoom, zoom
        self._look_at(centre)

    def _zoom_to_fit(self) -> float:
        if self.scene is None:
            return 1.0
        bounds = rectangle(self.scene.bounds)
        return min((self.width() - 2 * _BORDER) / bounds.width(), (self.height() - 2 * _BORDER) / bounds.height())

    def _look_at(self, centre: QPointF) -> None:
        self.place(centre, self.zoom)
        self.moved.emit()

    def place(self, centre: QPointF, zoom: float) -> None:
        """Move without emitting `moved`."""
        self.zoom = zoom
        if self.scene:  # some of the graph always stays within reach
            left, top, right, bottom = self.scene.bounds
            across, down = (size / self.zoom / 2 for size in (self.width(), self.height()))
            x, y = min(max(centre.x(), left - across), right + across), min(max(centre.y(), top - down), bottom + down)
            self.centre = QPointF(x, y)
        self._minimap.show_sight(self.sight)
        self.update()

    def _box_under(self, point: QPointF | QPoint) -> Box | None:
        place = self.to_scene(QPointF(point))
        return self.scene.box_at(place.x(), place.y()) if self.scene else None

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if self.scene:
                painter.translate(self.to_widget(QPointF()))
                painter.scale(self.zoom, self.zoom)
                paint_scene(painter, self.scene, self.sight, self.zoom, self.highlights)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._minimap.setVisible(self._has_minimap and self.width() >= _ROOM_FOR_MINIMAP)
        self._minimap.move(self.width() - self._minimap.width() - 10, self.height() - self._minimap.height() - 10)
        grown = event.size().height() - event.oldSize().height() if event.oldSize().isValid() else 0
        area = self.scene.area_of([self.highlights.selected or ""]) if self.scene else None
        before = QRectF(QPointF(), QSizeF(event.oldSize()) / self.zoom)
        before.moveCenter(self.centre)
        self.place(self.centre + QPointF(0, grown / 2 / self.zoom), self.zoom)  # the top edge stays put
        if area and before.intersects(rectangle(area)) and not rectangle(self.sight).intersects(rectangle(area)):
            self._look_at(rectangle(area).center())

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = QPointF(event.angleDelta())
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(1.0015 ** turn.y(), event.position())
        else:
            is_sideways = event.modifiers() & Qt.KeyboardModifier.ShiftModifier and not turn.x()
            self._look_at(self.centre - (QPointF(turn.y(), 0) if is_sideways else turn) / self.zoom)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit()
        elif step := _KEY_STEPS.get(Qt.Key(event.key())):
            self._look_at(self.centre + QPointF(*step) / self.zoom)
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at, self._dragged_to = event.position(), None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (box := self._box_under(event.position())):
            self.clicked.emit(box.id)
            self.activated.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is None:
            return
        moved = event.position() - (self._pressed_at if self._dragged_to is None else self._dragged_to)
        if self._dragged_to is not None or moved.manhattanLength() >= QApplication.startDragDistance():
            self._dragged_to = event.position()
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self._look_at(self.centre - moved / self.zoom)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is not None and self._dragged_to is None and event.button() == Qt.MouseButton.LeftButton:
            box = self._box_under(event.position())
            self.clicked.emit(box.id if box else None)
        self._pressed_at = self._dragged_to = None
        self.unsetCursor()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._pressed_at = None
        if box := self._box_under(event.pos()):
            self.clicked.emit(box.id)
            self.menu_wanted.emit(box.id, event.globalPos())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            box = self._box_under(event.pos())
            QToolTip.showText(event.globalPos(), tooltip(_tip(box)) if box else "", self)
            return True
        return super().event(event)


def _tip(box: Box) -> str:
    if box.is_badge:
        return f"Quantised to {box.title} and back" + (f"\nRange: {box.name}" if box.name else "")
    name = box.name if box.is_group or box.is_terminal else box.id
    return "\n".join([box.title, name, *(each.path for each in box.modules[-1:]), *(text for text, _ in box.lines)])
