"""Tensor lifetimes as bars: a row for each block, and the nodes in running order from left to right."""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QScrollBar, QSizePolicy, QWidget

from inspector.passes.memory_blocks import Plan
from ui.canvas.painting import draw_batch
from ui.widgets import theme

_TALLEST_ROW, _TEXT_HEIGHT, _FEWEST_NODES, _REACH = 44, 13, 12, 4
_RIGHT = int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)


class MemoryChart(QWidget):
    chosen = Signal(str)
    """The node that writes the tensor that was clicked."""
    pointed = Signal(int)
    """The lifetime under the mouse, or -1."""

    def __init__(self) -> None:
        super().__init__()
        self._plan: Plan | None = None
        self._positions: dict[str, int] = {}
        self._position: int | None = None
        self._first = self._last = self._shares = np.zeros(0)
        self._rows = np.zeros(0, int)
        self._labels: list[str] = []
        self._gutter = 0
        self.scroll_bar = QScrollBar(Qt.Orientation.Horizontal)
        """Its value is the first node in sight, and its page step their number."""
        self.scroll_bar.valueChanged.connect(lambda: self.update())
        self.setFont(theme.font(10))
        self.setMouseTracking(True)
        self.setMinimumHeight(60)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_plan(self, plan: Plan) -> None:
        self._plan, self._positions = plan, {name: position for position, name in enumerate(plan.nodes)}
        table = np.array([(each.first, each.last, each.extent.size) for each in plan.lifetimes], float)
        self._first, self._last, self._rows = table[:, 0], table[:, 1], np.array(plan.assigned)
        self._shares = table[:, 2] / np.array([block.size or 1 for block in plan.blocks], float)[self._rows]
        self._labels = [f"{number}:  {plan.extent_text(block)}" for number, block in enumerate(plan.blocks)]
        self._gutter = self.fontMetrics().horizontalAdvance(max(self._labels, key=len)) + 16
        self._look_at(0, len(plan.nodes))

    @property
    def marked(self) -> list[int]:
        """The lifetimes that the selected node starts."""
        return np.flatnonzero(self._first == self._position).tolist()

    def mark(self, node: str | None) -> None:
        self._position, bar = self._positions.get(node or ""), self.scroll_bar
        if self._position is not None and not 0 <= self._position - bar.value() < bar.pageStep():
            bar.setValue(self._position - bar.pageStep() // 2)
        self.update()

    def bars(self) -> np.ndarray:
        """Left, top, width and height of each lifetime. None is thinner than a pixel."""
        step, pitch = self._step, self._pitch
        widths = np.maximum((self._last - self._first + 1) * step - (1.5 if step > 4 else 0), 1)
        heights = np.full(len(widths), max(pitch - min(pitch / 5, 4), 1))
        return np.stack([self._x(self._first), self._rows * pitch + 1, widths, heights], 1)

    @property
    def _step(self) -> float:
        return max(self.width() - self._gutter, 1) / self.scroll_bar.pageStep()

    @property
    def _pitch(self) -> float:
        return min((self.height() - _TEXT_HEIGHT - 2) / len(self._labels), _TALLEST_ROW)

    def _x(self, position: np.ndarray | int) -> np.ndarray:
        return np.asarray(self._gutter + (position - self.scroll_bar.value()) * self._step)

    def _look_at(self, start: int, count: int) -> None:
        self.scroll_bar.setPageStep(count)
        self.scroll_bar.setRange(0, len(self._positions) - count)
        self.scroll_bar.setValue(start)
        self.scroll_bar.setVisible(count < len(self._positions))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._plan is None:
            return
        bars, bottom = self.bars(), self._pitch * len(self._labels)
        in_sight = (bars[:, 0] < self.width()) & (bars[:, 0] + bars[:, 2] > self._gutter)
        used = bars.copy()
        used[:, 3] = np.maximum(bars[:, 3] * self._shares, 1)
        used[:, 1] += bars[:, 3] - used[:, 3]
        with QPainter(self) as painter:
            self._paint_axes(painter, bottom)
            painter.setClipRect(self._gutter - 1, 0, self.width(), self.height())
            painter.setPen(Qt.PenStyle.NoPen)
            for table, colour in (
                (bars[in_sight], theme.BOX_BORDER),
                (used[in_sight], theme.MUTED),
                (bars[self.marked], theme.SELECTED),
                (used[self.marked], theme.ACCENT),
            ):
                painter.setBrush(QColor(colour))
                draw_batch(painter.drawRects, QRectF, table)
            if self._position is not None:
                x = float(self._x(self._position)) + self._step / 2
                painter.setPen(QPen(QColor(theme.ACCENT), 1, Qt.PenStyle.DashLine))
                painter.drawLine(QPointF(x, 0), QPointF(x, bottom))
                painter.setPen(QPen(QColor(theme.ACCENT), 1.5))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                draw_batch(painter.drawRects, QRectF, bars[self.marked])

    def _paint_axes(self, painter: QPainter, bottom: float) -> None:
        pitch, start, count = self._pitch, self.scroll_bar.value(), self.scroll_bar.pageStep()
        for number in range(0, len(self._labels), 2) if pitch > 4 else ():
            painter.fillRect(QRectF(0, number * pitch, self.width(), pitch - 0.5), QColor(theme.CHROME))
        painter.setPen(QColor(theme.MUTED))
        for number in range(0, len(self._labels), math.ceil((_TEXT_HEIGHT - 2) / pitch)):
            place = QRectF(0, number * pitch, self._gutter - 8, max(pitch, _TEXT_HEIGHT))
            painter.drawText(place, _RIGHT, self._labels[number])
        painter.drawText(QRectF(0, bottom + 1, self._gutter - 8, _TEXT_HEIGHT), _RIGHT, "node")
        gap = next(size * 10**power for power in range(9) for size in (1, 2, 5) if size * 10**power * self._step > 60)
        for position in range(-(-start // gap) * gap, start + count, gap):
            if (x := float(self._x(position))) + self.fontMetrics().horizontalAdvance(f"{position:,}") < self.width():
                painter.drawText(QPointF(x, bottom + _TEXT_HEIGHT - 2), f"{position:,}")

    def _at(self, point: QPointF) -> int:
        """The nearest lifetime within reach, since a bar may be one pixel wide."""
        if self._plan is None or point.x() < self._gutter:
            return -1
        bars = self.bars()
        offsets = np.abs(bars[:, :2] + bars[:, 2:] / 2 - (point.x(), point.y())) - bars[:, 2:] / 2
        nearest = int((distances := offsets.max(axis=1)).argmin())
        return nearest if distances[nearest] <= _REACH else -1

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._plan is not None and (index := self._at(event.position())) >= 0:
            self.chosen.emit(self._plan.nodes[self._plan.lifetimes[index].first])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.pointed.emit(self._at(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(-1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """The node under the mouse stays there."""
        bar, turn = self.scroll_bar, event.angleDelta().y()
        offset = max(event.position().x() - self._gutter, 0) / self._step
        count = (math.floor if turn > 0 else math.ceil)(bar.pageStep() * 0.7 ** (turn / 120))
        count = min(max(count, _FEWEST_NODES), len(self._positions))
        self._look_at(round(bar.value() + offset * (1 - count / bar.pageStep())), count)
