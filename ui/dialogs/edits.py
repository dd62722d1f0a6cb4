"""The settings of a manual edit. Once a dialog is accepted, `settings` holds them."""

import json
from argparse import ArgumentTypeError
from typing import Any

import onnx_ir as ir
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from inspector.cli import named_shape
from inspector.conversion.edits.nodes import attribute_types
from inspector.graph.nodes import attribute, dims, name_of, rank, shape_text
from ui.widgets import Label, column, theme


class EditDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, hint: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(460)
        self.settings: dict[str, Any] = {}
        self.form, self.error = QFormLayout(), Label(colour=theme.BAD, wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Apply", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(
            column(self.form, Label(hint, theme.MUTED, wrap=True), self.error, buttons, margins=(16, 14, 16, 14))
        )

    def accept(self) -> None:
        try:
            self.settings = self._read()
        except ValueError as error:
            self.error.setText(str(error))
            return
        super().accept()

    def _read(self) -> dict[str, Any]:
        raise NotImplementedError


class AttributeDialog(EditDialog):
    def __init__(self, parent: QWidget, node: ir.Node, model: ir.Model) -> None:
        super().__init__(parent, "Edit an attribute", "Write a list as 1, 2. An empty value removes the attribute.")
        self._node, self._types = node, attribute_types(node, model)
        self.name, self.value = QComboBox(), QLineEdit(placeholderText="not set")
        self.form.addRow("Node", Label(f"{node.name} ({node.op_type})", wrap=True))
        self.form.addRow("Attribute", self.name)
        self.form.addRow("Value", self.value)
        self.name.currentTextChanged.connect(self._show_value)
        self.name.addItems(list(self._types))

    def _show_value(self, name: str) -> None:
        value = attribute(self._node, name, ())
        items = value if isinstance(value, list | tuple) else [value]
        self.value.setText(", ".join(f"{item:.8g}" if isinstance(item, float) else str(item) for item in items))

    def _read(self) -> dict[str, Any]:
        name, text = self.name.currentText(), self.value.text().strip()
        kind = self._types[name].name
        items: list[Any] = [each.strip() for each in text.strip("[]").split(",")] if kind.endswith("S") else [text]
        if text and not kind.startswith("STRING"):
            try:
                items = list(map(json.loads, items))
            except ValueError:
                raise ValueError(f"{name} takes {'numbers' if kind.endswith('S') else 'a number'}.") from None
        value = (items if kind.endswith("S") else items[0]) if text else None
        return {"node": self._node.name, "name": name, "value": value}


class ShapeDialog(EditDialog):
    def __init__(self, parent: QWidget, graph: ir.Graph) -> None:
        super().__init__(
            parent, "Fix an input's shape", "Give a number for each dynamic size to fix, and ? for the rest."
        )
        self._shapes = {name_of(value): dims(value) or () for value in graph.inputs}
        self.input, self.shape = QComboBox(), QLineEdit()
        self.form.addRow("Input", self.input)
        self.form.addRow("Shape", self.shape)
        self.input.currentTextChanged.connect(self._show_shape)
        self.input.addItems(list(self._shapes))

    def _show_shape(self, name: str) -> None:
        self.shape.setText(", ".join(str(dim) if isinstance(dim, int) else "?" for dim in self._shapes[name]))

    def _read(self) -> dict[str, Any]:
        try:
            return {"input": self.input.currentText(), "shape": named_shape(f"={self.shape.text()}")[1]}
        except ArgumentTypeError:
            raise ValueError("A shape is written 1, 224, 224, 3.") from None


def image_ends(graph: ir.Graph) -> list[ir.Value]:
    return [value for value in dict.fromkeys((*graph.inputs, *graph.outputs)) if rank(value) == 4]


class LayoutDialog(EditDialog):
    def __init__(self, parent: QWidget, graph: ir.Graph, is_channels_last: bool) -> None:
        hint = "Each ticked tensor gets a Transpose, which Cancel transposes then removes if it meets its opposite."
        super().__init__(parent, "Switch the layout", hint)
        self.to, self.ticks = QComboBox(), dict[str, QCheckBox]()
        self.to.addItem("NHWC to NCHW", "NCHW")
        self.to.addItem("NCHW to NHWC", "NHWC")
        self.to.setCurrentIndex(int(not is_channels_last))
        self.form.addRow("Switch", self.to)
        for value in image_ends(graph):
            tick = self.ticks[name_of(value)] = QCheckBox(
                f"{value.name}   {shape_text(dims(value))}".replace("&", "&&")
            )
            tick.setChecked(True)
            self.form.addRow("Input" if value.is_graph_input() else "Output", tick)

    def _read(self) -> dict[str, Any]:
        return {"tensors": [name for name, tick in self.ticks.items() if tick.isChecked()], "to": self.to.currentData()}
