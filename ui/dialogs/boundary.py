"""Choose the tensors where the model starts and ends."""

from argparse import ArgumentTypeError
from dataclasses import replace

from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QPlainTextEdit, QWidget

from inspector.backends.base import ModelFile
from inspector.cli import named_shape
from inspector.conversion.work import Request
from inspector.graph.nodes import name_of
from ui.widgets import Label, column, row, theme


class BoundaryDialog(QDialog):
    """Once accepted, `request` says how to reopen the model."""

    def __init__(self, parent: QWidget, source: ModelFile, request: Request) -> None:
        super().__init__(parent)
        self.setWindowTitle("Start and end")
        self.resize(560, 400)
        self.request, graph = request, source.model.graph
        given = {name.removesuffix(":0"): shape for name, shape in request.inputs.items() if shape is not None}
        lines = []
        for name in map(name_of, graph.inputs):
            shape = given.get(name.removesuffix(":0"))
            lines.append(name if shape is None else f"{name}={','.join(str(size or '?') for size in shape)}")
        self.inputs = QPlainTextEdit("\n".join(lines))
        self.outputs = QPlainTextEdit("\n".join(map(name_of, graph.outputs)))
        self.signature = QComboBox()
        self.signature.addItems(source.signatures)
        self.signature.setCurrentText(source.signature or "")
        self.signature.currentTextChanged.connect(self._start_afresh)
        signature = [row(Label("Signature", bold=True), self.signature, None)] if len(source.signatures) > 1 else []
        self.error = Label(colour=theme.BAD, wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Reopen", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        hint = "One tensor a line. An empty list brings back the model's own. The passes start again."
        self.setLayout(
            column(
                *signature,
                Label("Inputs", bold=True),
                Label("NAME, or NAME=1,224,224,3 to fix its shape in the export", theme.MUTED),
                self.inputs,
                Label("Outputs", bold=True),
                self.outputs,
                Label(hint, theme.MUTED, wrap=True),
                self.error,
                buttons,
                margins=(16, 14, 16, 14),
            )
        )

    def _start_afresh(self, signature: str) -> None:
        self.request = replace(self.request, choice=replace(self.request.choice, signature=signature))
        self.inputs.clear()
        self.outputs.clear()

    def accept(self) -> None:
        inputs, outputs = (
            filter(None, map(str.strip, box.toPlainText().splitlines())) for box in (self.inputs, self.outputs)
        )
        try:
            self.request = replace(self.request, inputs=dict(map(named_shape, inputs)), outputs=tuple(outputs))
        except ArgumentTypeError as error:
            self.error.setText(str(error))
            return
        super().accept()
