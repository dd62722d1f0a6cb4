"""The step's graph, and beside it the source or the step before, with their highlights."""

from collections import Counter
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QSplitter

from inspector.compare.reports.report import Layer, Report
from inspector.progress import Progress
from ui.canvas.findings import errors_on, flags_on, labels_on
from ui.canvas.image_files import Sheet
from ui.canvas.last_run import LastRun
from ui.canvas.linking import CanvasLink
from ui.canvas.navigation import Navigation
from ui.canvas.painting import Highlights, OpenGroup
from ui.canvas.view import Canvas
from ui.canvas.views import View, uncovering
from ui.jobs.lane import Lane
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import ElidedLabel, column, holding, theme


class Graphs(QSplitter):
    """The one or two canvases in the middle of the window."""

    def __init__(self, workspace: Workspace, checks: Checks, navigation: Navigation) -> None:
        super().__init__(childrenCollapsible=False)
        self._workspace, self._checks, self._navigation = workspace, checks, navigation
        self.beside, self.canvas = Canvas(has_minimap=False), Canvas()
        self.captions = [ElidedLabel(colour=theme.MUTED), ElidedLabel(colour=theme.MUTED)]
        for caption, canvas in zip(self.captions, (self.beside, self.canvas), strict=True):
            caption.pad(12, 3, 12, 3)
            layout = column(caption, canvas, spacing=0)
            layout.setStretchFactor(canvas, 1)
            self.addWidget(holding(layout))
        self.link = CanvasLink(self.beside, self.canvas)
        self._view: View | None = None
        self._report: Report | None = None
        self._lane = Lane(workspace)
        self._hits: list[str] = []
        self._hits_beside: list[str] = []
        self._findings = self._findings_beside = Highlights()
        """The highlights that do not depend on the selection."""
        workspace.twins_of = lambda names: [checks.source_nodes[name] for name in names if name in checks.source_nodes]
        workspace.nearest_box = self.canvas.nearest_box
        workspace.opened.connect(self._forget_place)
        workspace.surveyed.connect(self._refresh_findings)
        workspace.refolded.connect(self._refresh)
        navigation.traced.connect(self._refresh)
        workspace.view_changed.connect(self._refresh)
        workspace.selection_changed.connect(self._refresh)
        workspace.revealed.connect(self._reveal)
        checks.changed.connect(self._refresh)
        self.canvas.clicked.connect(self._pick)
        self.beside.clicked.connect(self._pick_beside)
        for canvas in (self.canvas, self.beside):
            canvas.activated.connect(navigation.open_or_close)

    def show_hits(self, hits: list[str], hits_beside: list[str]) -> None:
        self._hits, self._hits_beside = hits, hits_beside
        self._refresh_findings()

    @property
    def sheets(self) -> list[Sheet]:
        """The graphs on screen, from left to right."""
        sides = [
            (caption.text(), canvas) for caption, canvas in zip(self.captions, (self.beside, self.canvas), strict=True)
        ]
        is_alone = self.beside.scene is None
        return [Sheet("" if is_alone else title, each.scene, each.highlights) for title, each in sides if each.scene]

    def _forget_place(self) -> None:
        self.canvas.scene = self.beside.scene = None

    def go_beside(self, name: str) -> None:
        """Select a node of the left graph, and open the groups that hide it."""

        def pick(shown: View) -> None:
            if shown.beside is not None:
                self.beside.reveal([box := shown.beside.box_of(name)])
                self._pick_beside(box)

        if (view := self._workspace.view) and view.beside:
            outline = uncovering(view, view.outline, [view.beside.owner_of(name)])
            if outline == view.outline:
                pick(view)
            else:
                self._workspace.set_outline(outline, pick)

    def _pick(self, box: str | None) -> None:
        self._workspace.select(self._node_in(box), reveal=False)
        self.link.level(self.canvas, box, self.beside.highlights.selected)

    def _node_in(self, box: str | None) -> str | None:
        """Of a badge's nodes, the one that the report speaks of."""
        view, report = self._workspace.view, self._checks.report
        if view is None or report is None or box not in view.drawing.tucked:
            return box
        nodes = (layer.node for layer in (*report.faults, *report.layers) if layer.node)
        return next((node for node in nodes if view.drawing.box_of(node) == box), box)

    def _pick_beside(self, box: str | None) -> None:
        twin, view = self.link.twin_of(self.beside, box), self._workspace.view
        if view is not None and view.shares_nodes_with_beside and view.draws(box):
            self._workspace.select(box, reveal=False)  # ids hold across a pass, and a removed node has its site
        else:
            self._workspace.select(self._node_in(twin), reveal=False, beside=box)
        self.link.level(self.beside, box, twin)

    def _reveal(self, boxes: list[str]) -> None:
        if view := self._workspace.view:
            boxes = list(map(view.drawing.box_of, boxes))
        is_here = self.canvas.scene is not None and self.canvas.scene.area_of(boxes) is not None
        leader = self.canvas if is_here else self.beside
        leader.reveal(boxes)
        if leader.scene and (box := next((box for box in boxes if box in leader.scene.index), None)):
            self.link.level(leader, box, self.link.twin_of(leader, box))

    def _refresh(self) -> None:
        view, report = self._workspace.view, self._checks.report
        if view is None:
            return
        if self._view is not view or self._report is not report:
            earlier, self._view, self._report = self._view, view, report
            self._show_scenes(view, earlier)
            self._findings = self._findings_beside = Highlights()
            self._collect_findings(view)
            self._collect_errors(view)
        self._show_highlights(view)

    def _refresh_findings(self) -> None:
        if self._view is not None and self._view is self._workspace.view:
            self._collect_findings(self._view)
        self._refresh()

    def _show_scenes(self, view: View, earlier: View | None) -> None:
        if earlier is not None and earlier.path != view.path:
            self._forget_place()
        self.beside.scene = None  # the old twins must not move anything
        if self.widget(0).isHidden() == (view.beside is not None):  # type: ignore[union-attr]
            self.widget(0).setVisible(view.beside is not None)  # type: ignore[union-attr]
            self.setSizes([5000, 5000])
        self.captions[1].setVisible(view.beside is not None)
        if view.scene is not self.canvas.scene:
            self.canvas.show_scene(view.scene, partial(_successor, earlier, view))
        if view.beside is not None:
            self.beside.blockSignals(True)
            self.beside.show_scene(view.beside.scene)
            self.beside.blockSignals(False)
            for caption, text in zip(self.captions, self._titles(view, view.beside), strict=True):
                caption.show_text(text, theme.MUTED)
        self.link.set_twins(self._twins(view))
        self.link.follow(self.canvas)
        selected = self._navigation.box
        self.link.level(self.canvas, selected, self.link.twin_of(self.canvas, selected))

    def _titles(self, view: View, beside: View) -> tuple[str, str]:
        if view.step.is_theirs and (request := self._workspace.request):
            repaired = ", repaired" if view.step.name == "repair" else ""
            return f"{beside.step.title}: {request.choice.path.name}", f"{view.step.history[1].title}{repaired}"
        return ("Before", "After") if view.shows_changes else (beside.step.title, f"After {view.step.title}")

    def _twins(self, view: View) -> dict[str, str]:
        if view.beside is None:
            return {}
        paired = {view.box_of(node): view.beside.box_of(twin) for node, twin in self._checks.source_nodes.items()}
        if view.step.is_theirs:
            return paired
        same = {box: box for box in view.scene.index}
        return same if view.shows_changes else same | paired

    def _collect_findings(self, view: View) -> None:
        report = self._report
        faults = {layer.node or "": _flag(layer) for layer in (report.faults if report else ())}
        problems = {problem.node: "unsupported" for problem in self._workspace.problems}
        flags = flags_on(view, view.flags | problems | faults)
        self._findings = replace(self._findings, flags=flags, hits=Counter(map(view.box_of, self._hits)))
        if beside := view.beside:
            names = self._hits if view.shares_nodes_with_beside else self._hits_beside
            self._findings_beside = replace(self._findings_beside, hits=Counter(map(beside.box_of, names)))

    def _collect_errors(self, view: View) -> None:
        """This takes a look at every layer, so it follows the picture."""
        report, twins = self._report, self._checks.source_nodes
        run = LastRun(self._workspace.work, report)

        def of_side(side: View, progress: Progress) -> Highlights:
            labels = labels_on(side, run, progress)
            if report is None or (side is not view and view.shows_changes):
                return Highlights(labels=labels)
            tints, notes = errors_on(side, report, progress, None if side is view else twins)
            tints = {} if view.shows_changes else tints  # marks use the same colours
            return Highlights(tints=tints, notes=notes, labels=labels)

        def work(progress: Progress) -> tuple[Highlights, Highlights]:
            return of_side(view, progress), of_side(view.beside, progress) if view.beside else Highlights()

        def show(sides: tuple[Highlights, Highlights]) -> None:
            self._findings = replace(sides[0], flags=self._findings.flags, hits=self._findings.hits)
            self._findings_beside = replace(sides[1], hits=self._findings_beside.hits)
            self._refresh()

        self._lane.cancel()
        if run.has_happened:
            self._lane.submit(work, show)

    def _show_highlights(self, view: View) -> None:
        workspace, beside, selected = self._workspace, view.beside, self._navigation.box
        nodes = workspace.boxes_of(workspace.site) if workspace.site else []
        site, trace = set(map(view.box_of, nodes)), self._navigation.trace
        around = view.groups.around.get(selected or "")
        group = OpenGroup(around[-1], view.groups) if around else None
        self.canvas.show_highlights(replace(self._findings, selected=selected, site=site, trace=trace, group=group))
        if beside is None:
            return
        if view.shares_nodes_with_beside:
            same = beside.box_of(workspace.selected_beside or workspace.selected or "")
            self.beside.show_highlights(
                replace(self._findings_beside, selected=same or None, site=set(map(beside.box_of, nodes)))
            )
        else:
            twin = workspace.selected_beside or self.link.twin_of(self.canvas, selected)
            self.beside.show_highlights(replace(self._findings_beside, selected=twin))


def _successor(earlier: View | None, view: View, box: str) -> str:
    """A group that has opened goes on as its first node."""
    if earlier is not None and box not in view.scene.index and box in earlier.folded.members:
        box = earlier.folded.members[box][0].id
    return view.box_of(box)


def _flag(layer: Layer) -> str:
    return f"fault: {layer.cause}" if layer.cause else "fault"
