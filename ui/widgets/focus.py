"""One mark for the widget that has the keyboard, whatever its kind."""

from PySide6.QtCore import QEvent, QObject, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QRegion
from PySide6.QtWidgets import QApplication, QWidget

from ui.widgets import theme

_WIDTH = 3


class FocusRing(QWidget):
    """Lies on the edge of its parent, for as long as that has the focus."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        parent.installEventFilter(self)
        self._fit(parent)
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self._fit(watched)
        elif event.type() == QEvent.Type.FocusOut:
            watched.removeEventFilter(self)
            self.hide()
            self.deleteLater()
        return False

    def _fit(self, parent: QWidget) -> None:
        self.setGeometry(area := parent.rect())
        self.setMask(QRegion(area) - QRegion(area.adjusted(_WIDTH + 1, _WIDTH + 1, -_WIDTH - 1, -_WIDTH - 1)))

    def paintEvent(self, event: QPaintEvent) -> None:
        """The inner line keeps it apart from a button of its own colour."""
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for colour, width, inset in ((theme.PANEL, 1, 2.5), (theme.ACCENT, 2, 1)):
                painter.setPen(QPen(colour, width))
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(inset, inset, -inset, -inset), 4, 4)


class FocusMarker(QObject):
    """Rings the focused widget of a window and its dialogs, once the Tab key has been used there."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow)

    def _follow(self, old: QWidget | None, new: QWidget | None) -> None:
        if new is None or QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            return
        window = new.window()
        is_ours = self.parent() in (window, window.parent())
        if is_ours and window.testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange):
            FocusRing(new)
