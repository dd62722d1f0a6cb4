"""Every batch-norm fold up to the step on screen in one table, with the batch norms that stay."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from inspector.compare.reports.numbers import error_text
from inspector.compare.reports.report import Layer
from inspector.conversion.folds import folding_steps, folds_of
from inspector.conversion.steps import Step
from inspector.passes.base import Site, counted
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, column, theme
from ui.widgets.tables import Column, Table


@dataclass(frozen=True, eq=False)
class FoldRow:
    """A fold, or with no `site` a batch norm that the pass refused."""

    position: int
    """Of its step in the history. The step itself would be kept alive by its own rows."""
    site: Site | None
    layer: str
    folded: str
    remark: str
    is_folded: bool = False
    epsilon: float | None = None
    scales: tuple[float, ...] = ()
    hint: str = ""


class FoldsPanel(QWidget):
    """Adds itself to `tabs`, and shows there once the pass has run. What needs a look comes first."""

    def __init__(self, workspace: Workspace, checks: Checks, tabs: QTabWidget) -> None:
        super().__init__()
        self._workspace, self._checks, self._tabs, self.lane = workspace, checks, tabs, Lane(self)
        self._rounds: list[Step] = []
        self._wants_first = False
        self._rows: WeakKeyDictionary[Step, list[FoldRow]] = WeakKeyDictionary()
        self.headline = ElidedLabel()
        self.headline.pad(12, 2, 12, 3)
        self.table = Table(self._columns(), sortable=True, tint=self._tint)
        self.setLayout(column(self.headline, self.table, spacing=0))
        tabs.setTabVisible(tabs.addTab(self, "Folds"), False)
        self.table.chosen.connect(self._go_to)
        workspace.view_changed.connect(self._refresh)
        workspace.selection_changed.connect(self._follow_selection)
        checks.changed.connect(self._show_rows)

    def _columns(self) -> list[Column]:
        def scales(row: FoldRow) -> str:
            return f"{row.scales[0]:.3g} to {row.scales[1]:.3g}" if row.scales else ""

        def error(row: FoldRow) -> float:
            layer = self._layer(row)
            return -1 if layer is None else math.inf if layer.local_error is None else layer.local_error

        return [
            Column("layer", lambda row: row.layer, 20),
            Column("batch norm", lambda row: row.folded, 20),
            Column("epsilon", lambda row: error_text(row.epsilon), 8, sort_key=lambda row: row.epsilon or 0),
            Column("scale", scales, 14, sort_key=lambda row: max(map(abs, row.scales or [0]))),
            Column("local error", self._error_text, 11, sort_key=error, colour=self._error_colour),
            Column(
                "warning, or why it is not folded",
                lambda row: row.remark,
                sort_key=lambda row: (not row.remark, not row.is_folded, row.remark),
                colour=lambda row: theme.WARNING if row.is_folded else None,
                hint=lambda row: row.hint or row.remark,
            ),
        ]

    def resizeEvent(self, event: QResizeEvent) -> None:
        for position in (0, 1):
            self.table.setColumnWidth(position, self.width() // 6)

    def go_to_first(self) -> None:
        """To the row that most needs a look, once the rows are there."""
        self._wants_first = True
        self._show_rows()

    def _step(self, row: FoldRow) -> Step | None:
        return next((step for step in self._rounds if len(step.history) - 1 == row.position), None)

    def _layer(self, row: FoldRow) -> Layer | None:
        step = self._step(row)
        return self._checks.site_layers_of(step).get(row.site.id) if step and row.site and row.is_folded else None

    def _status(self, row: FoldRow) -> str | None:
        return layer.status if (layer := self._layer(row)) else None

    def _error_text(self, row: FoldRow) -> str:
        if (layer := self._layer(row)) is None:
            return "not measured" if row.is_folded else ""
        if layer.status == "unchecked":
            return "? unchecked"
        return f"{'✕' if layer.status == 'fault' else '✓'} {error_text(layer.local_error, 0) or layer.status}"

    def _error_colour(self, row: FoldRow) -> QColor:
        colours = {"fault": theme.BAD, "ok": theme.GOOD, "inherited": theme.GOOD}
        return colours.get(self._status(row) or "", theme.MUTED)

    def _tint(self, row: FoldRow) -> QColor | None:
        is_warned = row.is_folded and row.remark
        return theme.BAD_TINT if self._status(row) == "fault" else theme.WARNING_TINT if is_warned else None

    def _refresh(self) -> None:
        view = self._workspace.view
        rounds = folding_steps(view.step) if view else []
        if rounds == self._rounds:
            return
        is_new, self._rounds = not self._rounds, rounds
        if not rounds and self._tabs.currentWidget() is self:
            self._tabs.setCurrentIndex(0)
        self._tabs.setTabVisible(self._tabs.indexOf(self), bool(rounds))
        if is_new and view and view.shows_changes and view.step in rounds and view.step.sites:
            self._tabs.setCurrentWidget(self)
        missing = [step for step in rounds if step not in self._rows]

        def done(found: dict[Step, list[FoldRow]]) -> None:
            self._rows.update(found)
            self._show_rows()

        if missing:
            self.lane.replace(partial(_rows_by_step, missing), done)
        self._show_rows()

    def _show_rows(self) -> None:
        if any(step not in self._rows for step in self._rounds):
            self.headline.show_text("Working it out…", theme.MUTED)
            self.table.show_rows([])
            return
        # A later round sees again whatever an earlier one has left.
        rows = [row for step in self._rounds for row in self._rows[step] if row.is_folded or step is self._rounds[-1]]
        rows.sort(key=lambda row: (self._status(row) != "fault", not row.remark, not row.is_folded))
        self.table.show_rows(rows, self.table.selected)
        self._show_headline(rows)
        wants_first, self._wants_first = self._wants_first, False
        if wants_first and rows and rows[0].site:
            self._go_to(rows[0])

    def _show_headline(self, rows: list[FoldRow]) -> None:
        folds = [row for row in rows if row.is_folded]
        statuses = [self._status(row) for row in folds]
        wrong, right = statuses.count("fault"), statuses.count("ok") + statuses.count("inherited")
        unknown = "being measured" if self._checks.lane.is_busy else "not measured"
        counts = {
            "at fault": wrong,
            "within tolerance": right,
            unknown: len(folds) - wrong - right,
            "with a warning": sum(bool(row.remark) for row in folds),
        }
        text = f"{counted(len(folds), 'fold')}: {', '.join(f'{n} {what}' for what, n in counts.items() if n)}."
        if failure := next((step.failure for step in self._rounds if step.failure), None):
            self.headline.show_text(failure, theme.BAD)
        elif not rows:
            self.headline.show_text("There is no batch norm to fold in this model.", theme.MUTED)
        else:
            left = f"{len(rows) - len(folds)} not folded." * (len(rows) > len(folds))
            self.headline.show_text(f"{text * bool(folds)} {left}".strip(), theme.BAD if wrong else theme.TEXT)

    def _follow_selection(self) -> None:
        site, node = self._workspace.site, self._workspace.selected
        rows = (row for row in self.table.rows if (row.site is site if row.site else row.folded == node))
        if self.table.selected is not None:  # otherwise the table would scroll away from its warnings
            self.table.select(next(rows, None))

    def _go_to(self, row: FoldRow) -> None:
        workspace, step = self._workspace, self._step(row)

        def select() -> None:
            if row.site:
                workspace.select_site(row.site)
            else:
                workspace.select(row.folded)
            self.table.select(row)

        if step and workspace.view and not (workspace.view.step is step and workspace.view.shows_changes):
            workspace.show_step(step, then=select)
        else:
            select()


def _rows_by_step(steps: list[Step], progress: Progress) -> dict[Step, list[FoldRow]]:
    return {step: list(progress.through(_rows_of(step))) for step in steps}


def _rows_of(step: Step) -> Iterator[FoldRow]:
    folds, position = folds_of(step), len(step.history) - 1
    for site in step.sites if not step.failure else ():
        row = partial(FoldRow, position, site, site.detail.layer, ", ".join(site.detail.folded))
        if fold := folds.get(site):
            remark = "⚠ " * bool(fold.warnings) + ", ".join(warning.brief for warning in fold.warnings)
            yield row(remark, True, fold.epsilon, fold.scales, "\n".join(warning.text for warning in fold.warnings))
        else:
            yield row("Not folded: it is unticked")
    for refusal in step.refusals:
        yield FoldRow(position, None, "", refusal.nodes[0], f"Not folded: {refusal.reason}")
