"""Each fault of a comparison with its explanation in full."""

from PySide6.QtWidgets import QListWidgetItem, QWidget

from inspector.compare.reports.numbers import error_text
from inspector.compare.reports.report import Layer, Report
from inspector.graph.modules import short_line
from ui.state.layer_selection import LayerSelection
from ui.widgets import Label, column, row, sentence_list, theme, tooltip

_MOST_LISTED = 500


class FaultsPanel(QWidget):
    def __init__(self, selection: LayerSelection) -> None:
        super().__init__()
        self._selection = selection
        self._report: Report | None = None
        self.title, self._empty = Label("Faults", bold=True), Label("not compared yet", theme.MUTED)
        self.list = sentence_list()
        self.list.hide()
        layout = column(row(self.title, None, self._empty, margins=(12, 6, 14, 2)), self.list, spacing=4)
        layout.setStretchFactor(self.list, 1)
        layout.addStretch()
        self.setLayout(layout)
        self.list.currentRowChanged.connect(self._choose)
        selection.changed.connect(self._refresh)

    @property
    def has_content(self) -> bool:
        return bool(self.list.count())

    def _choose(self, position: int) -> None:
        if position >= 0:
            self._selection.choose(self._selection.faults[position])

    def _refresh(self) -> None:
        report, layer, faults = self._selection.report, self._selection.layer, self._selection.faults
        self.list.blockSignals(True)
        if report is not self._report:
            self._report = report
            self.list.clear()
            for fault in faults[:_MOST_LISTED]:
                item = QListWidgetItem(_text(fault), self.list)
                item.setToolTip(tooltip(item.text()))
            self.title.show_text(*((f"Faults ({len(faults)})", theme.BAD) if faults else ("Faults",)))
            self._empty.setText("none found" if report else "not compared yet")
            self.list.setVisible(bool(faults))
            self._empty.setVisible(not faults)
        self.list.setCurrentRow(faults.index(layer) if layer is not None and layer in faults else -1)
        self.list.blockSignals(False)


def _text(fault: Layer) -> str:
    error = error_text(fault.error if fault.local_error is None else fault.local_error)
    extent = "accumulated" if fault.local_error is None else "local"
    other = f" → {fault.converted}" if fault.converted not in ("", fault.source) else ""
    lines = (
        f"✕ {fault.source}{other}",
        fault.note or f"Its {extent} error is {error}",
        short_line(fault.source_line or ""),
    )
    return "\n".join(filter(None, lines))
