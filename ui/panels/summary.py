"""The model in figures from step to step, and the ops of the step on screen against the source's."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QWidget

from inspector.conversion.steps import Step
from inspector.conversion.summary import Summary, summarise
from inspector.passes.base import counted
from inspector.passes.memory_blocks import size_text
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, column, theme
from ui.widgets.tables import Column, Table

_COUNTED = "MACs are those of convolutions, matrix products and recurrent layers"
_SIDES = ("source", "before", "now")


class SummaryPanel(QWidget):
    def __init__(self, workspace: Workspace, checks: Checks) -> None:
        super().__init__()
        self._workspace, self.lane = workspace, Lane(self)
        self._summaries: dict[object, Summary] = {}
        """By model, which a step that changes nothing shares with the one before."""
        self._feed: object = None
        self._counted: list[Summary | None] = [None] * 3
        """The source, the step before and the step on screen."""
        self.steps = Table(
            [
                Column("step", self._title, hint=lambda step: step.title),
                Column("nodes", lambda step: f"{step.node_count:,}", 6, right=True),
                self._figure("parameters", 11, lambda summary: f"{summary.parameters:,}"),
                self._figure("weights", 9, lambda summary: size_text(summary.size)),
                self._figure("MACs", 20, lambda summary: summary.macs_text),
            ]
        )
        self.ops = Table(
            [
                Column("op", str),
                *(self._op_column(title, partial(self._count, place), "{:,}") for place, title in enumerate(_SIDES)),
                self._op_column("change", lambda op: self._count(2, op) - self._count(1, op), "{:+,}"),
            ],
            sortable=True,
            empty="Counting…",
        )
        self.note = ElidedLabel()
        self.note.pad(12, 2, 12, 4)
        tables = QSplitter(childrenCollapsible=False)
        tables.addWidget(self.steps)
        tables.addWidget(self.ops)
        tables.setSizes([5900, 4100])
        layout = column(tables, self.note, spacing=0)
        layout.setStretchFactor(tables, 1)
        self.setLayout(layout)
        self.steps.chosen.connect(workspace.show_step)
        workspace.opened.connect(self._forget)
        workspace.reloaded.connect(self._forget)
        workspace.view_changed.connect(self._refresh)
        checks.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self.lane.cancel()

    def _forget(self) -> None:
        """Out of sight, the steps of the last model would keep its weights alive."""
        self.lane.cancel()
        self._summaries = {}
        self.steps.show_rows(())

    def _title(self, step: Step) -> str:
        is_preview = self._workspace.is_previewing and step is self.steps.rows[-1]
        return f"{len(step.history) - 1}  {step.title}{' (preview)' if is_preview else ''}"

    def _figure(self, title: str, width: int, text: Callable[[Summary], str]) -> Column:
        """One that the step leaves as it was is muted."""

        def of(step: Step) -> str:
            return text(self._summaries[step.model]) if step.model in self._summaries else "…"

        return Column(
            title,
            of,
            width,
            right=True,
            colour=lambda step: theme.MUTED if step.previous and of(step) == of(step.previous) else None,
        )

    def _op_column(self, title: str, number: Callable[[str], int], form: str) -> Column:
        return Column(title, lambda op: form.format(number(op)) if number(op) else "", 7, right=True, sort_key=number)

    def _count(self, place: int, op: str) -> int:
        summary = self._counted[place]
        return summary.ops[op] if summary else 0

    def _refresh(self) -> None:
        work, view = self._workspace.work, self._workspace.view
        if not self.isVisible() or work is None or view is None or self._workspace.is_editing:
            return
        steps = [*work.steps, *([view.step] if self._workspace.is_previewing else [])]
        known = self._summaries if work.settings.feed == self._feed else {}
        self._summaries = {step.model: known[step.model] for step in steps if step.model in known}
        self._feed, feed, source = work.settings.feed, work.settings.feed, work.source
        compared = [steps[0], view.step.previous or view.step, view.step]
        self._counted = [self._summaries.get(step.model) for step in compared]
        self.steps.show_rows(steps, view.step)
        self._show_ops()
        waiting = next((step.model for step in (*compared[::-1], *steps) if step.model not in self._summaries), None)
        if waiting is None:
            return

        def count(progress: Progress) -> Summary:
            return summarise(waiting, feed.input_shapes(source.graph), progress)

        def done(summary: Summary) -> None:
            self._summaries[waiting] = summary
            self._refresh()

        self.lane.replace(count, done)

    def _show_ops(self) -> None:
        ops = {op for summary in self._counted if summary for op in summary.ops} if all(self._counted) else set()
        self.ops.show_rows(
            sorted(ops, key=lambda op: (self._count(1, op) == self._count(2, op), -self._count(2, op), op))
        )
        shown = self._counted[2]
        assumed = f", with {shown.assumed_text} (Compare > Inputs)" if shown and shown.assumed else ""
        left_out = (
            f" Left out: {counted(shown.uncounted, 'node')} of unknown cost." if shown and shown.uncounted else ""
        )
        self.note.show_text(f"{_COUNTED}{assumed}.{left_out}", theme.MUTED)
