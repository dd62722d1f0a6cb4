"""Choose one of the selection's tensors, and fetch it while the panel is in sight."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QMenu, QScrollArea, QStackedWidget, QToolButton, QWidget

from inspector.errors import InspectorError
from inspector.graph.nodes import shape_text
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.panels.tensor.offers import Offer, offers_for
from ui.panels.tensor.page import StudyPage
from ui.panels.tensor.study import Study, study
from ui.state.layer_selection import LayerSelection
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, column, empty_state, holding, row, theme

_NOT_COMPARED = " Activations show once the layers are compared."

_Wish = tuple[Offer, bool]
"""With whether its channels are last."""


class TensorPanel(QWidget):
    save_wanted = Signal(str, object)
    """A word for the file's name, and the array."""

    def __init__(self, workspace: Workspace, selection: LayerSelection) -> None:
        super().__init__()
        self._workspace, self._selection, self.lane = workspace, selection, Lane(self)
        self._offers: list[Offer] = []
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
        self.extent, self.sample = QComboBox(), ElidedLabel()
        self.extent.addItems(["Accumulated", "Local"])
        self.extent.setToolTip(
            "Accumulated: run from the model's inputs. Local: this layer alone, on the reference's inputs"
        )
        self._run = holding(row(self.extent, self.sample, None, margins=(12, 0, 12, 0)))
        self._run.hide()
        self.setLayout(column(row(self.choice, margins=(12, 6, 12, 0)), self._run, self._pages, spacing=4))
        self.extent.currentIndexChanged.connect(self._list_offers)
        self.choice.currentIndexChanged.connect(self._choose)
        self.channels_last.clicked.connect(self._fetch)
        selection.changed.connect(self._list_offers)

    def showEvent(self, event: QShowEvent) -> None:
        self._list_offers()

    @property
    def _wish(self) -> _Wish | None:
        return (self._offers[self.choice.currentIndex()], self.channels_last.isChecked()) if self._offers else None

    def _list_offers(self) -> None:
        if not self.isVisible():
            return
        offers = offers_for(self._workspace, self._selection.layer, self.extent.currentIndex() == 1)
        if offers and offers == self._offers:
            self._fetch()
            return
        self._offers = offers
        self.choice.blockSignals(True)
        self.choice.clear()
        self.choice.addItems([offer.title for offer in offers])
        self.choice.blockSignals(False)
        self.choice.setVisible(bool(offers))
        self._choose()

    def _choose(self) -> None:
        if wish := self._wish:
            self.channels_last.setChecked(wish[0].is_channels_last)
            self.sample.show_text(f"on {wish[0].sample}", theme.MUTED)
        self._run.setVisible(wish is not None and wish[0].sample is not None)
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
    offer, is_channels_last = wish
    try:
        reference, converted = offer.load(progress)
        return study(reference, converted, offer.order(converted.ndim, is_channels_last))
    except InspectorError as error:
        return str(error)
