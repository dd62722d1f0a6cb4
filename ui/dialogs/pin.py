"""Say which source tensor a tensor of the converted model stands for."""

import onnx_ir as ir
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QCompleter, QDialog, QDialogButtonBox, QGridLayout, QWidget

from inspector.graph.nodes import dims, name_of, shape_text
from ui.widgets import Label, column, theme


class _TensorBox(QComboBox):
    def __init__(self, graph: ir.Graph, chosen: str) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert, minimumContentsLength=36)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        values = [*graph.inputs, *(value for node in graph for value in node.outputs)]
        self._shapes = {name_of(value): shape_text(dims(value)) for value in values if value.name}
        self.shape = Label(colour=theme.MUTED)
        self.addItems(list(self._shapes))
        completer = QCompleter(list(self._shapes), self)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self.setCompleter(completer)
        self.setCurrentIndex(-1)
        self.currentTextChanged.connect(lambda name: self.shape.setText(self._shapes.get(name, "")))
        self.setCurrentIndex(self.findText(chosen))


class PinDialog(QDialog):
    """Once accepted, `converted` and `source` each hold the name of a tensor."""

    def __init__(self, parent: QWidget, source: ir.Graph, converted: ir.Graph, pair: tuple[str, str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Pin a pair")
        self.setMinimumWidth(600)
        self.source, self.converted = _TensorBox(source, pair[0]), _TensorBox(converted, pair[1])
        grid = QGridLayout()
        for position, (title, box) in enumerate((("Converted tensor", self.converted), ("stands for", self.source))):
            for place, widget in enumerate((Label(title), box, box.shape)):
                grid.addWidget(widget, position, place)
        grid.setColumnStretch(1, 1)
        self.error = Label(colour=theme.BAD, wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Pin", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        hint = Label("The other tensors are then paired again. Type any part of a name.", theme.MUTED, wrap=True)
        self.setLayout(column(grid, hint, self.error, buttons, margins=(16, 14, 16, 14)))

    def accept(self) -> None:
        for box, side in ((self.converted, "converted model"), (self.source, "source")):
            if box.findText(box.currentText()) < 0:
                self.error.setText(f"The {side} has no tensor named “{box.currentText()}”.")
                return
        super().accept()
