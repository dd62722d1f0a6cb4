"""The column left of the graph: the passes, and under them the sites and the faults."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter

from ui.panels.faults import FaultsPanel
from ui.panels.sites import SitesPanel
from ui.panels.timeline import Timeline

_SURE_SHARE = 0.56  # of the height, which the passes may have however many sites there are


class SideColumn(QSplitter):
    """A list with nothing in it keeps only its heading. Sizes that the user drags stay until that changes."""

    def __init__(self, timeline: Timeline, sites: SitesPanel, faults: FaultsPanel) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._timeline, self._lists = timeline, (sites, faults)
        self._shared_for: object = None
        for panel in (timeline, *self._lists):
            self.addWidget(panel)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.refresh()

    def refresh(self) -> None:
        are_full = [not each.isHidden() and each.has_content for each in self._lists]
        headings = [0 if each.isHidden() else each.minimumSizeHint().height() for each in self._lists]
        room = self.height() - sum(height for height, is_full in zip(headings, are_full, strict=True) if not is_full)
        spare = max(int(room * _SURE_SHARE), room - self._lists[0].full_height if are_full == [True, False] else 0)
        passes = min(self._timeline.full_height, spare) if any(are_full) else room
        if (state := (are_full, room, passes)) == self._shared_for:
            return
        self._shared_for = state
        share = (room - passes) // max(sum(are_full), 1)
        self.setSizes([passes, *(share if full else height for height, full in zip(headings, are_full, strict=True))])
