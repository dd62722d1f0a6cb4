"""What to run the models on: sizes for the dynamic dimensions, and random data or a file."""

import re
from pathlib import Path

import onnx_ir as ir
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QGridLayout,
    QLineEdit,
    QPushButton,
    QRadioButton,
    QSpinBox,
    QWidget,
)

from inspector.compare.feeds import IMAGE_SUFFIXES, Feed, default_shapes
from inspector.errors import InspectorError
from inspector.graph.nodes import dims, name_of, shape_text, static_size, type_text
from ui import theme
from ui.widgets import Label, column, row


class InputsDialog(QDialog):
    """Once accepted, `feed` holds the choice."""

    def __init__(self, parent: QWidget, graph: ir.Graph, feed: Feed) -> None:
        super().__init__(parent)
        self.setWindowTitle("Inputs")
        self.setMinimumWidth(560)
        self._graph, self.feed = graph, feed
        self.shapes: dict[str, QLineEdit] = {}
        self.random, self.from_file = QRadioButton("Random data, with seed"), QRadioButton("From a file")
        self.seed = QSpinBox(maximum=2**31 - 1, value=feed.seed)
        self.file = QLineEdit(str(feed.file or ""), placeholderText=".npz by input name, .npy, or an image")
        self.error = Label(colour=theme.BAD, wrap=True)
        (self.from_file if feed.file else self.random).setChecked(True)
        browse = QPushButton("Browse…", autoDefault=False)
        browse.clicked.connect(self._browse)
        self.file.textChanged.connect(lambda: self.from_file.setChecked(True))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Compare", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        hint = Label(
            "These sizes are for the comparison only: an export keeps its dynamic dimensions.", theme.MUTED, wrap=True
        )
        data = (Label("Data", bold=True), row(self.random, self.seed, None), row(self.from_file, self.file, browse))
        shapes = (Label("Shapes", bold=True), self._shape_rows(), hint)
        self.setLayout(column(*shapes, *data, self.error, None, buttons, margins=(16, 14, 16, 14), spacing=10))

    def _shape_rows(self) -> QGridLayout:
        grid, shapes = QGridLayout(), {**default_shapes(self._graph), **self.feed.shapes}
        grid.setHorizontalSpacing(16)
        for position, value in enumerate(self._graph.inputs):
            name = name_of(value)
            self.shapes[name] = QLineEdit(", ".join(map(str, shapes.get(name, ()))), placeholderText="1, 224, 224, 3")
            self.shapes[name].setEnabled(static_size(dims(value)) is None)
            kind = Label(f"{type_text(value)}  {shape_text(dims(value))}", theme.MUTED)
            for place, widget in enumerate((Label(name), kind, self.shapes[name])):
                grid.addWidget(widget, position, place)
        return grid

    def _browse(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in (".npz", ".npy", *IMAGE_SUFFIXES))
        if name := QFileDialog.getOpenFileName(self, "Inputs to run on", self.file.text(), f"Inputs ({patterns})")[0]:
            self.file.setText(name)

    def accept(self) -> None:
        try:
            shapes = {
                name_of(v): self._shape_of(v) for v in self._graph.inputs if self.shapes[name_of(v)].text().strip()
            }
            feed = Feed(Path(self.file.text()) if self.from_file.isChecked() else None, self.seed.value(), shapes)
            if feed.file is not None:
                feed.arrays(self._graph)
        except InspectorError as error:
            self.error.setText(str(error))
            return
        self.feed = feed
        super().accept()

    def _shape_of(self, value: ir.Value) -> tuple[int, ...]:
        parts, declared = re.split(r"[\s,x×]+", self.shapes[name_of(value)].text().strip(" ,[]()")), dims(value)
        if not all(part.isdecimal() and int(part) > 0 for part in parts):
            raise InspectorError(f"The shape of {value.name} must be sizes with commas between, like 1, 224, 224, 3.")
        shape = tuple(map(int, parts))
        fits = declared is None or (
            len(declared) == len(shape)
            and all(isinstance(d, str) or d == n for d, n in zip(declared, shape, strict=True))
        )
        if not fits:
            raise InspectorError(f"{shape_text(shape)} does not fit {value.name}, which is {shape_text(declared)}.")
        return shape
