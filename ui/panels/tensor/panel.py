"""Choose one of the selection's tensors, and fetch it while the panel is in sight."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QMenu, QScrollArea, QStackedWidget, QToolButton, QWidget

from inspector.errors import InspectorError
from inspector.graph.nodes import shape_text
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.panels.tensor.page import StudyPage
from ui.panels.tensor.study import Study, study
from ui.panels.tensor.subjects import Subject, subjects_of
from ui.state.layer_selection import LayerSelection
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, column, empty_state, holding, row, theme

_NOT_COMPARED = " Activations show once the layers are compared."

_Wish = tuple[Subject, bool]
"""With whether its channels are last."""


class TensorPanel(QWidget):
    save_wanted = Signal(str, object)
    """A word for the file's name, and the array."""

    def __init__(self, workspace: Workspace, selection: LayerSelection) -> None:
        super().__init__()
        self._workspace, self._selection, self.lane = workspace, selection, Lane(self)
        self._subjects: list[Subject] = []
        self._shown: _Wish | None = None
        self.choice, self.channels_last = QComboBox(), QCheckBox("Channels last")
        self.choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.summary, self.message, self.page = ElidedLabel(), empty_state(), StudyPage()
        self.save_menu = QMenu(self)
        save = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        save.setText("Save ▾")
        save.setProperty("flat", True)
        save.setMenu(self.save_menu)
        heading = row(self.summary, None, self.channels_last, save, margins=(12, 0, 8, 0))
        scroll = QScrollArea(widgetResizable=True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(self.page)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.message)
        self._pages.addWidget(holding(column(heading, scroll, spacing=2)))
        self.setLayout(column(row(self.choice, margins=(12, 6, 12, 0)), self._pages, spacing=4))
        self.choice.currentIndexChanged.connect(self._choose)
        self.channels_last.clicked.connect(self._fetch)
        selection.changed.connect(self._list_subjects)

    def showEvent(self, event: QShowEvent) -> None:
        self._list_subjects()

    @property
    def _wish(self) -> _Wish | None:
        return (self._subjects[self.choice.currentIndex()], self.channels_last.isChecked()) if self._subjects else None

    def _list_subjects(self) -> None:
        if not self.isVisible():
            return
        subjects = subjects_of(self._workspace, self._selection.layer)
        if subjects and subjects == self._subjects:
            self._fetch()
            return
        self._subjects = subjects
        self.choice.blockSignals(True)
        self.choice.clear()
        self.choice.addItems([subject.title for subject in subjects])
        self.choice.blockSignals(False)
        self.choice.setVisible(bool(subjects))
        self._choose()

    def _choose(self) -> None:
        if wish := self._wish:
            self.channels_last.setChecked(wish[0].is_channels_last)
        self._fetch()

    def _fetch(self) -> None:
        wish = self._wish
        if wish is None:
            is_compared = self._selection.report is not None
            self._say("Select a layer, or a node with weights." + ("" if is_compared else _NOT_COMPARED))
        elif wish != self._shown:
            self._say("Fetching the tensor…")
            # Cancelling would kill a warm worker, so a newer wish waits for the running one.
            if not self.lane.is_busy and self.isVisible():
                self.lane.submit(partial(_load, wish), partial(self._show, wish), lambda: self._say("Not fetched."))

    def _say(self, text: str) -> None:
        self._shown = self.page.study = None
        self.message.setText(text)
        self._pages.setCurrentIndex(0)

    def _show(self, wish: _Wish, result: Study | str) -> None:
        if wish != self._wish:
            self._fetch()
            return
        if isinstance(result, str):
            self._say(result)
        else:
            array = result.arrays["converted"]
            is_packed = wish[0].is_packed
            size = f"{array.shape[1]} wide, {array.shape[0]} high, 4 lanes" if is_packed else shape_text(array.shape)
            self.summary.show_text(f"{array.dtype.name}  {size}", theme.MUTED)
            self.channels_last.setVisible(array.ndim > 2 and not is_packed)
            self.page.show_study(result, wish[0].is_weight, is_packed)
            self.save_menu.clear()
            for side, each in result.arrays.items():
                title = self.page.titles[side]
                self.save_menu.addAction(f"{title.capitalize()} as .npy…", partial(self.save_wanted.emit, title, each))
            self._pages.setCurrentIndex(1)
        self._shown = wish


def _load(wish: _Wish, progress: Progress) -> Study | str:
    """Or why there is nothing to draw, which is no reason for a dialog."""
    subject, is_channels_last = wish
    try:
        reference, converted = subject.load(progress)
        return study(reference, converted, subject.order(converted.ndim, is_channels_last))
    except InspectorError as error:
        return str(error)
