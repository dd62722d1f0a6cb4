"""What to run the models on: sizes for the dynamic dimensions, and random data or files."""

import re
from pathlib import Path

import onnx_ir as ir
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QGridLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QRadioButton,
    QSpinBox,
    QWidget,
)

from inspector.compare.samples.feed import Feed
from inspector.compare.samples.files import SUFFIXES
from inspector.compare.samples.images import is_image
from inspector.compare.samples.preprocessing import PRESETS, ImageSettings, numbers_text
from inspector.compare.samples.sizes import shapes_at
from inspector.errors import InspectorError
from inspector.graph.nodes import dims, name_of, shape_text, static_size, type_text
from ui.widgets import Label, column, holding, row, theme

_FILES = "One a line: an .npz by input name, an .npy, an image, a raw .bin, or a folder of these."
_PRESETS = {"0 to 1": ImageSettings(), **PRESETS}
_CUSTOM = "Custom"
_DIGITS = 12


class InputsDialog(QDialog):
    """Once accepted, `feed` holds the choice."""

    def __init__(self, parent: QWidget, graph: ir.Graph, feed: Feed) -> None:
        super().__init__(parent)
        self.setWindowTitle("Inputs")
        self.setMinimumWidth(560)
        self._graph, self.feed = graph, feed
        self.shapes: dict[str, QLineEdit] = {}
        self.random, self.from_file = QRadioButton("A few random samples, with seed"), QRadioButton("From files")
        self.seed = QSpinBox(maximum=2**31 - 1, value=feed.seed)
        self.files = QPlainTextEdit("\n".join(map(str, feed.paths)), placeholderText=_FILES, tabChangesFocus=True)
        self.files.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.files.setFixedHeight(5 * self.fontMetrics().height())
        self.error = Label(colour=theme.BAD, wrap=True)
        (self.from_file if feed.paths else self.random).setChecked(True)
        self.add_files, self.add_folder = (
            QPushButton(f"Add {what}…", autoDefault=False) for what in ("files", "a folder")
        )
        self.add_files.clicked.connect(self._add_files)
        self.add_folder.clicked.connect(self._add_folder)
        self.files.textChanged.connect(lambda: self.from_file.setChecked(True))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Compare", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        hint = Label(
            "These are the first sample's. An export keeps its dynamic sizes, unless its target needs fixed ones.",
            theme.MUTED,
            wrap=True,
        )
        data = (
            Label("Data", bold=True),
            row(self.random, self.seed, None),
            row(self.from_file, None, self.add_files, self.add_folder),
            self.files,
        )
        shapes = (Label("Shapes", bold=True), self._shape_rows(), hint)
        self.image = self._image_settings(feed.image)
        self.files.textChanged.connect(self._enable_image_settings)
        self.from_file.toggled.connect(self._enable_image_settings)
        self._enable_image_settings()
        self.setLayout(
            column(*shapes, *data, self.image, self.error, None, buttons, margins=(16, 14, 16, 14), spacing=10)
        )

    def _shape_rows(self) -> QGridLayout:
        grid, shapes = QGridLayout(), {**shapes_at(self._graph), **self.feed.shapes}
        grid.setHorizontalSpacing(16)
        for position, value in enumerate(self._graph.inputs):
            name = name_of(value)
            self.shapes[name] = QLineEdit(", ".join(map(str, shapes.get(name, ()))), placeholderText="1, 224, 224, 3")
            self.shapes[name].setEnabled(static_size(dims(value)) is None)
            kind = Label(f"{type_text(value)}  {shape_text(dims(value))}", theme.MUTED)
            for place, widget in enumerate((Label(name), kind, self.shapes[name])):
                grid.addWidget(widget, position, place)
        return grid

    def _image_settings(self, image: ImageSettings) -> QWidget:
        self.mean, self.std = QLineEdit(placeholderText="0"), QLineEdit(placeholderText="255")
        self.preset, self.order = QComboBox(), QComboBox()
        self.preset.addItems([*_PRESETS, _CUSTOM])
        self.order.addItems(["RGB", "BGR"])
        self.order.setCurrentIndex(int(image.is_bgr))
        self._show_numbers(image)
        names = (name for name, each in _PRESETS.items() if each.in_order(image.is_bgr) == image)
        self.preset.setCurrentText(next(names, _CUSTOM))
        for choice in (self.preset, self.order):
            choice.currentIndexChanged.connect(self._apply_preset)
        for field in (self.mean, self.std):
            field.textChanged.connect(lambda: self.preset.setCurrentText(_CUSTOM))
        hint = (
            "It is resized to the shape above. A float input gets (pixel − mean) / std, for pixels of 0 to 255. "
            "Give one number, or one for each channel in the order fed."
        )
        return holding(
            column(
                row(Label("Image", bold=True), None, self.preset, self.order),
                row(Label("Mean"), self.mean, Label("Std"), self.std),
                Label(hint, theme.MUTED, wrap=True),
            )
        )

    def _apply_preset(self) -> None:
        if preset := _PRESETS.get(self.preset.currentText()):
            self._show_numbers(preset.in_order(self.order.currentText() == "BGR"))

    def _show_numbers(self, image: ImageSettings) -> None:
        for field, numbers in ((self.mean, image.mean), (self.std, image.std)):
            with QSignalBlocker(field):
                field.setText(numbers_text(numbers, _DIGITS))

    def _enable_image_settings(self) -> None:
        self.image.setEnabled(any(is_image(path) or path.is_dir() for path in self._paths))

    def _chosen_image_settings(self) -> ImageSettings:
        if not self.image.isEnabled():
            return self.feed.image
        texts = [field.text().strip() or field.placeholderText() for field in (self.mean, self.std)]
        saved, is_bgr = self.feed.image, self.order.currentText() == "BGR"
        if texts == [numbers_text(each, _DIGITS) for each in (saved.mean, saved.std)]:
            return ImageSettings(saved.mean, saved.std, is_bgr)
        image = ImageSettings(texts[0], texts[1], is_bgr)
        image.check_units()
        return image

    @property
    def _paths(self) -> tuple[Path, ...]:
        lines = self.files.toPlainText().splitlines() if self.from_file.isChecked() else ()
        return tuple(Path(line.strip()) for line in lines if line.strip())

    def _add_files(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in SUFFIXES)
        for name in QFileDialog.getOpenFileNames(self, "Samples to run on", "", f"Samples ({patterns})")[0]:
            self.files.appendPlainText(name)

    def _add_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "A folder of samples"):
            self.files.appendPlainText(name)

    def accept(self) -> None:
        try:
            shapes = {
                name_of(v): self._shape_of(v) for v in self._graph.inputs if self.shapes[name_of(v)].text().strip()
            }
            usual = shapes_at(self._graph)
            if not self._paths and shapes == usual:  # left alone, they give way to what the models can run
                shapes = {}
            feed = Feed(self._paths, self.seed.value(), shapes, image=self._chosen_image_settings())
            feed.input_shapes(self._graph)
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
