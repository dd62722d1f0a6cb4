"""The middle of the window: the graphs, under a banner that says what they show."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QTabBar, QWidget

from inspector.passes.base import counted
from ui.canvas.breadcrumb import Breadcrumb
from ui.canvas.graphs import Graphs
from ui.canvas.legend import Legend
from ui.canvas.navigation import Navigation
from ui.canvas.notice import Notice
from ui.canvas.painting import MARKS
from ui.state.checks import Checks
from ui.state.layer_selection import LayerSelection
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, Label, column, flat_button, holding, row, theme

_ROOM_FOR_WORDS = 880
_MODES = {
    "Changes": "What the step changes, marked on one graph (Ctrl+D)",
    "Side by side": "The graph before the step, or the source, on the left (Ctrl+B)",
    "Result": "The graph that the step leaves (Ctrl+D)",
}


class GraphArea(QWidget):
    def __init__(self, workspace: Workspace, checks: Checks, selection: LayerSelection) -> None:
        super().__init__()
        self._workspace, self._checks = workspace, checks
        self.navigation = Navigation(workspace)
        self.breadcrumb = Breadcrumb(workspace, self.navigation)
        self.graphs, self.legend = Graphs(workspace, checks, self.navigation), Legend(selection)
        self.title, self.note, self.position = ElidedLabel(bold=True), ElidedLabel(), Label(colour=theme.MUTED)
        self.counts = {mark: Label(colour=colour) for mark, (_, colour, _) in MARKS.items()}
        self.notice = Notice(workspace, checks)
        self._stepper = holding(row(self.position, spacing=0))
        self.modes = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        for name, tip in _MODES.items():
            self.modes.setTabToolTip(self.modes.addTab(name), tip)
        self.modes.currentChanged.connect(self._choose_mode)
        parts = self.title, *self.counts.values(), self.note, None, self._stepper, self.modes
        self._banner = holding(row(*parts, margins=(12, 0, 6, 0), spacing=10))
        self._banner.setObjectName("banner")
        self._banner.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._banner.setFixedHeight(self.fontMetrics().height() + 17)
        layout = column(self._banner, self.notice, self.breadcrumb, self.graphs, self.legend, spacing=0)
        layout.setStretchFactor(self.graphs, 1)
        self.setLayout(layout)
        workspace.view_changed.connect(self._show_view)
        workspace.lane.changed.connect(self._show_mode)
        selection.changed.connect(self._show_positions)

    def add_controls(self, actions: Mapping[str, QAction]) -> None:
        self.legend.add_controls(actions["previous_fault"], actions["next_fault"])
        self._stepper.layout().insertWidget(0, flat_button(actions["previous_site"]))  # type: ignore[union-attr]
        self._stepper.layout().addWidget(flat_button(actions["next_site"]))  # type: ignore[union-attr]

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_view()

    def _choose_mode(self, position: int) -> None:
        if view := self._workspace.view:
            mode = list(_MODES)[position]
            is_split = mode == "Side by side"
            self._workspace.show_as(view.shows_changes if is_split else mode == "Changes", is_split)

    def _show_mode(self) -> None:
        """Once the view is made, so that the tab that was clicked stays in front meanwhile."""
        if (view := self._workspace.view) is None or self._workspace.lane.is_busy:
            return
        self.modes.blockSignals(True)
        self.modes.setVisible(view.step.previous is not None)
        self.modes.setTabEnabled(0, view.step.edited_from is not None)
        self.modes.setCurrentIndex(1 if view.beside else 0 if view.shows_changes else 2)
        self.modes.blockSignals(False)

    def _show_view(self) -> None:
        view, is_preview = self._workspace.view, self._workspace.is_previewing
        if view is None:
            return
        step = view.step
        prefix = "Preview: " if is_preview else f"Step {len(step.history) - 1}: " if step.previous else ""
        if not view.shows_changes and step.previous:
            prefix = "With " if is_preview else "After " if step.edited_from else ""
        self.title.show_text(prefix + step.title, theme.ACCENT if is_preview else theme.TEXT)
        has_counts = view.shows_changes and bool(view.drawing.diff)
        for mark, label in self.counts.items():
            count = f"{MARKS[mark][0]} {len(getattr(view.drawing.diff, mark)):,}"
            label.setText(f"{count} {mark}" if self.width() >= _ROOM_FOR_WORDS else count)
            label.setToolTip(f"Nodes {mark}")
            label.setVisible(has_counts)
        idle = "no site is ticked" if len(step.declined) == len(step.sites) else "the graph stays as it is"
        idle = "no change in this body" if view.path else idle
        unchanged = "skipped" if step.skipped else idle if step.sites else "nothing to change"
        note = "" if has_counts else unchanged if view.shows_changes else counted(len(view.drawing.graph), "node")
        self.note.show_text(step.failure or note, theme.BAD if step.failure else theme.MUTED)
        self.note.setVisible(bool(self.note.text()))
        self._stepper.setVisible(view.shows_changes and bool(step.sites))
        self._banner.setProperty("preview", is_preview)
        self._banner.style().polish(self._banner)

    def _show_positions(self) -> None:
        view, site = self._workspace.view, self._workspace.site
        if view is None:
            return
        self.legend.refresh(self._checks.report is not None and not view.shows_changes)
        sites = view.step.sites
        is_chosen = site is not None and site in sites
        self.position.setText(
            f"site {sites.index(site) + 1} of {len(sites)}" if is_chosen else counted(len(sites), "site")
        )
