"""What the window shows while no model is open."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from ui.actions.jobs import JOBS
from ui.state.places import is_sample, recent_files, sample_path
from ui.widgets import ElidedLabel, Label, column, holding, row, theme

SAMPLES = {
    "mobile_net.pb": "TensorFlow, with one batch norm that cannot fold",
    "residual_net.onnx": "ONNX, as an exporter leaves it",
}
BROKEN_PAIR = ("residual_net.onnx", "residual_net_broken.onnx")
_ABOUT_THE_PAIR = "A conversion of it with two faults to repair"
INT8_SAMPLE = ("residual_net.onnx", "residual_net_int8.onnx", "pictures")
_ABOUT_INT8 = "It again in int8, with two bad ranges"
TRANSFORMER_PAIR = ("transformer.onnx", "transformer_broken.onnx")
_ABOUT_THE_TRANSFORMER = (
    "A text encoder, with its attention spelled out",
    "A conversion of it with three faults to repair",
)
_JOB_SAMPLES = {"job_folds": ("mobile_net.pb",), "job_export": ("mobile_net.pb",), "job_compare": BROKEN_PAIR}


class Welcome(QWidget):
    chosen = Signal(object, object, object)
    """A model, a conversion to compare it with or None, and their inputs or None."""

    def __init__(self, actions: Mapping[str, QAction], jobs: Mapping[str, Callable[..., object]], formats: str) -> None:
        """Each of the `jobs` takes its files."""
        super().__init__()
        self.buttons: dict[str, QPushButton] = {}
        """By a command's id or a file's name."""
        title = Label("Graph Inspector")
        title.setFont(theme.font(28))
        motto = Label("See what each conversion pass changed, which layer is wrong, and why.", theme.MUTED)
        cards = []
        for job in filter(None, JOBS):
            start = self._button(job.id, f"{job.plain_title}…", actions[job.id].trigger)
            start.setProperty("primary", True)
            start.setMinimumHeight(36)
            files = map(sample_path, _JOB_SAMPLES[job.id])
            trial = self._link(f"{job.id}_sample", "Try it on a sample", partial(jobs[job.id], *files))
            parts = start, Label(f"{job.tip}.", theme.MUTED, wrap=True), None, row(trial, None)
            cards.append(card := QFrame())
            card.setObjectName("card")
            card.setLayout(column(*parts, margins=(16, 16, 16, 10), spacing=8))
        drop = QFrame()
        drop.setObjectName("drop")
        hint = Label("or drop one here. Drop two to compare them.", theme.MUTED)
        lines = row(None, self._button("open", "Open a model…", actions["open"].trigger), hint, None)
        drop.setLayout(column(lines, row(None, Label(formats, theme.MUTED), None), margins=(20, 12, 20, 8)))
        samples = [self._entry(sample_path(name), about) for name, about in SAMPLES.items()]
        source, converted = map(sample_path, BROKEN_PAIR)
        samples.append(self._entry(source, _ABOUT_THE_PAIR, converted))
        source, converted, pictures = map(sample_path, INT8_SAMPLE)
        samples.append(self._entry(source, _ABOUT_INT8, converted, pictures))
        source, converted = map(sample_path, TRANSFORMER_PAIR)
        samples += map(self._entry, (source, source), _ABOUT_THE_TRANSFORMER, (None, converted))
        self._recent = holding(column(spacing=2))
        lists = row(holding(column(_heading("Samples"), *samples, None, spacing=2)), self._recent, spacing=24)
        lists.setStretch(0, 11)
        lists.setStretch(1, 9)
        offers = row(*cards, margins=(0, 12, 0, 8), spacing=14)
        for position in range(len(cards)):
            offers.setStretch(position, 1)
        page = holding(column(title, motto, offers, drop, lists, spacing=4))
        page.setMaximumWidth(940)
        middle = row(None, page, None, margins=(16, 0, 16, 0))
        middle.setStretchFactor(page, 100)
        self.setLayout(column(None, middle, None))

    def showEvent(self, event: QShowEvent) -> None:
        layout = self._recent.layout()
        assert layout is not None
        for old in self._recent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            old.hide()
            old.deleteLater()
        entries = [self._entry(path, str(path.parent)) for path in recent_files() if not is_sample(path)]
        layout.addWidget(holding(column(*[_heading("Recent")] * bool(entries), *entries, None, spacing=2)))

    def _button(self, name: str, text: str, run: Callable[[], object]) -> QPushButton:
        button = self.buttons[name] = QPushButton(text.replace("&", "&&"), autoDefault=True)  # so Enter presses it
        button.clicked.connect(lambda: run())
        return button

    def _link(self, name: str, text: str, run: Callable[[], object]) -> QPushButton:
        button = self._button(name, text, run)
        button.setObjectName("link")
        button.setCursor(Qt.CursorShape.PointingHandCursor)
        return button

    def _entry(self, path: Path, about: str, converted: Path | None = None, feed: Path | None = None) -> QWidget:
        name = (converted or path).name
        text = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 240)
        button = self._link(name, text, lambda: self.chosen.emit(path, converted, feed))
        button.setMinimumWidth(max(175, button.sizeHint().width()))
        return holding(row(button, ElidedLabel(about, theme.MUTED), None, spacing=10))


def _heading(text: str) -> Label:
    label = Label(text, bold=True)
    label.pad(3, 16, 0, 2)
    return label
