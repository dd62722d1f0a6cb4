"""The steps taken so far."""

from collections.abc import Collection

from inspector.conversion.steps import Step
from inspector.passes.base import Pass, run_pass
from inspector.progress import Progress


class History:
    """Steps never change once made, so one thread may check or export a step while another adds to them."""

    def __init__(self, current: Step) -> None:
        self.current = current
        self._undone: list[Step] = []

    @property
    def steps(self) -> list[Step]:
        """From the source to the current step."""
        return self.current.history

    @property
    def can_undo(self) -> bool:
        return self.current.edited_from is not None

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def undone(self) -> Step | None:
        """What `redo` would bring back."""
        return self._undone[-1] if self._undone else None

    def go_to(self, step: Step) -> Step:
        """What was undone is dropped."""
        self.current, self._undone = step, []
        return step

    def undo(self) -> bool:
        """False if there was nothing to undo."""
        if (earlier := self.current.edited_from) is None:
            return False
        self._undone.append(self.current)
        self.current = earlier
        return True

    def redo(self) -> bool:
        if not self._undone:
            return False
        self.current = self._undone.pop()
        return True


def run_step(previous: Step, action: Pass, decline: Collection[str] | None, progress: Progress) -> Step:
    if decline is None:
        decline = {site_id for step in previous.history for site_id in step.declined}
    progress.report(action.title)
    outcome = run_pass(action, previous.model, decline, progress)
    declined = frozenset(site.id for site in outcome.sites if site.id in decline)
    findings = outcome.sites, outcome.refusals, declined
    return Step(action.name, action.title, outcome.model, previous, *findings, failure=outcome.failure, action=action)


def skipped_step(previous: Step, action: Pass) -> Step:
    return Step(action.name, action.title, previous.model, previous, skipped=True, action=action)


def why_not_made(edit: Step) -> str | None:
    if edit.refusals:
        return f"{edit.title} cannot be made at {edit.refusals[0].title}: {edit.refusals[0].reason}."
    if edit.failure:
        return f"{edit.failure}."
    return None if edit.sites else f"{edit.title} would change nothing."


def redone_step(previous: Step, action: Pass, skipped: bool, declined: Collection[str], progress: Progress) -> Step:
    """The same choices, made on another graph."""
    return skipped_step(previous, action) if skipped else run_step(previous, action, declined, progress)
