"""The source against the step on screen, as a table and a plot that share the canvas's selection."""

import math
from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QComboBox, QPushButton, QSplitter, QStackedWidget, QWidget

from inspector.compare.reports.numbers import error_text
from inspector.compare.reports.report import Layer, Report
from inspector.conversion.work import Ability
from inspector.graph.nodes import shape_text
from ui.panels.error_plot import ErrorPlot
from ui.state.checks import Checks
from ui.state.layer_selection import LayerSelection
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, Label, column, empty_state, flat_button, holding, row, theme
from ui.widgets.tables import Column, Table

_WORST_LAST = {"ok": 0, "inherited": 1, "unchecked": 2, "fault": 3}
_ROOM_NEEDED = {"accum. cosine": 1750, "accum. max abs": 1620, "shape": 1400, "local SNR": 1250, "tolerance": 1100}
_ROOM_FOR_CAUSES = 170
_UNSURE = "\nThis pair is a guess. Right-click to pin it or break it."


def _number_column(title: str, field: str, width: int, text: Callable[[float | None], str] = error_text) -> Column:
    return Column(
        title, lambda layer: text(getattr(layer, field)), width, sort_key=lambda layer: getattr(layer, field) or 0
    )


def _snr_text(layer: Layer) -> str:
    if layer.snr is None or layer.snr == math.inf:
        return "∞" if layer.snr or (layer.local_error == 0 and layer.status != "unchecked") else ""
    return f"{layer.snr:.1f} dB"


def _status(layer: Layer) -> str:
    return f"{theme.STATUS[layer.status][0]} {layer.status}{' *' if layer.note else ''}"


_COLUMNS = [
    Column("source tensor", lambda layer: layer.source),
    Column(
        "converted tensor",
        lambda layer: (layer.converted or "(missing)") + (" (unsure)" if layer.is_unsure else ""),
        sort_key=lambda layer: (not layer.is_unsure, layer.converted),
        colour=lambda layer: theme.WARNING if layer.is_unsure else None,
        hint=lambda layer: layer.converted + (_UNSURE if layer.is_unsure else ""),
    ),
    Column("shape", lambda layer: "" if layer.shape is None else shape_text(layer.shape), 14),
    _number_column("accum. max abs", "max_abs", 13),
    _number_column("accum. cosine", "cosine", 12, lambda number: "" if number is None else f"{number:.6f}"),
    _number_column("accum. error", "error", 11),
    _number_column("local error", "local_error", 10),
    _number_column("tolerance", "tolerance", 9),
    Column("local SNR", _snr_text, 9, sort_key=lambda layer: math.inf if layer.snr is None else layer.snr),
    Column("sample", lambda layer: (layer.sample or "").partition(" (")[0], 10, hint=lambda layer: layer.sample or ""),
    Column(
        "status",
        _status,
        12,
        sort_key=lambda layer: _WORST_LAST[layer.status],
        colour=lambda layer: theme.STATUS[layer.status][1],
        hint=lambda layer: layer.note or layer.status,
    ),
    Column(
        "cause",
        lambda layer: layer.cause or "",
        15,
        sort_key=lambda layer: (layer.cause is None, layer.cause or ""),
        colour=lambda layer: theme.BAD,
        hint=lambda layer: layer.note or "",
    ),
]


class LayersPanel(QStackedWidget):
    def __init__(
        self, workspace: Workspace, checks: Checks, selection: LayerSelection, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._workspace, self._checks, self._selection = workspace, checks, selection
        self._report: Report | None = None
        self._shown: Report | None = None
        self.table = Table(
            _COLUMNS, sortable=True, tint=lambda layer: theme.BAD_TINT if layer.status == "fault" else None
        )
        self.plot, self.note = ErrorPlot(), ElidedLabel()
        self.note.pad(12, 2, 12, 4)
        self.subject, self.verdict = ElidedLabel(colour=theme.MUTED), Label(bold=True)
        settings = (flat_button(actions["inputs"]), flat_button(actions["tolerance"]))
        self.table.addActions([actions[name] for name in ("pin", "break_pair", "export_reproduction")])
        self._message, self._start = empty_state(), QPushButton("Compare layers")
        self._message.setMargin(4)
        self._start.clicked.connect(actions["compare"].trigger)
        results = QSplitter()
        self.scope, self.samples = ElidedLabel(colour=theme.MUTED), QComboBox()
        self.samples.setFixedWidth(self.fontMetrics().horizontalAdvance("Worst sample") + 46)
        self.samples.view().setMinimumWidth(220)
        self.samples.setToolTip("The sample that the rows and the Tensor panel show. The verdict is on all of them")
        self.samples.activated.connect(lambda: checks.show_sample(self.samples.currentData()))
        self.scope.pad(12, 2, 12, 2)
        results.addWidget(holding(column(self.scope, self.table, self.note, spacing=0)))
        self.heading: QWidget = holding(row(self.subject, self.samples, *settings, self.verdict, margins=(0, 0, 14, 6)))
        results.addWidget(self.plot)
        results.setSizes([7500, 2500])
        self.addWidget(holding(column(None, self._message, row(None, self._start, None), None)))
        self.addWidget(results)
        self.table.chosen.connect(selection.choose)
        self.plot.chosen.connect(selection.choose)
        checks.changed.connect(self._refresh)
        checks.lane.changed.connect(self._refresh)
        selection.changed.connect(self._highlight)

    @property
    def has_content(self) -> bool:
        """It stays open while the verdict is being renewed, so that the graph does not jump."""
        checks = self._checks
        return checks.report is not None or checks.lane.is_busy or bool(checks.changed_files)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._choose_columns()

    def _choose_columns(self) -> None:
        """In a small window, the names and the causes take the place of figures that say less."""
        has_causes = any(layer.cause for layer in self.table.rows)
        room = self.width() - (_ROOM_FOR_CAUSES if has_causes else 0)
        hidden = [title for title, needed in _ROOM_NEEDED.items() if room < needed] + ["cause"] * (not has_causes)
        hidden += ["sample"] * (self.samples.count() < 3)
        for position, each in enumerate(_COLUMNS):
            self.table.setColumnHidden(position, each.title in hidden)

    def _highlight(self) -> None:
        layer = self._selection.layer
        self.table.select(layer)
        self.plot.mark(layer)
        notes = self._report.notes if self._report else ()
        own = f"{layer.source}: {layer.note}" if layer and layer.note else None
        self.note.show_text(own or ". ".join(notes), theme.STATUS[layer.status][1] if layer and own else theme.WARNING)
        self.note.setVisible(bool(self.note.text()))

    def _refresh(self) -> None:
        report, shown = self._checks.report, self._checks.shown
        self.setCurrentIndex(int(report is not None))
        if report is None:
            self._explain_the_wait()
        elif report is not self._report:
            self._show_verdict(report)
        self._report = report
        self.samples.setVisible(report is not None and len(report.samples) > 1)
        self.samples.setCurrentIndex(max(self.samples.findData(self._checks.sample), 0))
        if shown is not self._shown:
            self._shown = shown
            self.table.show_rows(shown.layers if shown else ())
            self.plot.show_layers(shown.layers if shown else ())
            if shown is not None:
                self._choose_columns()
                self._highlight()

    def _explain_the_wait(self) -> None:
        if (work := self._workspace.work) is None:
            return
        lane, runner = self._checks.lane, work.file.runner
        idle = f"Run the source{f' in {runner.worker.title}' if runner else ''} and this step, and compare every layer."
        if not work.can(Ability.RUN):
            idle = f"This model can only be looked at: {work.file.view_only}."
        elif self._checks.changed_files:
            idle = "A model's file has changed. File > Reload reads it again, and keeps the steps and the pins."
        elif not self._workspace.can_check:
            idle = "This is the source, which the other model is compared with."
        self._message.setText(f"{lane.activity or 'Comparing'}…" if lane.is_busy else idle)
        self._start.setVisible(not lane.is_busy and work.can(Ability.RUN) and not self._checks.changed_files)
        self.subject.show_text(f"On {work.settings.feed}", theme.MUTED)
        self.verdict.setText("")

    def _show_verdict(self, report: Report) -> None:
        (sign, colour), work = theme.VERDICT[report.verdict], self._workspace.work
        own = f", within {work.settings.tolerance:g}" if work and work.settings.tolerance else ""
        self.subject.show_text(f"{report.reference} against {report.step} in {report.runtime}{own}", theme.MUTED)
        self.verdict.show_text(f"{sign} {report.headline}{', other axis order' * bool(report.reordered)}", colour)
        self.scope.show_text("; ".join([f"On {report.feed}", *report.provisos]), theme.MUTED)
        self.samples.clear()
        self.samples.addItem("Worst sample", None)
        for name in report.samples:
            self.samples.addItem(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 190), name)
