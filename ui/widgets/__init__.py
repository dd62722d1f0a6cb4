"""Small widgets that the panels share. Names come from the model, so every one of these shows text as text."""

import html

import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QColor, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QListWidget,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ui.widgets import theme
from ui.widgets.copying import offer_copying
from ui.widgets.name_cells import NameCells

Item = QWidget | QLayout | None
"""None is stretchable space."""


class Label(QLabel):
    def __init__(self, text: str = "", colour: QColor = theme.TEXT, bold: bool = False, wrap: bool = False) -> None:
        super().__init__()
        self._bold, self.colour, self._padding = bold, colour, ""
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.show_text(text, colour)
        theme.follow(self._restyle)

    def show_text(self, text: str, colour: QColor = theme.TEXT) -> None:
        self.setText(text)
        if colour is not self.colour:
            self.colour = colour
            self._restyle()

    def pad(self, left: int, top: int, right: int, bottom: int) -> None:
        """In the style sheet, since a change of theme resets a label's own margins."""
        self._padding = f"padding: {top}px {right}px {bottom}px {left}px;"
        self.setIndent(0)
        self._restyle()

    def _restyle(self) -> None:
        weight = "bold" if self._bold else "normal"
        self.setStyleSheet(f"QLabel {{ color: {self.colour.name()}; font-weight: {weight}; {self._padding} }}")


class ElidedLabel(Label):
    """Gives way when space is short, instead of widening its panel."""

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def show_text(self, text: str, colour: QColor = theme.TEXT) -> None:
        super().show_text(text, colour)
        self.setToolTip(tooltip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.contentsRect().width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.contentsRect(), int(self.alignment()), text)


class TabCorner(QWidget):
    """Takes the room that the tabs leave. A plain corner widget would push them out of sight instead."""

    def __init__(self, tabs: QTabWidget, content: QWidget) -> None:
        super().__init__()
        self._tabs = tabs
        self.setLayout(row(content))
        tabs.setCornerWidget(self)

    def sizeHint(self) -> QSize:
        wanted, room = super().sizeHint(), self._tabs.width() - self._tabs.tabBar().sizeHint().width() - 12
        return QSize(max(min(wanted.width(), room), self.minimumSizeHint().width()), wanted.height())


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def keys_text(keys: str) -> str:
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)


def flat_button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    button.setProperty("flat", True)
    return button


def row(*items: Item, margins: tuple[int, int, int, int] = (0, 0, 0, 0), spacing: int = 8) -> QBoxLayout:
    return _fill(QHBoxLayout(), items, margins, spacing)


def column(*items: Item, margins: tuple[int, int, int, int] = (0, 0, 0, 0), spacing: int = 6) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, margins, spacing)


def _fill(layout: QBoxLayout, items: tuple[Item, ...], margins: tuple[int, int, int, int], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


def holding(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def empty_state(text: str = "") -> Label:
    label = Label(text, theme.MUTED, wrap=True)
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    label.setMargin(24)
    return label


def sentence_list() -> QListWidget:
    """A list whose items wrap."""
    items = QListWidget()
    offer_copying(items)
    items.setItemDelegate(NameCells(items))
    items.setWordWrap(True)
    items.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    items.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    items.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
    items.setResizeMode(QListWidget.ResizeMode.Adjust)
    items.setStyleSheet("QListView { padding: 0 8px; } QListView::item { padding: 4px 0; }")
    return items


class StillPlot(pg.PlotWidget):
    """A plot to read and click, not to drag. Its owner draws its curves again when the theme changes."""

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # no key does anything here
        self.setAntialiasing(True)
        for axis in map(self.getAxis, ("left", "bottom")):
            axis.setStyle(tickFont=theme.font(10), tickLength=0, maxTextLevel=0)
            axis.enableAutoSIPrefix(False)
        theme.follow(self._restyle)

    def _restyle(self) -> None:
        self.setBackground(theme.PANEL)
        for axis in map(self.getAxis, ("left", "bottom")):
            axis.setPen(theme.LINE)
            axis.setTextPen(theme.MUTED)
