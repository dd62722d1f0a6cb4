"""How far a layer may be off before it is a fault."""

import math

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QWidget

from ui.widgets import Label, column, row, theme


class ToleranceDialog(QDialog):
    """Once accepted, `tolerance` holds the choice. None leaves each layer its own."""

    def __init__(self, parent: QWidget, tolerance: float | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Tolerance")
        self.setMinimumWidth(440)
        self.tolerance = tolerance
        self.number = QLineEdit("" if tolerance is None else f"{tolerance:g}", placeholderText="automatic")
        self.error = Label(colour=theme.BAD, wrap=True)
        hint = (
            "A layer's error is max |a − b| over max |reference|. Leave this empty, and each layer gets the "
            "tolerance that its own arithmetic needs."
        )
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Compare", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        parts = (row(Label("Tolerance", bold=True), self.number), Label(hint, theme.MUTED, wrap=True), self.error)
        self.setLayout(column(*parts, buttons, margins=(16, 14, 16, 14)))

    def accept(self) -> None:
        text = self.number.text().strip()
        try:
            tolerance = float(text) if text else None
        except ValueError:
            tolerance = math.nan
        if tolerance is not None and not 0 < tolerance < math.inf:
            self.error.setText("The tolerance must be a number above zero, like 1e-3.")
            return
        self.tolerance = tolerance
        super().accept()
