"""Where the window and its three docks are, from one start to the next."""

from PySide6.QtCore import QByteArray, QObject, QPointF, QSettings, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

from ui.panels.drawer import Drawer
from ui.widgets import theme

_PLACES = {
    "Passes": Qt.DockWidgetArea.LeftDockWidgetArea,
    "Details": Qt.DockWidgetArea.RightDockWidgetArea,
    "Results": Qt.DockWidgetArea.BottomDockWidgetArea,
}
_LOW_WINDOW = 820
_RESULTS_HEIGHT = 200


class _Grip(QWidget):
    """In place of a title bar, which would repeat the tabs and take a row from them."""

    HEIGHT = 7

    def sizeHint(self) -> QSize:
        return QSize(40, self.HEIGHT)

    minimumSizeHint = sizeHint

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.BOX_BORDER)
            for offset in range(-10, 11, 5):
                painter.drawEllipse(QPointF(self.width() / 2 + offset, 4), 1.1, 1.1)


class _Dock(QDockWidget):
    def paintEvent(self, event: QPaintEvent) -> None:
        """With a grip for its title bar, a floating dock gets no frame from Qt or the system."""
        if self.isFloating():
            with QPainter(self) as painter:
                painter.setPen(theme.EDGE)
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))


class Docks(QObject):
    changed = Signal()

    def __init__(self, window: QMainWindow, passes: QWidget, details: QWidget, results: Drawer) -> None:
        super().__init__(window)
        self._window, self._are_out, self._drawer = window, False, results
        self._docks = {name: _Dock(name, window) for name in _PLACES}
        for (name, dock), content in zip(self._docks.items(), (passes, details, results), strict=True):
            grip = _Grip()
            grip.setToolTip("Drag to move this panel, or double-click to give it a window. View > Panels hides it")
            grip.setCursor(Qt.CursorShape.OpenHandCursor)
            dock.setObjectName(name)
            dock.setTitleBarWidget(grip)
            dock.setWidget(content)
            dock.hide()
            dock.toggleViewAction().toggled.connect(self.changed)
            window.addDockWidget(_PLACES[name], dock)
        self._docks["Results"].dockLocationChanged.connect(self._follow_the_drawer)
        results.opened.connect(self._make_room)

    def _follow_the_drawer(self, place: Qt.DockWidgetArea) -> None:
        """Anywhere but above or below the graph, it would make no room by collapsing."""
        self._drawer.can_collapse = place in (_PLACES["Results"], Qt.DockWidgetArea.TopDockWidgetArea)
        self._drawer.refresh()

    def _make_room(self) -> None:
        dock = self._docks["Results"]
        dock.layout().activate()  # type: ignore[union-attr]
        height = max(self._drawer.open_height + _Grip.HEIGHT, _RESULTS_HEIGHT)
        self._window.resizeDocks([dock], [height], Qt.Orientation.Vertical)

    def put_away(self) -> None:
        self.remember()
        self._are_out = False
        for dock in self._docks.values():
            dock.hide()

    def place_window(self) -> None:
        if not self._window.restoreGeometry(_saved("geometry")):
            room = self._window.screen().availableSize() - QSize(16, 40)  # for the frame
            self._window.resize(room.boundedTo(QSize(1560, 940)))

    def bring_out(self) -> None:
        """The docks wait for the first model."""
        self._are_out = True
        if not self._window.restoreState(_saved("docks")):
            self.reset()

    def remember(self) -> None:
        QSettings().setValue("geometry", self._window.saveGeometry())
        if self._are_out:
            QSettings().setValue("docks", self._window.saveState())

    def reset(self) -> None:
        window, (passes, details, _) = self._window, self._docks.values()
        for name, dock in self._docks.items():
            dock.setFloating(False)
            window.removeDockWidget(dock)
            window.addDockWidget(_PLACES[name], dock)
            dock.show()
        # On a low screen the passes need the whole height more than the layers need the whole width.
        is_low = window.height() < _LOW_WINDOW
        window.setCorner(Qt.Corner.BottomLeftCorner, _PLACES["Passes" if is_low else "Results"])
        window.resizeDocks([passes, details], [272, 364] if is_low else [280, 380], Qt.Orientation.Horizontal)
        self._drawer.keep_open(None)
        self._drawer.open_height = 0
        self._make_room()

    def is_shown(self, name: str) -> bool:
        return not self._docks[name].isHidden()

    def toggle(self, name: str) -> None:
        self._docks[name].setVisible(not self.is_shown(name))

    def reveal(self, panel: QWidget) -> None:
        """Brings a tab to the front, with its dock."""
        for dock in self._docks.values():
            if isinstance(tabs := dock.widget(), QTabWidget) and tabs.indexOf(panel) >= 0:
                tabs.setCurrentWidget(panel)
                dock.show()
                dock.raise_()
                if tabs is self._drawer:
                    self._drawer.keep_open(True)


def _saved(key: str) -> QByteArray:
    value = QSettings().value(key)
    return value if isinstance(value, QByteArray) else QByteArray()
