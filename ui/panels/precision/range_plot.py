"""A histogram of a tensor's reference, with the range of its format drawn over it."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from inspector.compare.precision.spread import Spread
from ui.widgets import ElidedLabel, StillPlot, column, holding, row, theme

_FARTHEST_END = 40  # in widths of the histogram. A float type's range would leave nothing of it to see


class RangePlot(QWidget):
    """Beside the histogram, the levels that each channel uses, if they are uneven."""

    def __init__(self) -> None:
        super().__init__()
        self.spread: Spread | None = None
        self.title, self.figures, self._channels_title = ElidedLabel(bold=True), ElidedLabel(), ElidedLabel()
        self.histogram, self.channels = StillPlot(), StillPlot()
        self.histogram.hideAxis("left")
        self.channels.getAxis("left").setWidth(30)
        self._by_channel = holding(column(self._channels_title, self.channels, spacing=0))
        plots = row(self.histogram, self._by_channel)
        plots.setStretch(0, 3)
        plots.setStretch(1, 2)
        self.setLayout(column(self.title, self.figures, plots, None, margins=(10, 0, 12, 2), spacing=1))
        self.layout().setStretch(2, 1000)  # type: ignore[union-attr]
        self.say("")
        theme.changed.connect(self._draw)

    def say(self, text: str) -> None:
        self.spread = None
        self.title.show_text("")
        self.figures.show_text(text, theme.MUTED)
        self._draw()

    def show_spread(self, spread: Spread, title: str) -> None:
        self.spread, parts = spread, ["Held in float32" if spread.range is None else _range_text(spread.range)]
        parts += [f"{100 * spread.clipped:.2g}% clipped"] * (spread.range is not None)
        parts += ["{} of {} levels used".format(*spread.levels)] if spread.levels else []
        self.title.show_text(title)
        self.figures.show_text("; ".join(parts), theme.MUTED)
        self._draw()

    def _draw(self) -> None:
        spread = self.spread
        self.histogram.setVisible(spread is not None)
        self._by_channel.setVisible(spread is not None and spread.by_channel is not None)
        if spread is None:
            return
        # Half of a Relu's output is zero, which on a linear scale would flatten the rest.
        edges, heights = spread.edges, np.log1p(spread.counts)
        low, high = spread.range or (-np.inf, np.inf)
        is_clipped = (edges[1:] < low) | (edges[:-1] > high)
        self.histogram.clear()
        for shown, colour in ((~is_clipped, theme.ACCENT), (is_clipped, theme.BAD)):
            self.histogram.plot(edges, heights * shown, stepMode="center", fillLevel=0, brush=colour, pen=None)
        ends = [end for end in (low, high) if abs(end - edges.mean()) < _FARTHEST_END * np.ptp(edges)]
        if ends:
            tint = QColor(theme.GOOD)
            tint.setAlpha(36)
            reach = _FARTHEST_END * np.ptp(edges)
            span = max(low, edges[0] - reach), min(high, edges[-1] + reach)
            self.histogram.addItem(
                pg.LinearRegionItem(span, movable=False, brush=tint, pen=pg.mkPen(theme.GOOD, width=2))
            )
        self.histogram.setXRange(min([edges[0], *ends]), max([edges[-1], *ends]), padding=0.05)
        self.histogram.setYRange(0, heights.max(), padding=0.03)
        if spread.by_channel is not None and spread.levels is not None:
            (axis, levels), most = spread.by_channel, spread.levels[1]
            self._channels_title.show_text(f"Levels by channel (axis {axis})", theme.MUTED)
            self.channels.clear()
            places = np.arange(len(levels) + 1) - 0.5
            self.channels.plot(places, levels, stepMode="center", fillLevel=0, brush=theme.SELECTED, pen=theme.ACCENT)
            self.channels.setYRange(0, most, padding=0.1)
            self.channels.getAxis("left").setTicks([[(0, "0"), (most, str(most))]])
            self.channels.getAxis("bottom").setTicks(
                [[(n, str(n)) for n in range(0, len(levels), len(levels) // 4 or 1)]]
            )


def _range_text(ends: tuple[float, float]) -> str:
    return "Range {:.3g} to {:.3g}".format(*ends)
