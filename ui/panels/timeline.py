"""The recipe as a list: the steps taken, the next pass, and the passes after it."""

from dataclasses import dataclass

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from inspector.conversion.passes import Passes
from inspector.conversion.steps import Step
from inspector.passes.base import Pass, counted
from ui.jobs.lane import Lane
from ui.state import stepping
from ui.state.workspace import Workspace
from ui.widgets import Label, column, row, theme
from ui.widgets.tables import Column, Table

_LARGEST_FORECAST = 20_000
_OTHER_STEPS = {
    "source": "The model as it is in the file.",
    "converted": "The other tool's model, as it is in its file.",
}


@dataclass(frozen=True)
class Entry:
    """One row of the list."""

    sign: str
    colour: QColor
    title: str
    figure: str
    hint: str
    step: Step | None = None
    position: int | None = None
    """Among the passes to come."""

    @property
    def is_next(self) -> bool:
        return self.position == 0


class Timeline(QWidget):
    """The Passes list."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.lane = workspace, Lane(self, looks_ahead=True)
        self._forecast: tuple[Step | None, list[int]] = (None, [])
        self._foreseen: tuple[Pass, ...] = ()
        self.table = Table(
            [
                Column("", lambda entry: entry.sign, 1, colour=lambda entry: entry.colour, hint=lambda entry: ""),
                Column(
                    "",
                    lambda entry: entry.title,
                    colour=lambda entry: (
                        None if entry.is_next or (entry.step and not entry.step.skipped) else theme.MUTED
                    ),
                    bold=lambda entry: entry.is_next,
                    hint=lambda entry: entry.hint,
                ),
                Column("", lambda entry: entry.figure, 9, right=True, colour=lambda entry: theme.MUTED),
            ],
            header=False,
        )
        self._title = Label(bold=True)
        self.setLayout(column(row(self._title, margins=(12, 8, 12, 0)), self.table))
        self.table.chosen.connect(self._go_to)
        workspace.view_changed.connect(self._update_forecast)
        workspace.view_changed.connect(self._refresh)

    @property
    def full_height(self) -> int:
        """With every row in sight."""
        return self._title.sizeHint().height() + self.table.verticalHeader().length() + 20

    def _go_to(self, entry: Entry) -> None:
        if entry.step is not None:
            self._workspace.show_step(entry.step)
        elif entry.is_next:
            self._workspace.preview()
        elif entry.position is not None and not self._workspace.is_editing:
            stepping.run_up_to(self._workspace, entry.position)
        else:
            self._refresh()

    def _update_forecast(self) -> None:
        passes, (start, counts) = self._workspace.passes, self._forecast
        if passes is None or self._workspace.is_editing:
            return
        step, upcoming, foreseen = passes.current, passes.upcoming, self._foreseen
        if step is start and upcoming == foreseen:
            return
        self._foreseen = upcoming
        if (
            step.previous is start
            and foreseen == (step.action, *upcoming)
            and counts
            and not (step.declined or step.skipped)
        ):
            self._forecast = (step, counts[1:])
            return
        self._forecast = (step, [])

        def done(found: list[int]) -> None:
            if self._forecast[0] is step:
                self._forecast = (step, found)
                if not self._workspace.is_editing:
                    self._refresh()

        self.lane.cancel()
        if step.node_count <= _LARGEST_FORECAST:
            self.lane.submit(lambda progress: passes.forecast(step, upcoming, progress), done)

    def _refresh(self) -> None:
        work, view = self._workspace.work, self._workspace.view
        if work is None or view is None:
            return
        self._title.setText("Passes" if work.passes else "Steps")
        entries = [_taken(step, step.action.summary if step.action else _OTHER_STEPS[step.name]) for step in work.steps]
        entries += self._to_come(work.passes, view.step) if work.passes else []
        shown = next((entry for entry in entries if entry.step is view.step or entry.is_next), None)
        self.table.show_rows(entries, shown)

    def _to_come(self, passes: Passes, on_screen: Step) -> list[Entry]:
        counts, entries = dict(enumerate(self._forecast[1] if self._forecast[0] is passes.current else ())), []
        if self._workspace.is_previewing:
            counts[0] = len(on_screen.sites)
        for position, each in enumerate(passes.upcoming):
            figure = "" if position not in counts else counted(counts[position], "site") if counts[position] else "none"
            is_optional = each in passes.recipe.optional
            hint = each.summary + (" Run all leaves it out." if is_optional else "")
            hint += "\nClick to apply the passes above it, and preview it." if position else ""
            sign, colour = ("▶", theme.ACCENT) if position == 0 else ("○", theme.MUTED)
            entries.append(Entry(sign, colour, each.title, "optional" if is_optional else figure, hint, None, position))
        return entries + [
            Entry("–", theme.MUTED, each.title, "disabled", "Passes > Arrange the passes enables it again.")
            for each in passes.planned
            if each.name in passes.disabled
        ]


def _taken(step: Step, summary: str) -> Entry:
    if step.previous is None or step.edited_from is None:
        return Entry("●", theme.TEXT, step.title, counted(step.node_count, "node"), summary, step)
    if step.failure or step.skipped:
        sign, colour, figure = ("✕", theme.BAD, "failed") if step.failure else ("–", theme.MUTED, "skipped")
        return Entry(sign, colour, step.title, figure, step.failure or summary, step)
    growth = step.node_count - step.previous.node_count
    figure = f"{growth:+,}".replace("-", "−") if growth else "±0" if step.sites else "none"
    if step.name == "repair":
        figure = counted(len(step.sites), "site")
    return Entry("✓", theme.GOOD, step.title, figure, f"{summary}\n{counted(step.node_count, 'node')} after it.", step)
