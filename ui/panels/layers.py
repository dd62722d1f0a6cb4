"""The source against the step on screen, as a table and a plot that share the canvas's selection."""

import math
from collections.abc import Callable, Mapping

from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QPushButton, QSplitter, QStackedWidget, QWidget

from inspector.compare.reports.report import Layer, Report, error_text
from inspector.graph.nodes import shape_text
from ui.panels.error_plot import ErrorPlot
from ui.state.checks import Checks
from ui.state.layer_selection import LayerSelection
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, Label, column, empty_state, flat_button, holding, row, theme
from ui.widgets.tables import Column, Table

_WORST_LAST = {"ok": 0, "inherited": 1, "unchecked": 2, "fault": 3}
_ROOM_NEEDED = {"cosine": 1280, "max abs": 1180, "shape": 1120, "SNR dB": 1000}
_ROOM_FOR_CAUSES = 170
_UNSURE = "\nThis pair is a guess. Right-click to pin it or break it."


def _number_column(title: str, field: str, width: int, text: Callable[[float | None], str] = error_text) -> Column:
    return Column(
        title, lambda layer: text(getattr(layer, field)), width, sort_key=lambda layer: getattr(layer, field) or 0
    )


def _snr_text(layer: Layer) -> str:
    if layer.snr is None or layer.snr == math.inf:
        return "∞" if layer.snr or (layer.local_error == 0 and layer.status != "unchecked") else ""
    return f"{layer.snr:.1f}"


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
    _number_column("max abs", "max_abs", 8),
    _number_column("cosine", "cosine", 8, lambda number: "" if number is None else f"{number:.6f}"),
    _number_column("accum.", "error", 7),
    _number_column("local", "local_error", 7),
    Column("SNR dB", _snr_text, 7, sort_key=lambda layer: math.inf if layer.snr is None else layer.snr),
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
        self.table = Table(
            _COLUMNS, sortable=True, tint=lambda layer: theme.BAD_TINT if layer.status == "fault" else None
        )
        self.plot, self.note = ErrorPlot(), ElidedLabel()
        self.note.pad(12, 2, 12, 4)
        self.subject, self.verdict = ElidedLabel(colour=theme.MUTED), Label(bold=True)
        settings = (flat_button(actions["inputs"]), flat_button(actions["tolerance"]))
        self.table.addActions([actions[name] for name in ("pin", "break_pair", "export_reproduction")])
        self.heading: QWidget = holding(row(self.subject, *settings, self.verdict, margins=(0, 0, 14, 6)))
        self._message, self._start = empty_state(), QPushButton("Compare layers")
        self._message.setMargin(4)
        self._start.clicked.connect(actions["compare"].trigger)
        results = QSplitter()
        results.addWidget(holding(column(self.table, self.note, spacing=0)))
        results.addWidget(self.plot)
        results.setSizes([7500, 2500])
        self.addWidget(holding(column(None, self._message, row(None, self._start, None), None)))
        self.addWidget(results)
        self.table.chosen.connect(selection.choose)
        self.plot.chosen.connect(selection.choose)
        checks.changed.connect(self._refresh)
        checks.lane.changed.connect(self._refresh)
        selection.changed.connect(self._highlight)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._choose_columns()

    def _choose_columns(self) -> None:
        """In a small window, the names and the causes take the place of figures that say less."""
        has_causes = any(layer.cause for layer in self.table.rows)
        room = self.width() - (_ROOM_FOR_CAUSES if has_causes else 0)
        hidden = [title for title, needed in _ROOM_NEEDED.items() if room < needed] + ([] if has_causes else ["cause"])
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
        report, conversion, lane = self._checks.report, self._workspace.conversion, self._checks.lane
        self.setCurrentIndex(int(report is not None))
        if report is None and conversion is not None:
            framework = conversion.source.runnable.engine.title
            idle = f"Run the source in {framework} and this step in ONNX Runtime, and compare every layer."
            if self._workspace.shows_only_the_reference:
                idle = "This is the source, which the other model is compared with."
            if conversion.source.missing_weights:
                idle = "Without its weights the model cannot run. File > Choose weights names their file."
            self._message.setText(f"{lane.activity or 'Comparing'}…" if lane.is_busy else idle)
            self._start.setVisible(not lane.is_busy and not conversion.source.missing_weights)
            self.subject.show_text(f"On {conversion.feed}", theme.MUTED)
            self.verdict.setText("")
        if report is self._report:
            return
        self._report = report
        self.table.show_rows(report.layers if report else ())
        self.plot.show_layers(report.layers if report else ())
        if report is not None:
            sign, colour = theme.VERDICT[report.verdict]
            runtime = "" if (report.runtime or "ONNX").startswith("ONNX") else f" in {report.runtime}"
            own = f", within {conversion.tolerance:g}" if conversion and conversion.tolerance else ""
            self.subject.show_text(
                f"{report.reference} against {report.step}{runtime}, on {report.feed}{own}", theme.MUTED
            )
            self.verdict.show_text(f"{sign} {report.summary()}", colour)
            self._choose_columns()
            self._highlight()
