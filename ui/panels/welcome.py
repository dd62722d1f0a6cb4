"""What the window shows before a model is open."""

from pathlib import Path

from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from ui.widgets import ElidedLabel, Label, column, holding, row, theme
from ui.widgets.files import RESOURCES

SAMPLES = {
    "mobile_net.pb": "TensorFlow, MobileNet-style, with one batch norm that cannot fold",
    "residual_net.onnx": "ONNX, a residual net as an exporter leaves it",
}
BROKEN_PAIR = ("residual_net.onnx", "residual_net_broken.onnx")
_ABOUT_THE_PAIR = "A conversion of it with two faults to find and repair"
INT8_SAMPLE = ("residual_net.onnx", "residual_net_int8.onnx", "pictures")
_ABOUT_INT8 = "It again in int8, with two bad ranges that cost its accuracy"
_MOST_RECENT = 6


def sample_path(name: str) -> Path:
    return RESOURCES / "samples" / name


def recent_files() -> list[Path]:
    names = QSettings().value("recent_files", [], list)
    return [Path(name) for name in names if Path(name).exists()]  # type: ignore[attr-defined]


def remember(path: Path) -> None:
    paths = dict.fromkeys([path.resolve(), *recent_files()])
    QSettings().setValue("recent_files", [str(each) for each in paths][:_MOST_RECENT])


class Welcome(QWidget):
    chosen = Signal(object, object, object)
    """A model, a conversion to compare it with or None, and their inputs or None."""

    def __init__(self, open_action: QAction, formats: str) -> None:
        super().__init__()
        self.buttons: dict[str, QPushButton] = {}
        title = Label("Graph Inspector")
        title.setFont(theme.font(28))
        motto = Label("See what each conversion pass changed, which layer is wrong, and why.", theme.MUTED)
        open_button = QPushButton("Open a model…")
        open_button.setProperty("primary", True)
        open_button.setMinimumHeight(34)
        open_button.clicked.connect(open_action.trigger)
        drop = QFrame()
        drop.setObjectName("drop")
        lines = (open_button, Label("or drop one here", theme.MUTED), Label(formats, theme.MUTED))
        drop.setLayout(column(*(row(None, each, None) for each in lines), margins=(20, 34, 20, 30), spacing=10))
        samples = [self._entry(sample_path(name), about) for name, about in SAMPLES.items()]
        source, converted = map(sample_path, BROKEN_PAIR)
        samples.append(self._entry(source, _ABOUT_THE_PAIR, converted))
        source, converted, pictures = map(sample_path, INT8_SAMPLE)
        samples.append(self._entry(source, _ABOUT_INT8, converted, pictures))
        recent = [self._entry(path, str(path.parent)) for path in recent_files() if path.parent != sample_path("")]
        lists = [_heading("Try a sample"), *samples, *([_heading("Recent"), *recent] if recent else [])]
        card = holding(column(title, motto, holding(column(drop, margins=(0, 18, 0, 0))), *lists, spacing=4))
        card.setFixedWidth(640)
        self.setLayout(column(None, row(None, card, None), None))

    def _entry(self, path: Path, about: str, converted: Path | None = None, feed: Path | None = None) -> QWidget:
        name = (converted or path).name
        button = self.buttons[name] = QPushButton(name.replace("&", "&&"))
        button.setObjectName("link")
        button.setCursor(Qt.CursorShape.PointingHandCursor)
        button.setMinimumWidth(175)
        button.clicked.connect(lambda: self.chosen.emit(path, converted, feed))
        return holding(row(button, ElidedLabel(about, theme.MUTED), None, spacing=14))


def _heading(text: str) -> Label:
    label = Label(text, bold=True)
    label.pad(0, 18, 0, 2)
    return label
