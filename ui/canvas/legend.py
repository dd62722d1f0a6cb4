"""The strip under the graph: what the tints mean, and which fault is selected."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QWidget

from inspector.passes.base import counted
from ui.canvas.tints import BANDS, has_local_errors
from ui.state.layer_selection import LayerSelection
from ui.widgets import ElidedLabel, Label, flat_button, holding, row, theme


class Legend(QWidget):
    def __init__(self, selection: LayerSelection) -> None:
        super().__init__()
        self._selection = selection
        self.title, self.position = ElidedLabel(colour=theme.MUTED), Label(colour=theme.BAD)
        self._swatches = [QLabel(band.title) for band in BANDS]
        theme.follow(self._restyle)
        self.key = holding(row(self.title, *self._swatches, spacing=5))
        self._steps = row(self.position, spacing=0)
        self._stepper = holding(self._steps)
        self.setLayout(row(self.key, None, self._stepper, margins=(12, 3, 8, 3)))
        self.setFixedHeight(self.fontMetrics().height() + 12)

    def _restyle(self) -> None:
        for swatch, band in zip(self._swatches, BANDS, strict=True):
            swatch.setToolTip(band.hint)
            swatch.setStyleSheet(f"QLabel {{ background: {band.fill.name()}; border-radius: 3px; padding: 1px 7px; }}")

    def add_controls(self, previous: QAction, following: QAction) -> None:
        self._steps.insertWidget(0, flat_button(previous))
        self._steps.addWidget(flat_button(following))

    def refresh(self, is_tinted: bool) -> None:
        report, layer, faults = self._selection.report, self._selection.layer, self._selection.faults
        kind = "Local" if report is None or has_local_errors(report) else "Accumulated"
        self.title.show_text(f"{kind} error against tolerance ", theme.MUTED)
        is_chosen = layer is not None and layer in faults
        self.position.setText(
            f"fault {faults.index(layer) + 1} of {len(faults)}"
            if layer and is_chosen
            else counted(len(faults), "fault")
        )
        self.key.setVisible(is_tinted)
        self._stepper.setVisible(bool(faults))
        self.setVisible(is_tinted or bool(faults))
