"""The signal-to-noise ratio that the outputs should reach."""

import math

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QDoubleSpinBox, QWidget

from inspector.compare.reports.numbers import snr_text
from ui.widgets import Label, column, row, theme

_USUAL = 30


class SnrDialog(QDialog):
    """Once accepted, `decibels` has the choice."""

    def __init__(self, parent: QWidget, now: float) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keep the fewest layers in float")
        self.setMinimumWidth(440)
        self.decibels = QDoubleSpinBox(decimals=1, minimum=1, maximum=120, suffix=" dB")
        self.decibels.setValue(5 * (now // 5 + 2) if math.isfinite(now) else _USUAL)
        hint = (
            f"The worst output now keeps {snr_text(now)}. The layers that cost most go first, and the result is a step."
        )
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Find them", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        parts = (
            row(Label("Every output should reach", bold=True), self.decibels, None),
            Label(hint, theme.MUTED, wrap=True),
        )
        self.setLayout(column(*parts, buttons, margins=(16, 14, 16, 14), spacing=10))
