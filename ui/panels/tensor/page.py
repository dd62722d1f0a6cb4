"""A study on screen: heat maps with their sliders, histograms, error by channel and the worst elements."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QSlider, QWidget

from inspector.compare.reports.numbers import error_text
from ui.panels.tensor.heat_map import HeatMap
from ui.panels.tensor.study import Index, Study
from ui.widgets import ElidedLabel, Label, StillPlot, column, holding, row, theme
from ui.widgets.tables import Column, Table

_SIDES = ("reference", "converted", "difference")
_PACKED = "A preview, not written to the file: the runtime packs images itself at load. An index is row, column, lane."


class _Slider(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.bar, self._title, self._position = QSlider(Qt.Orientation.Horizontal), Label(colour=theme.MUTED), Label()
        self._title.setMinimumWidth(self.fontMetrics().horizontalAdvance("Channel "))
        self._position.setMinimumWidth(self.fontMetrics().horizontalAdvance("0000"))
        self.bar.valueChanged.connect(self._position.setNum)
        self.setLayout(row(self._title, self.bar, self._position))

    def reset(self, title: str, count: int) -> None:
        self._title.setText(title)
        self.bar.setRange(0, count - 1)
        self._position.setNum(self.bar.value())
        self.setVisible(count > 1)


class StudyPage(QWidget):
    """The heat maps, plots and table of one study."""

    def __init__(self) -> None:
        super().__init__()
        self.study: Study | None = None
        self.titles: dict[str, str] = {}
        self._cell, self._part = (0, 0), "channel"
        self.maps = {side: HeatMap() for side in _SIDES}
        self.readout, self.remark = ElidedLabel(), Label(colour=theme.WARNING, wrap=True)
        self.note = Label(_PACKED, theme.MUTED, wrap=True)
        self.batch, self.channel = _Slider(), _Slider()
        self.histogram, self.channel_plot = StillPlot(), StillPlot()
        self.histogram.hideAxis("left")
        self.channel_plot.getAxis("left").setWidth(44)
        self._marker = pg.InfiniteLine()
        for plot in (self.histogram, self.channel_plot):
            plot.setFixedHeight(72)
        self._keys = {"reference": Label(colour=theme.EDGE), "converted": Label(colour=theme.ACCENT)}
        self._channel_title = Label(colour=theme.MUTED)
        numbers = [Column(side, lambda index, side=side: self._text(side, index), 9, right=True) for side in _SIDES]  # type: ignore[misc]
        self.table = Table([Column("worst at", lambda index: ",".join(map(str, index))), *numbers])
        self.table.setStyleSheet("QTableView::item { padding: 0 2px; } QHeaderView::section { padding: 3px 2px; }")
        self.table.setMinimumHeight(100)
        maps = row(*self.maps.values(), spacing=6)
        for each in self.maps.values():  # so that they are equally wide
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = column(
            self.note,
            self.remark,
            holding(maps),
            self.readout,
            self.batch,
            self.channel,
            row(Label("Histogram", theme.MUTED), None, *self._keys.values()),
            self.histogram,
            self._channel_title,
            self.channel_plot,
            self.table,
            margins=(12, 0, 8, 4),
            spacing=4,
        )
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        for heat_map in self.maps.values():
            heat_map.pointed.connect(self._read)
        for slider in (self.batch, self.channel):
            slider.bar.valueChanged.connect(self._show_planes)
        self.table.chosen.connect(self._go_to)
        self.channel_plot.scene().sigMouseClicked.connect(self._pick_channel)
        theme.changed.connect(self._restyle)

    def _restyle(self) -> None:
        if self.study is not None:
            self._show_plots(self.study)
            self._show_planes()

    def show_study(self, study: Study, is_weight: bool, is_packed: bool = False) -> None:
        has_twin = "difference" in study.arrays
        titles = _SIDES if has_twin or not is_weight else (_SIDES[0], "values", _SIDES[2])
        self.study, self.titles = None, dict(zip(_SIDES, titles, strict=True))  # the sliders must not draw yet
        self.table.show_rows(())
        self.batch.reset("Lane" if is_packed else "Output" if is_weight else "Batch", study.planes.sizes[0])
        self.channel.reset("Input" if is_weight else "Channel", study.planes.sizes[1])
        self.study = study
        self.remark.setText(study.remark)
        self.remark.setVisible(bool(study.remark))
        self.note.setVisible(is_packed)
        self.table.set_titles(["worst at" if has_twin else "largest at", *titles])
        for position, side in enumerate(_SIDES, 1):
            self.maps[side].setVisible(side in study.arrays)
            self.table.setColumnHidden(position, side not in study.arrays)
        self._part = "row" if is_packed else "channel"
        self._show_plots(study)
        self.table.empty = "No element differs." if has_twin else "Every element is 0."
        self.table.show_rows(study.worst)
        self._go_to(study.worst[0] if study.worst else (0,) * len(study.planes.shape))

    def _show_plots(self, study: Study) -> None:
        has_twin = "difference" in study.arrays
        self.histogram.clear()
        for side, colour, width in (("reference", theme.EDGE, 3), ("converted", theme.ACCENT, 1.3)):
            self._keys[side].setText(f"{'▬' if side == 'reference' else '─'} {self.titles[side]}" if has_twin else "")
            if side in study.counts:
                # Half of a Relu's output is zero, which on a linear scale would flatten the rest.
                heights = np.log1p(study.counts[side])
                self.histogram.plot(study.bins, heights, stepMode="center", pen=pg.mkPen(colour, width=width))
        self._show_channels(study, has_twin)

    def _show_channels(self, study: Study, has_twin: bool) -> None:
        self._channel_title.setText(f"Largest {'difference' if has_twin else 'magnitude'} by {self._part}")
        top = study.limits["difference" if has_twin else "converted"] or 1
        heights = np.minimum(study.by_channel, top)
        self.channel_plot.clear()
        edges = np.arange(len(heights) + 1) - 0.5
        self.channel_plot.plot(edges, heights, stepMode="center", fillLevel=0, brush=theme.SELECTED, pen=theme.ACCENT)
        self._marker.setPen(theme.WARNING)
        self.channel_plot.addItem(self._marker, ignoreBounds=True)
        self.channel_plot.setYRange(0, top, padding=0.12)
        self.channel_plot.getAxis("left").setTicks(
            [[(0, "0"), *([(top, f"{top:.3g}" if 0.01 <= top < 1000 else error_text(top))] if heights.any() else [])]]
        )
        self.channel_plot.getAxis("bottom").setTicks(
            [[(n, str(n)) for n in range(0, len(heights), len(heights) // 8 or 1)]]
        )
        self._marker.setVisible(study.planes.sizes[1] > 1)

    def _text(self, side: str, index: Index) -> str:
        array = self.study.arrays.get(side) if self.study else None
        return "" if array is None else f"{array[index].item():.4g}"

    def _go_to(self, index: Index) -> None:
        if self.study is not None:
            batch, channel, row, column = self.study.planes.place_of(index)
            self._cell = (row, column)
            self.batch.bar.setValue(batch)
            self.channel.bar.setValue(channel)
            self._show_planes()

    def _show_planes(self) -> None:
        if (study := self.study) is None:
            return
        batch, channel = self.batch.bar.value(), self.channel.bar.value()
        shared = max(limit for side, limit in study.limits.items() if side != "difference")
        for side, array in study.arrays.items():
            limit = study.limits[side] if side == "difference" else shared
            self.maps[side].show_plane(self.titles[side], study.planes.plane(array, batch, channel), limit)
        self._marker.setPos(channel)
        self._read(*self._cell)

    def _read(self, row: int, column: int) -> None:
        if self.study is None:
            return
        self._cell = (row, column)
        index = self.study.planes.index_of((self.batch.bar.value(), self.channel.bar.value(), row, column))
        values = [f"{array[index].item():.6g}" for side, array in self.study.arrays.items() if side != "difference"]
        gap = f"   Δ {self._text('difference', index)}" if len(values) > 1 else ""
        self.readout.show_text(f"{list(index)}   {' → '.join(values)}{gap}")
        for heat_map in self.maps.values():
            heat_map.mark(row, column)

    def _pick_channel(self, click: Any) -> None:
        self.channel.bar.setValue(round(self.channel_plot.getViewBox().mapSceneToView(click.scenePos()).x()))
