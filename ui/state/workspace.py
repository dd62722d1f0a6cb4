"""What the window is showing: the open conversion, one of its steps, and the selection. Panels subscribe to it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, Signal

from inspector.conversion.comparison import Comparison
from inspector.conversion.conversion import Conversion
from inspector.conversion.problems import Unsupported
from inspector.conversion.steps import Step
from inspector.passes.base import Site, counted
from inspector.progress import Progress
from ui.canvas.layout import LAYOUT
from ui.canvas.outline import Outline
from ui.canvas.view_cache import ViewCache
from ui.canvas.views import View, refolded, uncovering, view_of
from ui.jobs.lane import Lane
from ui.state.request import Request

Callback = Callable[[], object] | None


class Workspace(QObject):
    opened = Signal()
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
        self.conversion: Conversion | None = None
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
        return None if self.conversion is None else Request.of(self.conversion)

    @property
    def comparison(self) -> Comparison | None:
        return self.conversion if isinstance(self.conversion, Comparison) else None

    @property
    def shows_only_the_reference(self) -> bool:
        """The source would match itself, and that must not be taken for the other model's verdict."""
        return (
            self.comparison is not None and not self.comparison.is_dump and not (self.view and self.view.step.previous)
        )

    @property
    def focus(self) -> tuple[View | None, str | None]:
        """The graph that was last picked in, and its selected box."""
        if self.view and self.view.beside and self.selected_beside:
            return self.view.beside, self.selected_beside
        return self.view, self.selected

    @property
    def is_previewing(self) -> bool:
        return self.conversion is not None and self.view is not None and self.view.step not in self.conversion.steps

    @property
    def is_through(self) -> bool:
        """Whether only optional passes are left."""
        return self.conversion is not None and self.conversion.is_through

    @property
    def accepted_step(self) -> Step | None:
        """The step on screen, or the one that a preview starts from."""
        step = self.view.step if self.view else None
        return step.previous if step and self.is_previewing else step

    def open(self, request: Request, asks: bool = True) -> None:
        """If it fails, the model that is open stays as it was."""
        if asks:
            self.before_opening(lambda: self.open(request, asks=False))
            return

        def work(progress: Progress) -> tuple[Conversion, View]:
            LAYOUT.start()
            conversion = request.load(progress)
            return conversion, view_of(conversion.current, False, request.converted is not None, None, progress)

        def done(result: tuple[Conversion, View]) -> None:
            self.survey_lane.cancel()
            self._outline_lane.cancel()
            self._ahead_lane.cancel()
            self.conversion, self.view = result
            self.outline, self._views = self.view.outline, ViewCache()
            self.selected, self.site, self.problems, self.is_surveyed = None, None, [], False
            self.selected_beside, self.is_side_by_side = None, request.converted is not None
            self.opened.emit()
            self.said.emit(
                f"Opened {(request.converted or request.path).name}: {counted(self.view.step.node_count, 'node')}."
            )
            if self.comparison:  # what our own lowering lacks is of no concern there
                self.is_editing = False
            else:
                self._survey(self.conversion)
            self.view_changed.emit()
            self.selection_changed.emit()

        self.last_attempt = request
        self._begin_edit()
        self.lane.submit(work, done, self._recover)

    def _survey(self, conversion: Conversion) -> None:
        """Shapes and problems take a trial lowering, so they follow the first picture."""

        def work(progress: Progress) -> View:
            progress.report("Working out shapes")
            conversion.learn_shapes(progress)
            self._views.keep_only([])
            return self._view_of(conversion.current, False, progress)

        def done(view: View) -> None:
            self.find_problems()
            self._show(view)

        self.lane.submit(work, done, self._recover)

    def find_problems(self) -> None:
        """For most targets this takes a trial of the whole recipe, which the user need not wait for."""

        def done(problems: list[Unsupported]) -> None:
            self.problems, self.is_surveyed = problems, True
            self.surveyed.emit()

        self.problems, self.is_surveyed = [], False
        self.surveyed.emit()
        if (conversion := self.conversion) is not None:
            self.survey_lane.replace(lambda progress: conversion.survey(progress=progress), done)

    def show_step(self, step: Step, shows_changes: bool = True, site: Site | None = None) -> None:
        def done(view: View) -> None:
            self._show(view)
            if site is not None:
                self.select_site(site)

        if not self.is_editing:
            self.lane.replace(lambda progress: self._view_of(step, shows_changes, progress), done)

    def toggle_side_by_side(self) -> None:
        self.is_side_by_side = not self.is_side_by_side
        if self.view is not None:
            self.show_step(self.view.step, self.view.shows_changes)

    def preview(self, declined: Collection[str] | None = None) -> None:
        conversion = self.conversion
        if conversion is not None and conversion.upcoming and not self.is_editing:
            self.lane.replace(lambda p: self._view_of(conversion.preview(declined, progress=p), True, p), self._show)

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

        def work(progress: Progress) -> View:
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

        self._outline_lane.replace(work, done)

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
        steps = self.conversion.steps if self.conversion else ()
        self._views.keep_only([step, *steps])
        return self._views.get(step, shows_changes, self.is_side_by_side, self.outline, progress)

    def change(
        self,
        change: Callable[[Conversion, Progress], object],
        declined: Collection[str] | None = None,
        then: Callback = None,
        stopped: Callback = None,
        shows: Literal["next", "result", "changes"] = "next",
    ) -> None:
        """Change the steps, then preview the next pass, or show the result if the recipe is through."""
        conversion = self.conversion
        if conversion is None:
            return
        before = conversion.steps

        def work(progress: Progress) -> View:
            change(conversion, progress)
            if isinstance(conversion, Comparison) or shows == "changes":
                return self._view_of(conversion.current, True, progress)
            if (self.is_through and declined is None) or shows == "result" or not conversion.upcoming:
                return self._view_of(conversion.current, False, progress)
            return self._view_of(conversion.preview(declined, progress=progress), True, progress)

        def done(view: View) -> None:
            for step in (step for step in conversion.steps if step not in before):
                outcome = "skipped" if step.skipped else counted(len(step.sites) - len(step.declined), "site")
                self.said.emit(step.failure or f"{step.title}: {outcome}, {counted(step.node_count, 'node')}.")
            self._show(view)
            prepare = partial(self._views.prepare, conversion.steps, self.is_side_by_side, self.outline)
            self._ahead_lane.submit(prepare, lambda _: None)
            if not (self.is_surveyed or self.survey_lane.is_busy or self.comparison):  # it was cancelled
                self.find_problems()
            if then:
                then()

        def recover() -> None:
            """Some or all of a cancelled change may have been made."""
            self._recover()
            if conversion is self.conversion and conversion.steps != before:
                self.show_step(conversion.current, False)
                self.find_problems()
            if stopped:
                stopped()

        self._begin_edit()
        self.lane.submit(work, done, recover)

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
