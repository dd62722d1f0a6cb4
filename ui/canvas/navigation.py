"""Moving through the graph: groups, bodies, edges, and what lies upstream or downstream of the selection."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from inspector.progress import Progress
from ui.canvas.bodies import Body, BodyPath, bodies_of
from ui.canvas.views import View
from ui.jobs.lane import Lane
from ui.state.workspace import Workspace


class Navigation(QObject):
    """The moves through the graph that the commands make."""

    traced = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self._lane = workspace, Lane(self)
        self.direction = 0
        """Of the highlight: -1 for upstream, 1 for downstream."""
        self.trace: frozenset[str] | None = None
        """The boxes that are not faded."""
        self._fork: list[str] = []
        """The far ends of the edges that the last move chose from, left to right."""
        workspace.selection_changed.connect(self._retrace)

    @property
    def box(self) -> str | None:
        view, selected = self._workspace.view, self._workspace.selected
        box = view.box_of(selected) if view and selected else None
        return box if view and box in view.scene.index else None

    @property
    def can_expand(self) -> bool:
        view, box = self._workspace.focus
        return view is not None and view.box_of(box or "") in view.folded.members

    @property
    def scopes(self) -> tuple[str, ...]:
        """The open groups around the selection."""
        view, box = self._workspace.focus
        return view.groups.around.get(view.box_of(box), ()) if view and box else ()

    @property
    def bodies(self) -> list[Body]:
        view = self._workspace.view
        node = view.node(self._workspace.selected) if view else None
        return list(bodies_of(view.step.model, node)) if view and node else []

    @property
    def branches(self) -> list[Body]:
        """The bodies of the node that the graph on screen belongs to."""
        view = self._workspace.view
        return view.drawing.branches if view else []

    def open_or_close(self) -> None:
        """What a double click does."""
        if self.can_expand:
            self.expand()
        elif self.bodies:
            self.enter()
        elif self.scopes:
            self.collapse()

    def expand(self) -> None:
        (view, box), outline = self._workspace.focus, self._workspace.outline
        if view is None or box is None:
            return
        box, is_beside = view.box_of(box), view is not self._workspace.view
        members = [each.id for each in view.folded.members[box]]
        if box in view.groups.titles:
            outline = outline.with_groups([box], are_open=True)
        if outline.only_changes:
            outline = replace(outline, kept=outline.kept.union(members))

        def select_first(shown: View) -> None:
            if is_beside and shown.beside is not None:
                self._workspace.select(None, beside=shown.beside.box_of(members[0]))
            else:
                first = min({shown.box_of(name) for name in members}, key=shown.scene.reading_order)
                self._workspace.select(first)

        self._workspace.set_outline(outline, select_first)

    def collapse(self, group: str | None = None) -> None:
        group = group or self.scopes[-1]
        outline = self._workspace.outline.with_groups([group], are_open=False)
        self._workspace.set_outline(
            outline, lambda shown: self._workspace.select(group if shown.draws(group) else None)
        )

    def set_all(self, is_collapsed: bool) -> None:
        self._workspace.set_outline(replace(self._workspace.outline, is_collapsed=is_collapsed, exceptions=frozenset()))

    def toggle_only_changes(self) -> None:
        outline = self._workspace.outline
        self._workspace.set_outline(replace(outline, only_changes=not outline.only_changes, kept=frozenset()))

    def toggle_quantisers(self) -> None:
        outline = self._workspace.outline
        self._workspace.set_outline(replace(outline, shows_quantisers=not outline.shows_quantisers))

    def enter(self) -> None:
        if view := self._workspace.view:
            self.go_to((*view.path, self.bodies[0]))

    def next_body(self) -> None:
        if view := self._workspace.view:
            following = (self.branches.index(view.path[-1]) + 1) % len(self.branches)
            self.go_to((*view.path[:-1], self.branches[following]))

    def leave(self) -> None:
        if view := self._workspace.view:
            self.go_to(view.path[:-1])

    def go_to(self, path: BodyPath) -> None:
        """On the way out, the node that was entered is selected."""
        left = self._workspace.view.path[len(path) :] if self._workspace.view else ()
        self._workspace.set_outline(
            replace(self._workspace.outline, path=path),
            lambda _: self._workspace.select(left[0].node if left else None),
        )

    def travel(self, direction: int) -> None:
        """Along the edge that runs straightest. With no selection, start at the top."""
        view, box = self._workspace.view, self.box
        if view is None:
            return
        scene, picture = view.scene, view.folded.picture
        if box is None:
            self._workspace.select(scene.boxes[0].id)
        elif ends := (picture.readers if direction > 0 else picture.feeders).get(box):
            top, left = scene.reading_order(box)
            places = {end: scene.reading_order(end) for end in ends}
            self._fork = sorted(ends, key=lambda end: places[end][::-1])
            self._workspace.select(min(ends, key=lambda end: (abs(places[end][1] - left), abs(places[end][0] - top))))

    def sidestep(self, by: int) -> None:
        """To the next edge of the last fork or, after a click, to the next reader of the same feeder."""
        view, box = self._workspace.view, self.box
        if view is None or box is None:
            return
        if box not in self._fork or not all(end in view.scene.index for end in self._fork):
            picture = view.folded.picture
            ends = {box, *(end for feeder in picture.feeders.get(box, ()) for end in picture.readers[feeder])}
            self._fork = sorted(ends, key=lambda end: view.scene.reading_order(end)[::-1])
        self._workspace.select(self._fork[(self._fork.index(box) + by) % len(self._fork)])

    def toggle_trace(self, direction: int) -> None:
        self.direction = 0 if self.direction == direction else direction
        self._retrace()
        self.traced.emit()

    def _retrace(self) -> None:
        view, selected, direction = self._workspace.view, self._workspace.selected, self.direction

        def work(progress: Progress) -> frozenset[str]:
            assert view is not None and selected is not None
            return _reach(view, selected, direction)

        if view and selected and direction:
            self._lane.replace(work, self._show_trace)
        else:
            self._lane.cancel()
            self._show_trace(None)

    def _show_trace(self, trace: frozenset[str] | None) -> None:
        if trace != self.trace:
            self.trace = trace
            self.traced.emit()


def _reach(view: View, start: str, direction: int) -> frozenset[str]:
    """Follows nodes and not boxes, since a path into a group need not come out at every edge."""
    picture = view.drawing.picture
    onward = picture.readers if direction > 0 else picture.feeders
    reached = [box.id for box in view.folded.members.get(start, ())] or [view.drawing.box_of(start)]
    seen = set(reached)
    for name in reached:
        found = [each for each in onward.get(name, ()) if each not in seen]
        seen.update(found)
        reached += found
    return frozenset(map(view.box_of, reached))
