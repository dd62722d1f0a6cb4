"""The step's graph, and beside it the source or the step before, with their highlights."""

from PySide6.QtWidgets import QSplitter

from inspector.compare.report import Layer
from ui import theme
from ui.canvas.linking import CanvasLink
from ui.canvas.painting import Highlights
from ui.canvas.tints import Band, has_local_errors, tints_of
from ui.canvas.view import Canvas
from ui.checks import Checks
from ui.views import View, is_foreign
from ui.widgets import ElidedLabel, column, holding
from ui.workspace import Workspace


class Graphs(QSplitter):
    def __init__(self, workspace: Workspace, checks: Checks) -> None:
        super().__init__(childrenCollapsible=False)
        self._workspace, self._checks = workspace, checks
        self.beside, self.canvas = Canvas(has_minimap=False), Canvas()
        self.captions = [ElidedLabel(colour=theme.MUTED), ElidedLabel(colour=theme.MUTED)]
        for caption, canvas in zip(self.captions, (self.beside, self.canvas), strict=True):
            caption.setContentsMargins(12, 3, 12, 3)
            layout = column(caption, canvas, spacing=0)
            layout.setStretchFactor(canvas, 1)
            self.addWidget(holding(layout))
        self.link = CanvasLink(self.beside, self.canvas)
        self._shown: tuple[object, object] = (None, None)
        self._tints: dict[str, Band] = {}
        workspace.nearest_box = self.canvas.nearest_box
        workspace.opened.connect(self._forget_place)
        workspace.surveyed.connect(self._refresh)
        workspace.view_changed.connect(self._refresh)
        workspace.selection_changed.connect(self._refresh)
        workspace.revealed.connect(self._reveal)
        checks.changed.connect(self._refresh)
        self.canvas.clicked.connect(self._pick)
        self.beside.clicked.connect(self._pick_beside)

    def _forget_place(self) -> None:
        self.canvas.scene = self.beside.scene = None

    def go_beside(self, box: str) -> None:
        self.beside.reveal([box])
        self._pick_beside(box)

    def _pick(self, box: str | None) -> None:
        self._workspace.select(box, reveal=False)
        self.link.level(self.canvas, box, self.beside.highlights.selected)

    def _pick_beside(self, box: str | None) -> None:
        twin, view = self.link.twin_of(self.beside, box), self._workspace.view
        if view is not None and view.shows_changes and not is_foreign(view.step):
            self._workspace.select(box, reveal=False)  # ids hold across a pass, and a removed node has its site
        else:
            self._workspace.select(twin, reveal=False, beside=box)
        self.link.level(self.beside, box, twin)

    def _reveal(self, boxes: list[str]) -> None:
        is_here = self.canvas.scene is not None and self.canvas.scene.area_of(boxes) is not None
        leader = self.canvas if is_here else self.beside
        leader.reveal(boxes)
        if leader.scene and (box := next((box for box in boxes if box in leader.scene.index), None)):
            self.link.level(leader, box, self.link.twin_of(leader, box))

    def _refresh(self) -> None:
        view, report = self._workspace.view, self._checks.report
        if view is None:
            return
        if self._shown[0] is not view or self._shown[1] is not report:
            self._shown = (view, report)
            self._show_scenes(view)
            # Marks use the same colours, so a step's changes are shown untinted.
            self._tints = tints_of(report.layers, has_local_errors(report)) if report and not view.shows_changes else {}
        self._show_highlights(view)

    def _show_scenes(self, view: View) -> None:
        self.beside.scene = None  # the old twins must not move anything
        if self.widget(0).isHidden() == (view.beside is not None):  # type: ignore[union-attr]
            self.widget(0).setVisible(view.beside is not None)  # type: ignore[union-attr]
            self.setSizes([5000, 5000])
        self.captions[1].setVisible(view.beside is not None)
        if view.scene is not self.canvas.scene:
            self.canvas.show_scene(view.scene)
        if view.beside is not None:
            self.beside.blockSignals(True)
            self.beside.show_scene(view.beside.scene)
            self.beside.blockSignals(False)
            for caption, text in zip(self.captions, self._titles(view, view.beside), strict=True):
                caption.show_text(text, theme.MUTED)
        self.link.set_twins(self._twins(view))
        self.link.follow(self.canvas)
        selected = self._workspace.selected
        self.link.level(self.canvas, selected, self.link.twin_of(self.canvas, selected))

    def _titles(self, view: View, beside: View) -> tuple[str, str]:
        if comparison := self._workspace.comparison:
            repaired = ", repaired" if view.step.name == "repair" else ""
            return f"{beside.step.title}: {comparison.source.path.name}", f"{comparison.converted.name}{repaired}"
        return ("Before", "After") if view.shows_changes else (beside.step.title, f"After {view.step.title}")

    def _twins(self, view: View) -> dict[str, str]:
        if view.beside is None:
            return {}
        if is_foreign(view.step):
            return self._checks.source_nodes
        same = {box: box for box in view.scene.index}
        return same if view.shows_changes else same | self._checks.source_nodes

    def _show_highlights(self, view: View) -> None:
        workspace, report = self._workspace, self._checks.report
        faults = {layer.node or "": _flag(layer) for layer in (report.faults if report else ())}
        flags = {view.owners.get(problem.node, problem.node): "unsupported" for problem in workspace.problems}
        site = set(workspace.boxes_of(workspace.site) if workspace.site else ())
        self.canvas.show_highlights(Highlights(workspace.selected, site, view.flags | flags | faults, self._tints))
        if view.beside is None:
            return
        if view.shows_changes and not is_foreign(view.step):
            self.beside.show_highlights(Highlights(workspace.selected, site))
        else:
            twins = self.link.left_of
            selected = workspace.selected_beside or self.link.twin_of(self.canvas, workspace.selected)
            tints = {twins[box]: band for box, band in self._tints.items() if box in twins}
            self.beside.show_highlights(Highlights(selected, tints=tints))


def _flag(layer: Layer) -> str:
    return f"fault: {layer.cause}" if layer.cause else "fault"
