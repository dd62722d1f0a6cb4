"""The tabs under the graph, which take no more than their own row while the one in front has nothing to show."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QTabWidget

_UNLIMITED = 2**24 - 1


class Drawer(QTabWidget):
    """A panel says that it has nothing to show with a false `has_content`."""

    opened = Signal()

    def __init__(self) -> None:
        super().__init__(documentMode=True)
        self.is_open, self.can_collapse = True, True
        self.open_height = 0
        """What it had when it was last collapsed."""
        self._wish: bool | None = None
        self.tabBar().setToolTip("Click the tab in front to fold this panel away, or to bring it back")
        self.tabBarClicked.connect(self._click)
        self.currentChanged.connect(self.refresh)

    def keep_open(self, wish: bool | None) -> None:
        """With None, the panel in front decides."""
        self._wish = wish
        self.refresh()

    def refresh(self) -> None:
        is_wanted = getattr(self.currentWidget(), "has_content", True) if self._wish is None else self._wish
        is_open, pages = (
            is_wanted or not self.can_collapse,
            self.findChild(QStackedWidget, "qt_tabwidget_stackedwidget"),
        )
        if is_open == self.is_open or pages is None:
            return
        if not is_open and self.isVisible():
            self.open_height = self.height()
        self.is_open, row_height = is_open, self.tabBar().sizeHint().height() + 2
        pages.setVisible(is_open)  # or Tab would stop at widgets that nobody sees
        self.setMinimumHeight(0 if is_open else row_height)
        self.setMaximumHeight(_UNLIMITED if is_open else row_height)
        if is_open:
            self.opened.emit()

    def _click(self, position: int) -> None:
        if position >= 0:
            self.keep_open(position != self.currentIndex() or not self.is_open)
