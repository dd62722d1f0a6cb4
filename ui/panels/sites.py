"""The sites of the pass on screen, and the places where it refused."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QListWidgetItem, QWidget

from inspector.compare.reports.numbers import error_text
from inspector.passes.base import Site
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, Label, column, row, sentence_list, theme, tooltip
from ui.widgets.tables import Column, Table

_MOST_REFUSALS = 500


class SitesPanel(QWidget):
    def __init__(self, workspace: Workspace, checks: Checks) -> None:
        super().__init__()
        self._workspace, self._checks = workspace, checks
        self.table = Table(
            [
                Column(
                    "",
                    lambda site: site.title,
                    checked=lambda site: site.id not in workspace.declined if workspace.is_previewing else None,
                    colour=lambda site: theme.MUTED if site.id in workspace.declined else None,
                    hint=lambda site: f"{site.title}\n{site.explanation}",
                ),
                Column("", self._error_text, 7, right=True, colour=self._error_colour),
            ],
            header=False,
        )
        self.refusals = sentence_list()
        self.refusals_title = Label(colour=theme.WARNING, bold=True)
        self.refusals_title.pad(12, 2, 12, 0)
        self._errors_title, self._empty = Label("local error", theme.MUTED), ElidedLabel()
        self.warning = Label(colour=theme.WARNING, wrap=True)
        self.warning.pad(12, 0, 12, 0)
        self.warning.hide()
        heading = row(Label("Sites", bold=True), None, self._empty, self._errors_title, margins=(12, 6, 14, 2))
        layout = column(heading, self.warning, self.table, self.refusals_title, self.refusals, spacing=4)
        for widget, share in ((self.table, 2), (self.refusals, 1)):
            layout.setStretchFactor(widget, share)
            widget.setMinimumHeight(54)
        layout.addStretch()
        self.setLayout(layout)
        self.table.chosen.connect(workspace.select_site)
        self.table.toggled.connect(workspace.toggle_site)
        self.refusals.itemClicked.connect(lambda item: workspace.select(item.data(Qt.ItemDataRole.UserRole)))
        workspace.view_changed.connect(self._refresh)
        workspace.selection_changed.connect(lambda: self.table.select(workspace.site))
        checks.changed.connect(self._show_errors)

    @property
    def has_content(self) -> bool:
        return bool(self.table.rows or self.refusals.count())

    @property
    def full_height(self) -> int:
        """With every site in sight, and some lines for each refusal."""
        lines = 5 * self.refusals.count() + 4 * (not self.warning.isHidden())
        return (
            self.minimumSizeHint().height() + self.table.verticalHeader().length() + lines * self.fontMetrics().height()
        )

    def _error_text(self, site: Site) -> str:
        layer = self._checks.site_layers.get(site.id)
        if layer is None:
            return ""
        return ("✕ " if layer.status == "fault" else "") + (error_text(layer.local_error, 0) or layer.status)

    def _error_colour(self, site: Site) -> QColor:
        layer = self._checks.site_layers.get(site.id)
        return {"fault": theme.BAD, "unchecked": theme.MUTED}.get(layer.status if layer else "", theme.GOOD)

    def _show_errors(self) -> None:
        has_errors = bool(self.table.rows and self._checks.site_layers)
        self._errors_title.setVisible(has_errors)
        self.table.setColumnHidden(1, not has_errors)
        self.table.viewport().update()

    def _refresh(self) -> None:
        view, work = self._workspace.view, self._workspace.work
        if view is None or work is None:
            return
        step = view.step
        is_about_a_pass = view.shows_changes or self._workspace.is_previewing
        sites, refusals = (step.sites, step.refusals) if is_about_a_pass else ((), ())
        self.table.show_rows(sites, self._workspace.site)
        self.table.setVisible(bool(sites))
        self.warning.setText(f"⚠ {step.action.warning}." if sites and step.action and step.action.warning else "")
        self.warning.setVisible(bool(self.warning.text()))
        self._empty.setVisible(not sites)
        unchanged = "the pass was skipped" if step.skipped else "nothing to change"
        idle = "select a pass" if work.passes and work.passes.recipe.passes else "no passes to run"
        self._empty.show_text(unchanged if is_about_a_pass else idle, theme.MUTED)
        self.refusals.clear()
        for refusal in refusals[:_MOST_REFUSALS]:
            item = QListWidgetItem(f"{refusal.title}\n{refusal.reason}", self.refusals)
            item.setToolTip(tooltip(item.text()))
            item.setData(Qt.ItemDataRole.UserRole, refusal.nodes[0])
        if refusals:
            self.refusals_title.setText(f"{step.action.refusals_title if step.action else 'Refused'} ({len(refusals)})")
        self.refusals_title.setVisible(bool(refusals))
        self.refusals.setVisible(bool(refusals))
        self._show_errors()
