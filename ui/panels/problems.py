"""Every op that will not convert, grouped by op, and the ways to leave them out."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QPushButton, QStackedWidget, QTreeWidget, QTreeWidgetItem

from inspector.conversion.problems import Cut, by_op, suggest_cut
from inspector.conversion.work import Ability
from inspector.passes.base import counted
from ui.jobs.lane import Lane
from ui.state import stepping
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, column, empty_state, holding, row, tooltip
from ui.widgets.copying import offer_copying
from ui.widgets.name_cells import NameCells

_MOST_LISTED = 200


class ProblemsPanel(QStackedWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._lane = workspace, Lane(self)
        self._cut: Cut | None = None
        self.tree = QTreeWidget()
        offer_copying(self.tree)
        self.tree.setHeaderLabels(["op and node", "reason"])
        self.tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        self.tree.setColumnWidth(0, 380)
        self._advice, self.cut_button = ElidedLabel(), QPushButton("Reopen the largest part")
        self.split_button = QPushButton("Split around them")
        self.split_button.setToolTip("Take these nodes out as a step, and keep both the head and the tail")
        self.split_button.clicked.connect(lambda: stepping.split(workspace, [each.node for each in workspace.problems]))
        workspace.lane.changed.connect(self._enable)
        offer = row(self.split_button, self.cut_button, self._advice, None, margins=(12, 4, 12, 6))
        self.tree.setItemDelegateForColumn(0, NameCells(self.tree))
        self._empty = empty_state()
        self.addWidget(self._empty)
        self.addWidget(holding(column(self.tree, offer, spacing=0)))
        self.tree.currentItemChanged.connect(self._jump)
        self.tree.itemClicked.connect(self._jump)
        self.cut_button.clicked.connect(self._reopen)
        workspace.opened.connect(self._refresh)
        workspace.surveyed.connect(self._refresh)

    @property
    def has_content(self) -> bool:
        return bool(self._workspace.problems)

    def _enable(self) -> None:
        self.split_button.setEnabled(not self._workspace.is_editing)

    def _jump(self, item: QTreeWidgetItem | None) -> None:
        if item is not None:
            self._workspace.select(item.data(0, Qt.ItemDataRole.UserRole))

    def _reopen(self) -> None:
        request, cut = self._workspace.request, self._cut
        if request is not None and cut is not None:
            inputs = dict.fromkeys(cut.inputs) or request.inputs
            self._workspace.open(replace(request, inputs=inputs, outputs=cut.outputs or request.outputs))

    def _refresh(self) -> None:
        problems, work = self._workspace.problems, self._workspace.work
        is_known = self._workspace.is_surveyed
        title = work.target.title if work else ""
        self._empty.setText(f"Every op of this model can be converted for {title}." if is_known else "Working it out…")
        self.split_button.setText(f"Split around {'them' if problems[1:] else 'it'}")
        can_convert = self._workspace.can(Ability.CONVERT) and self._workspace.can(Ability.RUN)
        self.split_button.setVisible(can_convert)
        self.tree.clear()
        for op, group in by_op(problems).items():
            heading = QTreeWidgetItem(self.tree, [f"{op}  ({counted(len(group), 'node')})"])
            heading.setData(0, Qt.ItemDataRole.UserRole, group[0].node)
            bold = heading.font(0)
            bold.setBold(True)
            heading.setFont(0, bold)
            for problem in group[:_MOST_LISTED]:
                item = QTreeWidgetItem(heading, [problem.node, problem.reason])
                item.setData(0, Qt.ItemDataRole.UserRole, problem.node)
                item.setToolTip(1, tooltip(problem.reason))
            if len(group) > _MOST_LISTED:
                QTreeWidgetItem(heading, [f"and {len(group) - _MOST_LISTED:,} more", "`inspector info` lists them all"])
        self.tree.expandAll()
        self.setCurrentIndex(int(bool(problems)))
        self._lane.cancel()
        self._show_cut(None)
        if work and problems and can_convert:
            self._lane.submit(lambda progress: suggest_cut(work.steps[0].model, problems), self._show_cut)

    def _show_cut(self, cut: Cut | None) -> None:
        self._cut = cut
        self.cut_button.setVisible(cut is not None)
        self._advice.setVisible(cut is not None)
        if cut is not None:
            self._advice.show_text(f"{counted(cut.kept, 'node')} can be kept with  {cut}")
