"""The source against the step on screen, as a table and a plot that share the canvas's selection."""

from collections.abc import Callable

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton, QSplitter, QStackedWidget, QWidget

from inspector.compare.report import Layer, Report, error_text
from inspector.graph.nodes import shape_text
from ui import theme
from ui.checks import Checks
from ui.panels.error_plot import ErrorPlot
from ui.tables import Column, Table
from ui.widgets import ElidedLabel, Label, column, empty_state, flat_button, holding, row
from ui.workspace import Workspace

_WORST_LAST = {"ok": 0, "inherited": 1, "unchecked": 2, "fault": 3}


def _number_column(title: str, field: str, width: int, text: Callable[[float | None], str] = error_text) -> Column:
    return Column(
        title, lambda layer: text(getattr(layer, field)), width, sort_key=lambda layer: getattr(layer, field) or 0
    )


def _status(layer: Layer) -> str:
    return f"{theme.STATUS[layer.status][0]} {layer.status}{' *' if layer.note else ''}"


_COLUMNS = [
    Column("source tensor", lambda layer: layer.source),
    Column("converted tensor", lambda layer: layer.converted or "(missing)"),
    Column("shape", lambda layer: "" if layer.shape is None else shape_text(layer.shape), 14),
    _number_column("max abs", "max_abs", 8),
    _number_column("cosine", "cosine", 8, lambda number: "" if number is None else f"{number:.6f}"),
    _number_column("accum.", "error", 7),
    _number_column("local", "local_error", 7),
    Column(
        "status",
        _status,
        12,
        sort_key=lambda layer: _WORST_LAST[layer.status],
        colour=lambda layer: theme.STATUS[layer.status][1],
        hint=lambda layer: layer.note or layer.status,
    ),
]


class LayersPanel(QStackedWidget):
    def __init__(self, workspace: Workspace, checks: Checks, compare: QAction, inputs: QAction) -> None:
        super().__init__()
        self._workspace, self._checks = workspace, checks
        self._report: Report | None = None
        self.table = Table(
            _COLUMNS, sortable=True, tint=lambda layer: theme.BAD_TINT if layer.status == "fault" else None
        )
        self.plot, self.note = ErrorPlot(), ElidedLabel()
        self.note.setContentsMargins(12, 2, 12, 4)
        self.subject, self.verdict = ElidedLabel(colour=theme.MUTED), Label(bold=True)
        self.heading: QWidget = holding(row(self.subject, flat_button(inputs), self.verdict, margins=(0, 0, 14, 6)))
        self._message, self._start = empty_state(), QPushButton("Compare layers")
        self._message.setMargin(4)
        self._start.clicked.connect(compare.trigger)
        results = QSplitter()
        results.addWidget(holding(column(self.table, self.note, spacing=0)))
        results.addWidget(self.plot)
        results.setSizes([6600, 3400])
        self.addWidget(holding(column(None, self._message, row(None, self._start, None), None)))
        self.addWidget(results)
        self.table.chosen.connect(self._choose)
        self.plot.chosen.connect(self._choose)
        checks.changed.connect(self._refresh)
        checks.lane.changed.connect(self._refresh)
        workspace.selection_changed.connect(self._follow_selection)

    def _choose(self, layer: Layer) -> None:
        self._highlight(layer)
        self._workspace.select(layer.node)

    def _follow_selection(self) -> None:
        chosen, node = self.table.selected, self._workspace.selected
        if chosen is None or chosen.node != node:
            self._highlight(next((layer for layer in self.table.rows if node and layer.node == node), None))

    def _highlight(self, layer: Layer | None) -> None:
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
            self._message.setText(f"{lane.activity or 'Comparing'}…" if lane.is_busy else idle)
            self._start.setVisible(not lane.is_busy)
            self.subject.show_text(f"On {conversion.feed}", theme.MUTED)
            self.verdict.setText("")
        if report is self._report:
            return
        self._report = report
        self.table.show_rows(report.layers if report else ())
        self.plot.show_layers(report.layers if report else ())
        if report is not None:
            sign, colour = theme.VERDICT[report.verdict]
            self.subject.show_text(f"{report.reference} against {report.step}, on {report.feed}", theme.MUTED)
            self.verdict.show_text(f"{sign} {report.summary()}", colour)
            self._follow_selection()
            if report.faults:
                self._highlight(report.faults[0])
