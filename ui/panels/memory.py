"""The memory plan of the step on screen: which tensor has which block when, and what that saves."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QTabWidget, QWidget

from inspector.passes.base import counted
from inspector.passes.memory_blocks import Plan, size_text
from inspector.passes.plan_memory import plan_among
from ui.panels.memory_chart import MemoryChart
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, Label, column, holding, row, theme, tooltip

_PREVIEW = "A preview, not written to the file: a runtime plans its memory itself at load."
_KEY = "A bar is a tensor's lifetime, filled for the share of its block that it uses."
_HINT = "Click a bar to select its node. Scroll to zoom."
_FIGURES = {
    "Peak before": "Every tensor has memory of its own.",
    "Peak after": "The sum of the blocks.",
    "Most live at once": "No plan for this order of the nodes can need less.",
}


class MemoryPanel(QWidget):
    """Adds itself to `tabs`, and shows there while there is a plan."""

    def __init__(self, workspace: Workspace, tabs: QTabWidget) -> None:
        super().__init__()
        self._workspace, self._tabs = workspace, tabs
        self.plan: Plan | None = None
        self.chart, self.readout = MemoryChart(), ElidedLabel(_HINT, theme.MUTED)
        self.heading, self.note = Label(bold=True), Label(colour=theme.MUTED, wrap=True)
        self.figures = {title: Label(bold=True) for title in _FIGURES}
        grid = QGridLayout()
        grid.setVerticalSpacing(3)
        for position, (title, figure) in enumerate(self.figures.items()):
            label = Label(title, theme.MUTED)
            label.setToolTip(tooltip(_FIGURES[title]))
            grid.addWidget(label, position, 0)
            grid.addWidget(figure, position, 1, Qt.AlignmentFlag.AlignRight)
        side = holding(column(self.heading, grid, self.note, None, Label(_KEY, theme.MUTED, wrap=True)))
        side.setFixedWidth(266)
        plot = column(self.chart, self.chart.scroll_bar, self.readout, spacing=2)
        self.setLayout(row(side, plot, margins=(12, 6, 14, 4), spacing=24))
        tabs.setTabVisible(tabs.addTab(self, "Memory"), False)
        self.chart.chosen.connect(workspace.select)
        self.chart.pointed.connect(self._describe)
        workspace.view_changed.connect(self._refresh)
        workspace.selection_changed.connect(self._follow_selection)

    def _refresh(self) -> None:
        view = self._workspace.view
        plan = plan_among(view.step.sites, view.step.declined) if view else None
        if plan is self.plan:
            return
        self.plan = plan
        if plan is None and self._tabs.currentWidget() is self:
            self._tabs.setCurrentIndex(0)
        self._tabs.setTabVisible(self._tabs.indexOf(self), plan is not None)
        if plan is None:
            return
        self.heading.setText(
            f"{counted(len(plan.lifetimes), 'tensor')} in {counted(len(plan.blocks), plan.block_noun)}"
        )
        for figure, size in zip(self.figures.values(), (plan.before, plan.after, plan.live.max()), strict=True):
            figure.setText(size_text(size))
        self.note.setText(f"{plan.remark} {_PREVIEW}".strip())
        self.chart.show_plan(plan)
        self._follow_selection()
        if view and view.shows_changes:  # after Run all, the problems or the verdict matter more
            self._tabs.setCurrentWidget(self)

    def _follow_selection(self) -> None:
        if self.plan is not None:
            self.chart.mark(self._workspace.selected)
            self._describe(-1)

    def _describe(self, index: int) -> None:
        """The tensor under the mouse, or else the selected node's."""
        plan, index = self.plan, index if index >= 0 else next(iter(self.chart.marked), -1)
        if plan is None or index < 0:
            self.readout.show_text(_HINT, theme.MUTED)
            return
        each = plan.lifetimes[index]
        place = f"{plan.extent_text(each.extent)} in {plan.block_noun} {plan.assigned[index]}"
        self.readout.show_text(f"{each.tensor}: {place}, live until {plan.nodes[each.last]}")
