"""The passes that are still to come, and the ways to take them."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from weakref import WeakKeyDictionary

from inspector.conversion.history import History, redone_step, run_step, skipped_step, why_not_made
from inspector.conversion.steps import Step, plan_after
from inspector.errors import InspectorError
from inspector.graph.external import has_external_weights
from inspector.passes.base import Pass
from inspector.passes.recipe import Recipe
from inspector.progress import Progress


def is_empty(step: Step) -> bool:
    """Whether a pass ran, and has nothing to show or to decide."""
    return step.action is not None and not (step.sites or step.refusals or step.failure or step.skipped)


class Passes:
    """A recipe, and how far each step of a history has come in it."""

    def __init__(self, history: History, recipe: Recipe) -> None:
        self._history, self.recipe = history, recipe
        self._plans = WeakKeyDictionary({history.current: recipe.passes})
        self.disabled: frozenset[str] = frozenset()
        """The names of the passes that stay in the list but do not run."""
        self.is_arranged = False
        """Whether the order or the choice of the passes was ever changed."""

    @property
    def current(self) -> Step:
        return self._history.current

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
        self.is_arranged |= (tuple(passes), frozenset(disabled)) != (self.planned, self.disabled)
        self._plans[self.current], self.disabled = tuple(passes), frozenset(disabled)
        self._history.go_to(self.current)

    @property
    def next_pass(self) -> str | None:
        return self.upcoming[0].name if self.upcoming else None

    def preview(self, decline: Collection[str] | None = None, *, progress: Progress | None = None) -> Step:
        """The next pass as a step that is not yet accepted, without the sites whose ids are in `decline`.

        By default, the sites that were declined in an earlier round of the pass stay declined.
        """
        return run_step(self.current, self._next(), decline, progress or Progress())

    def accept(self, step: Step, *, progress: Progress | None = None) -> Step:
        if step.previous is not self.current:
            raise InspectorError("That preview was made for another step.")
        self._plans[step] = plan_after(step, self.planned, self.recipe, self.disabled, progress or Progress())
        return self._history.go_to(step)

    def apply(self, decline: Collection[str] | None = None, *, progress: Progress | None = None) -> Step:
        return self.accept(self.preview(decline, progress=progress), progress=progress)

    def skip(self, *, progress: Progress | None = None) -> Step:
        return self.accept(skipped_step(self.current, self._next()), progress=progress)

    def run_all(
        self, *, skip: Collection[str] = (), until: str | None = None, progress: Progress | None = None
    ) -> Step:
        """Apply the rest of the recipe, or stop after the first run of the pass `until`, which may be optional."""
        for name in (*skip, *filter(None, [until])):
            self.recipe.named(name)
        if until and all(each.name != until for each in self.upcoming):
            raise InspectorError(f"The pass {until} is not among those that are still to come.")
        while self.upcoming and (until or not self.is_through):
            name, is_optional = self.upcoming[0].name, self.upcoming[0] in self.recipe.optional
            (self.skip if name in skip or (is_optional and name != until) else self.apply)(progress=progress)
            if name == until:
                break
        return self.current

    def run_up_to(self, position: int, decline: Collection[str] | None, progress: Progress) -> None:
        """Make `upcoming[position]` the next pass. `decline` is for the one that is next now.

        An optional pass on the way is skipped, as in `run_all`.
        """
        wanted = self.upcoming[position]
        repeats = self.upcoming[:position].count(wanted)
        while (first := self._next()) is not wanted or repeats:
            repeats -= first is wanted
            if first in self.recipe.optional:
                self.skip(progress=progress)
            else:
                self.apply(decline, progress=progress)
            decline = None

    def go_past_empty(self, progress: Progress) -> Step | None:
        """Accept the passes that find nothing. Returns the preview of the first that does, or None at the end."""
        while not self.is_through:
            if not is_empty(step := self.preview(progress=progress)):
                return step
            self.accept(step, progress=progress)
        return None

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

    def trial(self, start: Step) -> "Passes":
        """The same passes from one of the steps on, to be run without changing the history."""
        trial = Passes(History(start), self.recipe)
        trial.plan(self._plans[start] if start.previous else self.recipe.passes, ())
        return trial

    def restart(self, source: Step) -> None:
        """Put another first step in the place of the only one."""
        self._plans[source] = self.planned
        self._history.go_to(source)

    def _next(self) -> Pass:
        if not self.upcoming:
            raise InspectorError("Every pass has been applied.")
        return self.upcoming[0]

    def change_recipe(self, recipe: Recipe, progress: Progress) -> None:
        """Take the steps again, with their choices of sites, but for those of a target that is left."""
        old, new = self.recipe, Passes(History(self._history.steps[0]), recipe)
        new.disabled = self.disabled
        added = [each for each in recipe.opening if each not in old.opening]
        is_same_target = (old.closing, old.optional) == (recipe.closing, recipe.optional)
        own = old.opening if is_same_target else (*old.opening, *old.closing, *old.optional)
        dropped = [each for each in own if each not in recipe.opening]
        kept = [step for step in self._history.steps if step.action is not None and step.action not in dropped]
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
        self.adopt(new)

    def with_declined(self, changed: Step, sites: Collection[str], progress: Progress) -> "Passes":
        """The steps from one on, taken again with more of its sites left out. The history stays as it is."""
        assert changed.previous is not None
        new, steps = self.trial(changed.previous), self._history.steps
        for step in steps[steps.index(changed) :]:
            assert step.action is not None
            made = redone_step(new.current, step.action, step.skipped, {*step.declined, *sites}, progress)
            new.accept(made, progress=progress)
        return new

    def adopt(self, other: "Passes") -> Step:
        self._plans.update(other._plans)
        self.recipe = other.recipe
        return self._history.go_to(other.current)
