"""The status bar: the last message, or what is running and a way to stop it."""

from collections.abc import Sequence

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QPushButton, QStatusBar

from ui.jobs.lane import Lane
from ui.widgets import ElidedLabel, holding, row, theme

_FLICKER_MILLISECONDS = 200


class StatusBar(QStatusBar):
    def __init__(self, lanes: Sequence[Lane]) -> None:
        super().__init__(sizeGripEnabled=False)
        self._lanes = lanes
        self.message, self.activity = ElidedLabel(colour=theme.MUTED), ElidedLabel(colour=theme.MUTED)
        self.message.pad(10, 0, 0, 0)
        bar = QProgressBar(maximum=0, textVisible=False)
        bar.setFixedWidth(140)
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.clicked.connect(self.cancel)
        self._running = holding(row(self.activity, bar, self.cancel_button, margins=(0, 0, 8, 0), spacing=10))
        self._running.hide()
        self.addWidget(self.message, 1)
        self.addPermanentWidget(self._running)
        self.setFixedHeight(self.fontMetrics().height() + 14)
        self._delay = QTimer(self, singleShot=True, interval=_FLICKER_MILLISECONDS)
        self._delay.timeout.connect(self._running.show)
        for lane in lanes:
            lane.changed.connect(self._refresh)

    @property
    def is_busy(self) -> bool:
        return any(lane.is_busy for lane in self._lanes)

    def say(self, text: str) -> None:
        self.message.show_text(text, theme.MUTED)

    def cancel(self) -> None:
        for lane in self._lanes:
            lane.cancel()
        self.say("Cancelled.")

    def _refresh(self) -> None:
        self.activity.setText(next((f"{lane.activity}…" for lane in self._lanes if lane.is_busy and lane.activity), ""))
        if not self.is_busy:
            self._delay.stop()
            self._running.hide()
        elif self._running.isHidden() and not self._delay.isActive():
            self._delay.start()
