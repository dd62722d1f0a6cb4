"""The outputs' figures, the layers by what they cost, and the selected one's range."""

import math
from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from inspector.compare.precision.costs import LayerCost, worst_snr
from inspector.compare.precision.spread import Spread, spread_of
from inspector.compare.reports.numbers import snr_text
from inspector.compare.reports.report import Layer, Report
from inspector.compare.verdict import Reason
from inspector.conversion.steps import Step
from inspector.conversion.work import Work
from inspector.errors import InspectorError
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.panels.precision.range_plot import RangePlot
from ui.state.checks import Checks
from ui.state.layer_selection import LayerSelection
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, column, flat_button, holding, row, theme
from ui.widgets.tables import Column, Table

_ROOM_NEEDED = {"levels": 1350, "clipped": 1350, "held as": 1000}
_EFFECT = "What the worst output would keep if only this layer were rounded"
_UNRANKED = "The outputs lose next to nothing, so the layers are in the order of their own SNR."


def _snr_column(title: str, field: str, hint: str) -> Column:
    def key(cost: LayerCost) -> float:
        return math.inf if getattr(cost, field) is None else getattr(cost, field)

    return Column(title, lambda cost: snr_text(getattr(cost, field)), 11, True, key, hint=lambda cost: hint)


class PrecisionPanel(QWidget):
    """Adds itself to `tabs`, and shows there while the step on screen is in reduced precision."""

    ticks_changed = Signal()

    def __init__(
        self,
        workspace: Workspace,
        checks: Checks,
        selection: LayerSelection,
        actions: Mapping[str, QAction],
        tabs: QTabWidget,
    ) -> None:
        super().__init__()
        self._workspace, self._checks, self._selection, self._tabs, self.lane = (
            workspace,
            checks,
            selection,
            tabs,
            Lane(self),
        )
        self._report: Report | None = None
        self._earlier: tuple[object, float] | None = None
        self._plotted: Layer | None = None
        self.ticked: set[str] = set()
        """The layers to keep in float, by their converted tensors."""
        self.table = Table(self._columns(), sortable=True, tint=lambda cost: theme.BAD_TINT if cost.cause else None)
        self.outputs, self.plot = ElidedLabel(), RangePlot()
        buttons = (flat_button(actions[name]) for name in ("keep_in_float", "reach_snr"))
        parts = QSplitter(childrenCollapsible=False)
        parts.addWidget(
            holding(column(row(self.outputs, None, *buttons, margins=(12, 0, 4, 0)), self.table, spacing=0))
        )
        parts.addWidget(self.plot)
        parts.setSizes([6600, 3400])
        self.setLayout(row(parts))
        tabs.setTabVisible(tabs.addTab(self, "Precision"), False)
        self.table.chosen.connect(self._choose)
        self.table.toggled.connect(self._toggle)
        checks.changed.connect(self._refresh)
        selection.changed.connect(self._follow_selection)

    def _columns(self) -> list[Column]:
        def share(cost: LayerCost) -> str:
            return "" if cost.clipped is None else f"{100 * cost.clipped:.2g}%" if cost.clipped >= 1e-5 else "0"

        return [
            Column(
                "layer",
                lambda cost: cost.source,
                checked=lambda cost: cost.converted in self.ticked,
                hint=lambda cost: f"{cost.source}\nTick it to keep it in float",
            ),
            Column("held as", lambda cost: cost.held_as, 17),
            _snr_column("output SNR", "output_snr", _EFFECT),
            _snr_column("local SNR", "own_snr", "Of this layer's own result, on the reference's inputs"),
            Column("clipped", share, 8, True, lambda cost: cost.clipped or 0),
            Column("levels", lambda cost: str(cost.levels or ""), 7, True, lambda cost: cost.levels or math.inf),
            Column("cause", lambda cost: cost.cause or "", 13, colour=lambda cost: theme.BAD),
        ]

    def resizeEvent(self, event: QResizeEvent) -> None:
        for position, each in enumerate(self.table.columns):
            self.table.setColumnHidden(position, self.width() < _ROOM_NEEDED.get(each.title, 0))

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_selection()

    def _toggle(self, cost: LayerCost) -> None:
        self.ticked ^= {cost.converted}
        self.table.viewport().update()
        self.ticks_changed.emit()

    def _choose(self, cost: LayerCost) -> None:
        layers = self._selection.report.layers if self._selection.report else ()
        if layer := next((each for each in layers if each.converted == cost.converted), None):
            self._selection.choose(layer)

    def _refresh(self) -> None:
        report, work = self._checks.report, self._workspace.work
        if report is self._report:
            return
        self._report, costs = report, report.layer_costs if report else ()
        self.ticked = {cost.converted for cost in costs if cost.cause == "overflow"}
        self.table.show_rows(costs)
        self.ticks_changed.emit()
        is_new_work = self._earlier is None or self._earlier[0] != (work, work and work.settings)
        if report is None:  # the tab stays while the next step is being checked
            self.outputs.show_text("This step is not compared yet.", theme.MUTED)
            self._show_tab(not is_new_work)
            return
        self._show_tab(bool(report.output_costs) or not is_new_work)
        self._describe_outputs(report, None if is_new_work or not self._earlier else self._earlier[1])
        if report.output_costs:
            self._earlier = (work, work and work.settings), worst_snr(report.output_costs)
        if is_new_work and any(cost.cause for cost in costs):
            self._tabs.setCurrentWidget(self)
        self._follow_selection()

    def _show_tab(self, is_shown: bool) -> None:
        if not is_shown and self._tabs.currentWidget() is self:
            self._tabs.setCurrentIndex(0)
        self._tabs.setTabVisible(self._tabs.indexOf(self), is_shown)

    def _describe_outputs(self, report: Report, before: float | None) -> None:
        if doubt := next((each for each in report.doubts if each.reason is Reason.RANGES), None):
            self.outputs.show_text(f"{doubt.text} (Compare > Inputs).", theme.WARNING)
            return
        costs = sorted(report.output_costs, key=lambda each: worst_snr([each]))
        has_changed = before is not None and before != worst_snr(costs)
        lines = [
            f"{each.output}: {each.describe(before if has_changed and each is costs[0] else None)}." for each in costs
        ]
        lines += [_UNRANKED] * (bool(report.layer_costs) and report.layer_costs[0].output_snr is None)
        self.outputs.show_text("  ".join(lines) or "No layer is in reduced precision.")

    def _follow_selection(self) -> None:
        layer, work, view = self._selection.layer, self._workspace.work, self._workspace.view
        self.table.select(next((cost for cost in self.table.rows if layer and cost.converted == layer.converted), None))
        if layer is None or work is None or view is None:
            self._plotted = None
            self.plot.say("Select a layer to see its values in their range.")
        elif layer is not self._plotted and self.isVisible() and not self.lane.is_busy:
            # Cancelling would kill a warm worker, so a newer wish waits for the running one.
            self.plot.say("Fetching the tensor…")
            self.lane.submit(partial(_load, work, view.step, layer), partial(self._show, layer))

    def _show(self, layer: Layer, spread: Spread | str) -> None:
        self._plotted = layer
        if isinstance(spread, str):
            self.plot.say(spread)
        else:
            self.plot.show_spread(spread, f"{layer.source}, on {layer.sample}")
        self._follow_selection()


def _load(work: Work, step: Step, layer: Layer, progress: Progress) -> Spread | str:
    try:
        return spread_of(work.trial(step, layer.sample, progress), layer)
    except InspectorError as error:
        return str(error)
