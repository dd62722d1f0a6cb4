"""The window: it places the panels, and keeps them and the commands in step with the workspace."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QMainWindow,
    QPlainTextEdit,
    QStackedWidget,
    QTabWidget,
)

from inspector.backends.reading import backends_for
from inspector.conversion.work import Ability
from inspector.errors import ModelNeeded, SignatureNeeded
from inspector.passes.fold_review import Fold
from ui.actions.menus import Menus
from ui.actions.node_menu import show_node_menu
from ui.actions.work.editing import Editing
from ui.actions.work.exports import Exports
from ui.actions.work.fault_finding import FaultFinding
from ui.actions.work.jobs import Jobs
from ui.actions.work.opening import Opening
from ui.actions.work.projects import Projects
from ui.canvas.area import GraphArea
from ui.canvas.navigation import Navigation
from ui.canvas.view import Canvas
from ui.dialogs.help import Help
from ui.dialogs.inputs import InputsDialog
from ui.dialogs.messages import show_dialog, show_error
from ui.dialogs.target_picker import TargetPicker
from ui.jobs.lane import Lane
from ui.jobs.right_of_way import right_of_way
from ui.panels.docks import Docks
from ui.panels.drawer import Drawer
from ui.panels.faults import FaultsPanel
from ui.panels.fold import FoldPanel
from ui.panels.folds import FoldsPanel
from ui.panels.layers import LayersPanel
from ui.panels.memory import MemoryPanel
from ui.panels.node import NodePanel
from ui.panels.precision import PrecisionPanel
from ui.panels.problems import ProblemsPanel
from ui.panels.search import SearchBox
from ui.panels.side import SideColumn
from ui.panels.sites import SitesPanel
from ui.panels.status import StatusBar
from ui.panels.summary import SummaryPanel
from ui.panels.tensor import TensorPanel
from ui.panels.timeline import Timeline
from ui.panels.welcome import Welcome
from ui.state.checks import Checks
from ui.state.layer_selection import LayerSelection
from ui.state.places import remember
from ui.state.workspace import Workspace
from ui.widgets import TabCorner
from ui.widgets.focus import FocusMarker

TITLE = "Graph Inspector"


class MainWindow(QMainWindow):
    """The commands work through these parts of it."""

    workspace: Workspace
    checks: Checks
    selection: LayerSelection
    opening: Opening
    projects: Projects
    editing: Editing
    exports: Exports
    fault_finding: FaultFinding
    jobs: Jobs
    help: Help
    canvas: Canvas
    navigation: Navigation
    search: SearchBox
    status: StatusBar
    docks: Docks
    folds: FoldsPanel
    summary: SummaryPanel
    precision: PrecisionPanel

    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle(TITLE)
        self.setAcceptDrops(True)
        self.workspace = Workspace(self)
        self.checks = Checks(self.workspace)
        self.status = StatusBar([self.workspace.lane, self.checks.lane])
        self.selection = LayerSelection(self.workspace, self.checks)
        self.graph_area, self.search = GraphArea(self.workspace, self.checks, self.selection), SearchBox(self.workspace)
        self.canvas, self.navigation = self.graph_area.graphs.canvas, self.graph_area.navigation
        self.fault_finding = FaultFinding(self, self.workspace, self.checks, self.selection)
        self.exports = Exports(self, self.workspace, self.checks, self.graph_area.graphs)
        self.projects, self.editing = Projects(self, self.workspace), Editing(self, self.workspace)
        self.opening, self.help = Opening(self, self.workspace), Help(self)
        self.jobs = Jobs(self.workspace, self.opening, self.exports, self._show_folds)
        self._may_close = False
        FocusMarker(self)
        self.target_picker = TargetPicker(self.workspace, "fp16")
        self.menus = Menus(self)
        self.commands = self.menus.actions
        self.graph_area.add_controls(self.commands)
        self.welcome = Welcome(
            self.commands, self.jobs.by_command, ", ".join(each.title for each in backends_for("source"))
        )
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.graph_area)
        self.setCentralWidget(self._pages)
        self.setStatusBar(self.status)
        self._toolbar = self.menus.toolbar(self.target_picker, self.search)
        self.addToolBar(self._toolbar)
        self._toolbar.hide()
        self.docks = self._create_panels()
        self.menus.menus["File"].insertMenu(self.commands["boundary"], self.opening.recent)
        self._connect()
        self._refresh_commands()

    @property
    def lanes(self) -> list[Lane]:
        return self.findChildren(Lane)

    def _create_panels(self) -> Docks:
        workspace, checks = self.workspace, self.checks
        self.timeline, self.sites = Timeline(workspace), SitesPanel(workspace, checks)
        self.node_panel, self.fold_panel = NodePanel(workspace, checks), FoldPanel(workspace, checks)
        self.layers = LayersPanel(workspace, checks, self.selection, self.commands)
        self.faults, self.tensor_panel = FaultsPanel(self.selection), TensorPanel(workspace, self.selection)
        self.summary = SummaryPanel(workspace, checks)
        self.problems, self.log = (
            ProblemsPanel(workspace),
            QPlainTextEdit(readOnly=True, placeholderText="What each step did is listed here."),
        )
        self._side = SideColumn(self.timeline, self.sites, self.faults)
        self.details, self.results = QTabWidget(documentMode=True), Drawer()
        self.details.addTab(self.node_panel, "Node")
        self.details.addTab(self.fold_panel, "Fold")
        self.details.addTab(self.tensor_panel, "Tensor")
        for panel, title in (
            (self.layers, "Layers"),
            (self.problems, "Problems"),
            (self.summary, "Summary"),
            (self.log, "Log"),
        ):
            self.results.addTab(panel, title)
        self.folds = FoldsPanel(workspace, checks, self.results)
        self.precision = PrecisionPanel(workspace, checks, self.selection, self.commands, self.results)
        self.memory = MemoryPanel(workspace, self.results)
        TabCorner(self.results, self.layers.heading)
        for tabs in (self.details, self.results):
            tabs.tabBar().setDrawBase(False)
        return Docks(self, self._side, self.details, self.results)

    def _connect(self) -> None:
        workspace, soon = self.workspace, QTimer(self, singleShot=True)
        soon.timeout.connect(self._refresh_commands)  # one change sets off several signals
        soon.timeout.connect(self.results.refresh)
        soon.timeout.connect(self._side.refresh)
        workspace.lane.changed.connect(self._refresh_commands)  # at once, so that a key press cannot repeat a step
        self.welcome.chosen.connect(self.open_model)
        self.docks.changed.connect(soon.start)
        self.canvas.menu_wanted.connect(partial(show_node_menu, self, workspace, self.commands))
        self.node_panel.followed_beside.connect(self.graph_area.graphs.go_beside)
        self.search.followed_beside.connect(self.graph_area.graphs.go_beside)
        self.search.found.connect(self.graph_area.graphs.show_hits)
        self.search.dismissed.connect(self.canvas.setFocus)
        self.search.textChanged.connect(lambda: soon.start())
        self.tensor_panel.save_wanted.connect(self.exports.array)
        self.selection.changed.connect(soon.start)
        workspace.opened.connect(self._show_model)
        workspace.closed.connect(self._show_welcome)
        workspace.surveyed.connect(self._show_problems)
        workspace.said.connect(lambda: soon.start())  # as after a save or an export
        workspace.view_changed.connect(soon.start)
        workspace.view_changed.connect(self._choose_details)
        workspace.view_changed.connect(self._show_title)
        workspace.said.connect(self.status.say)
        workspace.said.connect(self.log.appendPlainText)
        workspace.selection_changed.connect(soon.start)
        for signal in (self.checks.lane.changed, self.navigation.traced, self.precision.ticks_changed):
            signal.connect(soon.start)
        for lane in self.lanes:
            lane.failed.connect(self.report_error)

    def open_model(self, path: Path, converted: Path | None = None, feed: Path | None = None) -> None:
        self.opening.open(path, converted, feed)

    def choose_inputs(self) -> None:
        if work := self.workspace.work:
            dialog = InputsDialog(self, work.source.graph, work.settings.feed)
            show_dialog(dialog, lambda: self.checks.set_feed(dialog.feed))

    def compare(self) -> None:
        self.docks.reveal(self.layers)
        if self.workspace.work and not self.workspace.can_check:
            self.workspace.show_step(self.workspace.work.current)
        self.checks.compare()

    def report_error(self, error: BaseException) -> None:
        if isinstance(error, SignatureNeeded) and (request := self.workspace.last_attempt):
            self.opening.choose_signature(request, error.choices)
            return
        if isinstance(error, ModelNeeded):
            self.projects.relocate(error)
            return
        self.log.appendPlainText(str(error))
        show_error(self, error)

    def _show_model(self) -> None:
        request = self.workspace.request
        assert request is not None
        remember(self.projects.path or request.choice.path)
        self._show_title()
        is_ours = self.workspace.can(Ability.CONVERT)
        self.menus.offer_passes(is_ours)
        self.faults.setVisible(not is_ours)
        self.details.setTabVisible(self.details.indexOf(self.fold_panel), is_ours)
        self.results.setCurrentWidget(self.layers)
        self.results.setTabText(1, "Problems")
        self.results.keep_open(None)
        if self._pages.currentWidget() is self.welcome:
            self._pages.setCurrentWidget(self.graph_area)
            self._toolbar.show()
            self.docks.bring_out()
        self.canvas.setFocus()

    def _show_welcome(self) -> None:
        self.docks.put_away()
        self._toolbar.hide()
        self.search.clear()
        self._pages.setCurrentWidget(self.welcome)
        self.setWindowTitle(f"{TITLE}[*]")
        self.status.say("")

    def _show_folds(self) -> None:
        self.docks.reveal(self.folds)
        self.folds.go_to_first()

    def _show_title(self) -> None:
        if (work := self.workspace.work) and (view := self.workspace.view):
            part = "Part of " * bool(work.source.part_of(view.step.model))
            against = f" against {work.request.converted.name}" if work.request.converted else ""
            self.setWindowTitle(f"{part}{work.request.choice.path.name}{against}[*] – {TITLE}")

    def _show_problems(self) -> None:
        count = len(self.workspace.problems)
        is_offered = bool(count) or self.workspace.can(Ability.CONVERT)
        self.results.setTabVisible(self.results.indexOf(self.problems), is_offered)
        self.results.setTabText(1, f"Problems ({count})" if self.workspace.is_surveyed else "Problems")
        if count:
            self.results.setCurrentWidget(self.problems)
        self.results.refresh()

    def _choose_details(self) -> None:
        view = self.workspace.view
        shows_folds = view and view.shows_changes and any(isinstance(site.detail, Fold) for site in view.step.sites)
        if self.details.currentWidget() is not self.tensor_panel:
            self.details.setCurrentWidget(self.fold_panel if shows_folds else self.node_panel)
        self.sites.setVisible(self.workspace.can(Ability.CONVERT) or bool(view and view.shows_changes))

    def _refresh_commands(self) -> None:
        self.setWindowModified(self.projects.has_unsaved_steps)
        is_previewing, is_through = self.workspace.is_previewing, self.workspace.is_through
        work, report = self.workspace.work, self.checks.report
        if work and not work.can(Ability.RUN):
            self.menus.refresh("weights" if work.file.backend.converts else "compare_with_source")
        elif work and not work.can(Ability.CONVERT):
            is_repaired = work.history.can_undo and not (report and report.faults)
            self.menus.refresh("export_model" if is_repaired else "repair")
        else:
            self.menus.refresh("apply" if is_previewing else "export_model" if is_through else "preview")

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return super().event(event)
        with right_of_way():  # every widget of the window is painted in this one event
            return super().event(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.opening.open_dropped([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def close_without_asking(self) -> None:
        self._may_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.projects.has_unsaved_steps and not self._may_close:
            event.ignore()
            self.projects.confirm_discard(self.close_without_asking)
            return
        self.docks.remember()
        for lane in self.lanes:
            lane.cancel()
        for lane in self.lanes:
            lane.close()
        super().closeEvent(event)
