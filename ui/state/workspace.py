"""What the window is showing: the open work, one of its steps, and the selection. Panels subscribe to it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, Signal

from inspector.compare.reports.report import Unsupported
from inspector.conversion.exports import foreseen_problems
from inspector.conversion.passes import Passes
from inspector.conversion.project import Moved
from inspector.conversion.steps import Step
from inspector.conversion.work import Ability, Request, Work
from inspector.passes.base import Site, counted
from inspector.progress import Progress
from ui.canvas.outline import Outline
from ui.canvas.view_cache import ViewCache
from ui.canvas.views import View, refolded, uncovering, view_of
from ui.jobs.lane import Lane
from ui.state.loading import load, load_again

Callback = Callable[[], object] | None


class Workspace(QObject):
    """The window's one state object. Only jobs of its `lane` change the work, and they do so one at a time."""

    opened = Signal()
    closed = Signal()
    reloaded = Signal()
    """The work is a new one, from the same files and with the same steps."""
    surveyed = Signal()
    view_changed = Signal()
    refolded = Signal()
    """The view shows the same graph, with other groups open."""
    selection_changed = Signal()
    revealed = Signal(list)
    """These boxes should be brought into sight."""
    said = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.lane, self.survey_lane = Lane(self), Lane(self)
        self._outline_lane, self._ahead_lane, self._views = Lane(self), Lane(self, looks_ahead=True), ViewCache()
        self.outline = Outline()
        """Ahead of `view` while the new layout is being made."""
        self.last_attempt: Request | None = None
        self.last_moved = Moved()
        self._when_open: Callback = None
        self.work: Work | None = None
        self.exported: Step | None = None
        self.problems: list[Unsupported] = []
        self.is_surveyed = False
        self.view: View | None = None
        self.selected: str | None = None
        self.selected_beside: str | None = None
        """The box of the left graph that the user picked. `selected` is then its twin."""
        self.is_side_by_side = False
        self.site: Site | None = None
        self.declined: frozenset[str] = frozenset()
        """The unticked sites, which are ahead of `view` while a new preview is being made."""
        self.is_editing = False
        self.before_opening: Callable[[Callable[[], object]], object] = lambda go_on: go_on()
        self.nearest_box: Callable[[Collection[str]], str | None] = lambda names: None
        self.twins_of: Callable[[list[str]], list[str]] = lambda names: []

    @property
    def request(self) -> Request | None:
        return None if self.work is None else self.work.request

    @property
    def passes(self) -> Passes | None:
        return None if self.work is None else self.work.passes

    def can(self, ability: Ability) -> bool:
        return self.work is not None and self.work.can(ability)

    @property
    def can_check(self) -> bool:
        """Whether the step on screen can be checked."""
        return self.work is not None and self.view is not None and self.work.can_check(self.view.step)

    @property
    def focus(self) -> tuple[View | None, str | None]:
        """The graph that was last picked in, and its selected box."""
        if self.view and self.view.beside and self.selected_beside:
            return self.view.beside, self.selected_beside
        return self.view, self.selected

    @property
    def is_previewing(self) -> bool:
        return self.work is not None and self.view is not None and self.view.step not in self.work.steps

    @property
    def is_through(self) -> bool:
        """Whether only optional passes are left."""
        return self.passes is None or self.passes.is_through

    @property
    def accepted_step(self) -> Step | None:
        """The step on screen, or the one that a preview starts from."""
        step = self.view.step if self.view else None
        return step.previous if step and self.is_previewing else step

    def open(self, request: Request, then: Callback = None) -> None:
        """If it fails, the model that is open stays as it was."""

        def start() -> None:
            self._when_open = then
            self.retry(request)

        self.before_opening(start)

    def retry(self, request: Request, moved: Moved = Moved()) -> None:  # noqa: B008
        """Go on opening, with what the last attempt lacked. `moved` is for a project."""

        def done(result: tuple[Work, View]) -> None:
            work, view = result
            self._start_with(work, view)
            self.opened.emit()
            name = (request.converted or request.choice.path).name
            self.said.emit(f"Opened {name}: {counted(view.step.node_count, 'node')}.")
            if work.passes and not work.project:
                self._learn_shapes(work, work.passes)
            else:
                self.is_editing = False
                self.find_problems()
            self.view_changed.emit()
            self.selection_changed.emit()
            if not self.is_editing:
                self._go_on()

        self.last_attempt, self.last_moved = request, moved
        self._begin_edit()
        self.lane.submit(partial(load, request, moved), done, self._recover)

    def close(self) -> None:
        def close() -> None:
            self.lane.cancel()
            self._start_with(None, None)
            self.last_attempt, self.is_editing = None, False
            for signal in (self.closed, self.view_changed, self.selection_changed):
                signal.emit()

        self.before_opening(close)

    def _start_with(self, work: Work | None, view: View | None) -> None:
        for lane in (self.survey_lane, self._outline_lane, self._ahead_lane):
            lane.cancel()
        self.work, self.view, self.outline, self._views = work, view, view.outline if view else Outline(), ViewCache()
        self.selected, self.site, self.problems, self.is_surveyed = None, None, [], False
        self.selected_beside, self.is_side_by_side, self.exported = None, not self.can(Ability.CONVERT), None

    def _go_on(self) -> None:
        then, self._when_open = self._when_open, None
        if then:
            then()

    def reload(self) -> None:
        """Read the files again, and come back to the same step, groups and selection."""
        if self.work is None or self.view is None:
            return

        def done(result: tuple[Work, View]) -> None:
            self._ahead_lane.cancel()
            self.work, self._views, self.outline = result[0], ViewCache(), result[1].outline
            self.reloaded.emit()
            self.said.emit("Reloaded.")
            self._show(result[1])
            self.find_problems()

        self._begin_edit()
        job = partial(load_again, self.work, self.view, self.declined, self.is_side_by_side, self.outline)
        self.lane.submit(job, done, self._recover)

    def _learn_shapes(self, work: Work, passes: Passes) -> None:
        """They take a trial lowering, so they follow the first picture."""

        def learn(progress: Progress) -> View:
            progress.report("Working out shapes")
            return self._view_of(work.with_shapes(work.current, progress), False, progress)

        def done(view: View) -> None:
            passes.restart(view.step)
            self.find_problems()
            self._show(view)
            self._go_on()

        self.lane.submit(learn, done, self._recover)

    def find_problems(self) -> None:
        """For most targets this takes a trial of the whole recipe, which the user need not wait for."""

        def done(problems: list[Unsupported]) -> None:
            self.problems, self.is_surveyed = problems, True
            self.surveyed.emit()

        self.problems, self.is_surveyed = [], False
        self.surveyed.emit()
        if (work := self.work) is not None:
            self.survey_lane.replace(partial(foreseen_problems, work), done)

    def show_step(
        self, step: Step, shows_changes: bool = True, site: Site | None = None, then: Callback = None
    ) -> None:
        def done(view: View) -> None:
            self._show(view)
            if site is not None:
                self.select_site(site)
            if then:
                then()

        if not self.is_editing:
            self.lane.replace(lambda progress: self._view_of(step, shows_changes, progress), done)

    def show_as(self, shows_changes: bool, is_side_by_side: bool) -> None:
        self.is_side_by_side = is_side_by_side
        if self.view is not None:
            self.show_step(self.view.step, shows_changes)

    def toggle_side_by_side(self) -> None:
        self.show_as(self.view is not None and self.view.shows_changes, not self.is_side_by_side)

    def preview(self, declined: Collection[str] | None = None) -> None:
        if (passes := self.passes) and passes.upcoming and not self.is_editing:
            self.lane.replace(lambda p: self._view_of(passes.preview(declined, progress=p), True, p), self._show)

    def toggle_site(self, site: Site) -> None:
        if self.is_previewing and not self.is_editing:
            self.declined ^= {site.id}
            self.site = site
            self.preview(self.declined)

    def select(self, box: str | None, reveal: bool = True, beside: str | None = None) -> None:
        """Selecting a node also selects the site that it belongs to. Revealing it opens what hides it."""
        if box and reveal and self._is_elsewhere(box, lambda: self.select(box)):
            return
        self.selected_beside = beside
        self.selected = self.view.owner_of(box) if self.view and box else None
        sites = self.view.step.sites if self.view else ()
        if self.site is None or box not in self.site.nodes:
            self.site = next((site for site in sites if box in site.nodes), None)
        self.selection_changed.emit()
        if box and reveal:
            self._bring_up([box])

    def select_site(self, site: Site, may_enter: bool = True) -> None:
        boxes = self.boxes_of(site)
        is_here = self.view is not None and any(map(self.view.draws, site.nodes))
        if (
            may_enter
            and site.nodes
            and not is_here
            and self._is_elsewhere(site.nodes[0], lambda: self.select_site(site))
        ):
            return
        self.site, self.selected, self.selected_beside = site, next(iter(boxes), None), None
        self.selection_changed.emit()
        self._bring_up(boxes)

    def move_site(self, by: int) -> None:
        if self.view and (sites := self.view.step.sites):
            position = sites.index(self.site) + by if self.site in sites else min(by, 0)
            self.select_site(sites[position % len(sites)])

    def boxes_of(self, site: Site) -> list[str]:
        view = self.view
        names = dict.fromkeys(map(view.owner_of, site.nodes)) if view else {}
        return [name for name in names if view and view.draws(name)]

    def set_outline(self, outline: Outline, then: Callable[[View], object] | None = None) -> None:
        view, self.outline = self.view, outline
        if view is None:
            return

        def lay_out(progress: Progress) -> View:
            if outline.path == view.path:
                return refolded(view, outline, view.shows_changes, progress)
            return view_of(view.step, view.shows_changes, self.is_side_by_side, outline, progress)

        def done(shown: View) -> None:
            self.view, self.outline = shown, shown.outline
            self.selected = self.selected if shown.draws(self.selected) else None
            (self.refolded if shown.drawing is view.drawing else self.view_changed).emit()
            self.selection_changed.emit()
            if then:
                then(shown)

        self._outline_lane.replace(lay_out, done)

    def _bring_up(self, names: list[str]) -> None:
        """Open the groups that hide these nodes, and move to them."""
        if self.view is None:
            return
        outline = uncovering(self.view, replace(self.outline, path=self.view.path), names + self.twins_of(names))
        if outline == self.view.outline == self.outline:
            self.revealed.emit(names)
        else:
            self.set_outline(outline, lambda _: self.revealed.emit(names))

    def _is_elsewhere(self, name: str, then: Callable[[], object]) -> bool:
        """If the node is in another graph than the one on screen, go there and call `then`."""
        view = self.view
        if view is None or view.draws(name):
            return False
        path = view.places.get(name, () if name in view.step.nodes or name in view.step.diff.removed else view.path)
        if path != view.path:
            self.set_outline(replace(self.outline, path=path), lambda shown: shown.path == path and then())
        return path != view.path

    def _view_of(self, step: Step, shows_changes: bool, progress: Progress) -> View:
        steps = self.work.steps if self.work else ()
        self._views.keep_only([step, *steps])
        return self._views.get(step, shows_changes, self.is_side_by_side, self.outline, progress)

    def change(
        self,
        change: Callable[[Work, Progress], object],
        declined: Collection[str] | None = None,
        then: Callback = None,
        stopped: Callback = None,
        shows: Literal["next", "findings", "preview", "result", "changes"] = "next",
    ) -> None:
        """Change the steps, then preview the next pass, or show the result if the recipe is through.

        With "findings", the passes that find nothing are accepted first. "preview" shows an optional pass too.
        """
        if (work := self.work) is None:
            return
        before, passes = work.steps, work.passes

        def make(progress: Progress) -> View:
            change(work, progress)
            if passes is None or shows == "changes":
                return self._view_of(work.current, True, progress)
            if shows == "findings" and (found := passes.go_past_empty(progress)):
                return self._view_of(found, True, progress)
            is_done = passes.is_through and declined is None and shows != "preview"
            if is_done or shows == "result" or not passes.upcoming:
                return self._view_of(work.current, False, progress)
            return self._view_of(passes.preview(declined, progress=progress), True, progress)

        def done(view: View) -> None:
            for step in (step for step in work.steps if step not in before and step.action):
                outcome = "skipped" if step.skipped else counted(len(step.sites) - len(step.declined), "site")
                self.said.emit(step.failure or f"{step.title}: {outcome}, {counted(step.node_count, 'node')}.")
            self._show(view)
            prepare = partial(self._views.prepare, work.steps, self.is_side_by_side, self.outline)
            self._ahead_lane.submit(prepare, lambda _: None)
            if not (self.is_surveyed or self.survey_lane.is_busy):  # it was cancelled
                self.find_problems()
            if then:
                then()

        def recover() -> None:
            """Some or all of a cancelled change may have been made."""
            self._recover()
            if work is self.work and work.steps != before:
                self.show_step(work.current, False)
                self.find_problems()
            if stopped:
                stopped()

        self._begin_edit()
        self.lane.submit(make, done, recover)

    def _begin_edit(self) -> None:
        self.lane.cancel()
        self.is_editing = True

    def _recover(self) -> None:
        self.is_editing = self.lane.is_busy
        self.view_changed.emit()

    def _show(self, view: View) -> None:
        earlier, self.view = self.site, view
        self.is_editing, self.declined = False, view.step.declined
        self.site = next((site for site in view.step.sites if earlier and site.id == earlier.id), None)
        self.selected, self.selected_beside = self.selected if view.draws(self.selected) else None, None
        self._outline_lane.cancel()
        self.outline = replace(self.outline, path=view.path)
        self.view_changed.emit()
        if self.outline != view.outline:  # groups were opened while this view was being made
            self.set_outline(self.outline)
        if self.site is None and view.shows_changes and view.step.sites:
            # The nearest site, not the first, so that the view keeps its place in the model.
            by_box = view.sites_by_box
            nearest = self.selected if self.selected in by_box else self.nearest_box(by_box)
            self.select_site(by_box.get(nearest or "", view.step.sites[0]), may_enter=False)
        else:
            self.selection_changed.emit()
