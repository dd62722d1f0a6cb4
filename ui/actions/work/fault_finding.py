"""The Compare menu's work."""

from functools import partial

from PySide6.QtWidgets import QWidget

from inspector.compare.precision.costs import worst_snr
from inspector.conversion.blame import find_breaking_step
from inspector.conversion.steps import Step
from inspector.graph.nodes import name_of
from inspector.passes.base import Site
from ui.dialogs.messages import show_dialog
from ui.dialogs.pin import PinDialog
from ui.dialogs.snr import SnrDialog
from ui.dialogs.tolerance import ToleranceDialog
from ui.state import stepping
from ui.state.checks import Checks
from ui.state.layer_selection import LayerSelection
from ui.state.workspace import Workspace


class FaultFinding:
    """Asks what to pin, and looks for the step that broke a model."""

    def __init__(self, parent: QWidget, workspace: Workspace, checks: Checks, selection: LayerSelection) -> None:
        self._parent, self._workspace, self._checks, self._selection = parent, workspace, checks, selection

    def choose_tolerance(self) -> None:
        if work := self._workspace.work:
            dialog = ToleranceDialog(self._parent, work.settings.tolerance)
            show_dialog(dialog, lambda: self._checks.set_tolerance(dialog.tolerance))

    def choose_snr(self) -> None:
        if report := self._checks.report:
            dialog = SnrDialog(self._parent, worst_snr(report.output_costs))
            show_dialog(dialog, lambda: stepping.reach_snr(self._workspace, dialog.decibels.value()))

    def pin(self) -> None:
        workspace, layer = self._workspace, self._selection.layer
        work, view = workspace.work, workspace.view
        if work is None or view is None:
            return
        node = view.node(workspace.selected)
        pair = (layer.source, layer.converted) if layer else ("", name_of(node.outputs[0]) if node else "")
        dialog = PinDialog(self._parent, work.source.graph, view.step.model.graph, pair)
        show_dialog(
            dialog, lambda: stepping.pin(workspace, dialog.converted.currentText(), dialog.source.currentText())
        )

    def break_pair(self) -> None:
        if layer := self._selection.layer:
            stepping.pin(self._workspace, layer.converted, None)

    def find_breaking_step(self) -> None:
        workspace, work = self._workspace, self._workspace.work
        if work is None:
            return

        def done(found: tuple[Step, Site | None] | None) -> None:
            if work is not workspace.work:
                return
            if found is None:
                workspace.said.emit("The latest step has no fault, so there is nothing to find.")
                return
            step, site = found
            place = f"at {site.title}" if site else "though no single site does"
            workspace.said.emit(f"Step {len(step.history) - 1} ({step.title}) breaks the model, {place}.")
            if step in work.steps:
                workspace.show_step(step, site=site)

        self._checks.submit(partial(find_breaking_step, work), done)
