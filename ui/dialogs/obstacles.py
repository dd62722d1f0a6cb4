"""The part of the Export dialog that says what cannot be exported, and stays while there is any."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit, QPushButton, QWidget

from inspector.compare.reports.report import Unsupported
from inspector.conversion.problems import by_op, unsupported_in_source
from inspector.conversion.steps import Step
from inspector.passes.base import counted
from ui.jobs.lane import Lane
from ui.state import stepping
from ui.state.workspace import Workspace
from ui.widgets import Label, column, row, theme

_MOST_NAMED, _MOST_LINES = 3, 5


class Obstacles(QWidget):
    """The list of what cannot be exported, and why."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.lane = workspace, Lane(self)
        self._asked: object = None
        self._found: list[Unsupported] | None = None
        self.problems: list[Unsupported] = []
        self.headline, self.reasons = Label(wrap=True), QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.split = QPushButton("Split around them", autoDefault=False)
        self.split.setToolTip("Take these nodes out, and export what leads to them and what follows them")
        self.split.clicked.connect(lambda: stepping.split(workspace, [each.node for each in self.problems]))
        heading = row(self.headline, self.split)
        heading.setStretchFactor(self.headline, 1)
        self.setLayout(column(heading, self.reasons, margins=(10, 8, 10, 8)))
        self.setObjectName("obstacles")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)

    def look_at(self, step: Step | None) -> None:
        """With None, at what the rest of the passes are foreseen to leave."""
        workspace = self._workspace
        if workspace.work is None:
            return
        target = workspace.work.target
        if (step, target) != self._asked:
            self._asked, self._found = (step, target), None
            self.lane.cancel()
            if step is not None:
                self.lane.submit(lambda progress: unsupported_in_source(step, target), self._keep)
        found = self._found if step else workspace.problems if workspace.is_surveyed else None
        self.problems, missing = found or [], target.why_unavailable()
        lines = [missing] if missing else [_line(op, group) for op, group in by_op(self.problems).items()]
        if missing:
            headline = f"{target.title} is not available"
        elif found:
            when = "this model" if step is None or workspace.is_through else f"{step.label}, with passes still to come"
            headline = f"{target.title} cannot take {counted(len(found), 'node')} of {when}"
        else:
            headline = "Looking at the ops…" if found is None else f"{target.title} can take every op of this model"
        self.headline.show_text(headline, theme.WARNING if lines else theme.MUTED)
        if (text := "\n".join(lines)) != self.reasons.toPlainText():
            self.reasons.setPlainText(text)
        self.reasons.setFixedHeight(min(len(lines) + 1, _MOST_LINES) * self.fontMetrics().lineSpacing() + 18)
        self.reasons.setVisible(bool(lines))
        self.split.setText(f"Split around {'them' if self.problems[1:] else 'it'}")
        self.split.setVisible(bool(found and not missing and workspace.problems))
        if self.property("blocked") != bool(lines):
            self.setProperty("blocked", bool(lines))
            self.style().polish(self)

    def _keep(self, found: list[Unsupported]) -> None:
        self._found = found


def _line(op: str, group: list[Unsupported]) -> str:
    names = ", ".join(each.node for each in group[:_MOST_NAMED]) + ", …" * (len(group) > _MOST_NAMED)
    reasons = "; ".join(list(dict.fromkeys(each.reason for each in group))[:_MOST_NAMED])
    return f"{op} ({counted(len(group), 'node')}): {reasons}. Found at {names}"
