"""One batch-norm fold, laid out so that it can be checked by eye."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QStackedWidget

from inspector.compare.reports.numbers import error_text
from inspector.graph.constants import Constants
from inspector.graph.nodes import input_of
from inspector.passes.fold_review import Fold, FoldWarning
from ui.canvas.views import View
from ui.jobs.lane import Lane
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import Label, StillPlot, column, empty_state, holding, row, theme
from ui.widgets.tables import Column, Table

_BINS = 60


@dataclass(frozen=True)
class _Review:
    """The figures of one fold, worked out on a lane."""

    fold: Fold
    warnings: list[FoldWarning]
    bins: np.ndarray
    before: np.ndarray
    after: np.ndarray


class FoldPanel(QStackedWidget):
    def __init__(self, workspace: Workspace, checks: Checks) -> None:
        super().__init__()
        self._workspace, self._checks, self.lane = workspace, checks, Lane(self)
        self._fold: Fold | None = None
        self._flagged: set[int] = set()
        self.title, self.formula = Label(bold=True, wrap=True), Label(wrap=True)
        self.verdict, self.warnings = Label(wrap=True), Label(colour=theme.WARNING, wrap=True)
        self.scale_plot, self.weights_plot = StillPlot(), StillPlot()
        self._bars = [pg.BarGraphItem(x=[0], height=[0], width=0.75) for _ in ("all", "flagged")]
        self._curves = [pg.PlotCurveItem() for _ in ("before", "after")]
        for bars, curve in zip(self._bars, self._curves, strict=True):
            self.scale_plot.addItem(bars)
            self.weights_plot.addItem(curve)
        self.weights_plot.hideAxis("left")
        self.scale_plot.getAxis("left").setWidth(26)
        self.table = Table(
            self._columns(), sortable=True, tint=lambda c: theme.WARNING_TINT if c in self._flagged else None
        )
        self.table.setMinimumHeight(125)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)  # its columns share the width
        self.table.setStyleSheet("QTableView::item { padding: 0; }")
        for plot in (self.scale_plot, self.weights_plot):
            plot.setFixedHeight(80)
        legend = row(Label("Weights", theme.MUTED), None, Label("╌ before", theme.EDGE), Label("─ after", theme.ACCENT))
        self._scale_title = Label(colour=theme.MUTED)
        parts = (self.title, self.formula, self.verdict, self.warnings, self._scale_title, self.scale_plot, legend)
        layout = column(*parts, self.weights_plot, self.table, margins=(10, 6, 6, 4), spacing=4)
        layout.setStretchFactor(self.table, 1)
        page = QScrollArea(widgetResizable=True)
        page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        page.setWidget(holding(layout))
        self.addWidget(empty_state("Select a site of Fold batch norm to check its numbers here."))
        self.addWidget(page)
        self.scale_plot.scene().sigMouseClicked.connect(self._pick_channel)
        workspace.selection_changed.connect(self._refresh)
        checks.changed.connect(self._show_verdict)
        theme.changed.connect(self._restyle)

    def _restyle(self) -> None:
        self._fold = None
        self._refresh()

    def _columns(self) -> list[Column]:
        def number(name: str, channel: int) -> float | None:
            holder: Any = self._fold if name in ("scale", "bias") or self._fold is None else self._fold.statistics
            values = getattr(holder, name, None)
            return None if values is None or values.ndim != 1 or channel >= len(values) else float(values[channel])

        def text(value: float | None) -> str:
            if value is None:
                return "–"
            if value and not 0.005 <= abs(value) < 1e4:
                return error_text(value, 0)
            return f"{value:.{max(4 - len(str(int(abs(value)))), 0)}f}"  # four digits fit the column

        def of(title: str, name: str) -> Column:
            return Column(
                title,
                lambda channel: text(number(name, channel)),
                right=True,
                sort_key=lambda channel: number(name, channel) or 0,
                hint=lambda channel: f"{name} {number(name, channel)}",
            )

        titles = {"γ": "gamma", "β": "beta", "μ": "mean", "σ²": "variance", "s": "scale", "b′": "bias"}
        return [
            Column("ch", lambda c: f"⚠{c}" if c in self._flagged else str(c), 4, right=True, sort_key=int),
            *(of(*each) for each in titles.items()),
        ]

    def _refresh(self) -> None:
        view, site = self._workspace.view, self._workspace.site
        if view is None or site is None or not isinstance(site.detail, Fold):
            self.lane.cancel()
            self._fold = None
            self.setCurrentIndex(0)
        elif site.detail is not self._fold:
            fold = site.detail
            self.lane.replace(lambda progress: _review(view, fold), self._show)

    def _show(self, review: _Review) -> None:
        self._fold = fold = review.fold
        self._flagged = {channel for warning in review.warnings for channel in warning.channels}
        self.title.show_text(f"{', '.join(fold.folded)}  →  {fold.layer}")
        if fold.statistics is None:
            self.formula.setText("y = s·x + t       W′ = s·W       b′ = s·b + t")
        else:
            more = "\nThe ops around the batch norm are included in s and b′." if len(fold.folded) > 1 else ""
            self.formula.setText(f"s = γ / √(σ² + ε)     W′ = s·W     b′ = s·(b − μ) + β{more}")
        epsilon = f", with ε = {fold.statistics.epsilon:.3g}" if fold.statistics else ""
        self._scale_title.setText(f"Scale s by channel{epsilon}")
        self.warnings.setText("\n".join(f"⚠ {warning.text}" for warning in review.warnings))
        self.warnings.setVisible(bool(review.warnings))
        channels = np.arange(len(fold.scale))
        flagged = np.array(sorted(self._flagged), int)
        for bars, shown, colour in zip(self._bars, (channels, flagged), (theme.ACCENT, theme.WARNING), strict=True):
            bars.setVisible(bool(len(shown)))
            if len(shown):
                pen = pg.mkPen(colour) if len(channels) > 100 else pg.mkPen(None)  # thin bars must not vanish
                bars.setOpts(x=shown, height=fold.scale[shown], brush=colour, pen=pen)
        for curve, counts, colour, style in (
            (self._curves[0], review.before, theme.EDGE, Qt.PenStyle.DashLine),
            (self._curves[1], review.after, theme.ACCENT, Qt.PenStyle.SolidLine),
        ):
            curve.setData(review.bins, counts, pen=pg.mkPen(colour, width=1.6, style=style), antialias=True)
        self.table.show_rows(channels.tolist())
        if self._flagged:
            self.table.scrollTo(self.table.model().index(self.table.rows.index(min(self._flagged)), 0))
        self.setCurrentIndex(1)
        self._show_verdict()

    def _show_verdict(self) -> None:
        site = self._workspace.site
        layer = self._checks.site_layers.get(site.id) if site else None
        if layer is None:
            waiting = (
                "Measuring the local error…"
                if self._checks.lane.is_busy
                else "Not measured. Tick it and compare layers."
            )
            self.verdict.show_text(waiting, theme.MUTED)
        elif layer.status == "unchecked":
            self.verdict.show_text(f"? Not checked. {layer.note}", theme.WARNING)
        elif layer.status == "fault":
            self.verdict.show_text(
                f"✕ The output differs: {layer.note or f'local error {error_text(layer.local_error)}'}", theme.BAD
            )
        else:
            self.verdict.show_text(
                f"✓ Same output on this input: local error {error_text(layer.local_error, 0)}", theme.GOOD
            )

    def _pick_channel(self, click: Any) -> None:
        self.table.select(round(self.scale_plot.getViewBox().mapSceneToView(click.scenePos()).x()))


def _review(view: View, fold: Fold) -> _Review:
    """The new weights are read from the step itself, so that the plot shows what would be exported."""
    constants = Constants(view.step.model.opset_imports.get("", 1))
    nodes = [step.nodes[fold.layer] for step in view.step.history[-2:]]
    before, after = (np.ravel(constants.get(input_of(node, 1))).astype(np.float32) for node in nodes)  # type: ignore[arg-type]
    # A few huge weights would squeeze all the others into one bin.
    sample = np.concatenate([each[:: max(each.size // 20_000, 1)] for each in (before, after)])
    limit = float(np.quantile(np.abs(sample[np.isfinite(sample)]), 0.97)) * 1.5 or 1.0
    count = int(np.clip(np.sqrt(before.size), 9, _BINS))
    (old, edges), (new, _) = (np.histogram(each, count, (-limit, limit)) for each in (before, after))
    return _Review(fold, fold.warnings(after), (edges[1:] + edges[:-1]) / 2, old, new)
