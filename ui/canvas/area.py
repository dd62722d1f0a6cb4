"""The middle of the window: the graphs, under a banner that says what they show."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QWidget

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

_ROOM_FOR_WORDS = 820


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
        self._bar = row(
            self.title, *self.counts.values(), self.note, None, self._stepper, margins=(12, 5, 8, 5), spacing=14
        )
        self._banner = holding(self._bar)
        self._banner.setObjectName("banner")
        self._banner.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._banner.setFixedHeight(self.fontMetrics().height() + 20)
        layout = column(self._banner, self.notice, self.breadcrumb, self.graphs, self.legend, spacing=0)
        layout.setStretchFactor(self.graphs, 1)
        self.setLayout(layout)
        workspace.view_changed.connect(self._show_view)
        selection.changed.connect(self._show_positions)

    def add_controls(self, actions: Mapping[str, QAction]) -> None:
        for name in ("show_changes", "side_by_side"):
            self._bar.insertWidget(self._bar.count() - 1, flat_button(actions[name]))
        self.legend.add_controls(actions["previous_fault"], actions["next_fault"])
        self._stepper.layout().insertWidget(0, flat_button(actions["previous_site"]))  # type: ignore[union-attr]
        self._stepper.layout().addWidget(flat_button(actions["next_site"]))  # type: ignore[union-attr]

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_view()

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
