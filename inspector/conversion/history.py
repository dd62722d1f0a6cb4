"""The steps taken so far, and the passes still to come."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from weakref import WeakKeyDictionary

from inspector.conversion.steps import Step, plan_after
from inspector.errors import InspectorError
from inspector.graph.external import has_external_weights
from inspector.passes.base import Pass, run_pass
from inspector.passes.recipe import Recipe
from inspector.progress import Progress


class History:
    """Steps never change once made, so one thread may compare or export a step while another applies passes."""

    def __init__(self, source: Step, recipe: Recipe) -> None:
        self.current, self.recipe = source, recipe
        self._plans = WeakKeyDictionary({source: recipe.passes})
        self._undone: list[Step] = []
        self.disabled: frozenset[str] = frozenset()
        """The names of the passes that stay in the list but do not run."""

    @property
    def steps(self) -> list[Step]:
        """From the source to the current step."""
        return self.current.history

    @property
    def planned(self) -> tuple[Pass, ...]:
        return self._plans.get(self.current, ())

    @property
    def upcoming(self) -> tuple[Pass, ...]:
        return tuple(each for each in self.planned if each.name not in self.disabled)

    @property
    def is_through(self) -> bool:
        """Whether only optional passes are left."""
        return all(each in self.recipe.optional for each in self.upcoming)

    def plan(self, passes: Sequence[Pass], disabled: Collection[str]) -> None:
        """Reorder, repeat or disable the passes that are still to come."""
        self._plans[self.current], self.disabled, self._undone = tuple(passes), frozenset(disabled), []

    @property
    def next_pass(self) -> str | None:
        return self.upcoming[0].name if self.upcoming else None

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def preview(self, decline: Collection[str] | None = None, *, progress: Progress | None = None) -> Step:
        """The next pass as a step that is not yet accepted, without the sites whose ids are in `decline`.

        By default, the sites that were declined in an earlier round of the pass stay declined.
        """
        return run_step(self.current, self._next(), decline, progress or Progress())

    def accept(self, step: Step, *, progress: Progress | None = None) -> Step:
        if step.previous is not self.current:
            raise InspectorError("That preview was made for another step.")
        self._plans[step] = plan_after(step, self.planned, self.recipe, self.disabled, progress or Progress())
        self.current, self._undone = step, []
        return step

    def apply(self, decline: Collection[str] | None = None, *, progress: Progress | None = None) -> Step:
        return self.accept(self.preview(decline, progress=progress), progress=progress)

    def skip(self, *, progress: Progress | None = None) -> Step:
        return self.accept(skipped_step(self.current, self._next()), progress=progress)

    def run_all(
        self, *, skip: Collection[str] = (), until: str | None = None, progress: Progress | None = None
    ) -> Step:
        """Apply the rest of the recipe, or stop after the first run of the pass `until`."""
        for name in (*skip, *filter(None, [until])):
            self.recipe.named(name)
        if until and all(each.name != until for each in self.upcoming):
            raise InspectorError(f"The pass {until} is not among those that are still to come.")
        while self.upcoming and (until or not self.is_through):
            name = self.upcoming[0].name
            (self.skip if name in skip else self.apply)(progress=progress)
            if name == until:
                break
        return self.current

    def undo(self) -> bool:
        """False if there was nothing to undo."""
        if self.current.previous is None:
            return False
        self._undone.append(self.current)
        self.current = self.current.previous
        return True

    def redo(self) -> bool:
        if not self._undone:
            return False
        self.current = self._undone.pop()
        return True

    def forecast(self, step: Step, passes: Sequence[Pass], progress: Progress) -> list[int]:
        """How many sites each of these passes would have, if all were applied after `step`.

        Nobody has asked for these passes yet, so a model with external weights, which they would read, gets no counts.
        """
        if has_external_weights(step.model.graph):
            return []
        counts = []
        for each in passes:
            step = run_step(step, each, None, progress)
            counts.append(len(step.sites))
        return counts

    def _next(self) -> Pass:
        if not self.upcoming:
            raise InspectorError("Every pass has been applied.")
        return self.upcoming[0]

    def _change_recipe(self, recipe: Recipe, progress: Progress) -> None:
        """Take the steps again, with their choices of sites, but for those of a target that is left."""
        old, new = self.recipe, History(self.steps[0], recipe)
        new.disabled = self.disabled
        added = [each for each in recipe.opening if each not in old.opening]
        is_same_target = (old.closing, old.optional) == (recipe.closing, recipe.optional)
        own = old.opening if is_same_target else (*old.opening, *old.closing, *old.optional)
        dropped = [each for each in own if each not in recipe.opening]
        kept = [step for step in self.steps if step.action is not None and step.action not in dropped]
        # The sizes that the user chose go first, or the new target would fix them at others.
        sizings = list(takewhile(lambda step: step.name == "fix-shape", (step for step in kept if step.is_edit)))
        for step in sorted(kept, key=lambda step: bool(added) and step not in sizings):
            while step not in sizings and new.upcoming and new.upcoming[0] in added:
                new.apply(progress=progress)
            made = step
            if step.previous is not new.current:
                assert step.action is not None
                made = redone_step(new.current, step.action, step.skipped, step.declined, progress)
            if made.is_edit and (why := why_not_made(made)):
                raise InspectorError(f"The target was not changed, as {step.label} would be lost. {why} Undo it first.")
            new.accept(made, progress=progress)
        if is_same_target:
            waiting = [each for each in new.planned if each in added]
            new.plan([*waiting, *(each for each in self.planned if each not in dropped)], self.disabled)
        self._plans.update(new._plans)
        self.current, self.recipe, self._undone = new.current, recipe, []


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
