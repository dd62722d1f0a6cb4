"""The selected row of the report on screen, kept in step with the selected node."""

from PySide6.QtCore import QObject, Signal

from inspector.compare.reports.report import Layer, Report
from ui.state.checks import Checks
from ui.state.workspace import Workspace


class LayerSelection(QObject):
    """The row of the report that the selected node belongs to."""

    changed = Signal()

    def __init__(self, workspace: Workspace, checks: Checks) -> None:
        super().__init__(workspace)
        self._workspace, self._checks = workspace, checks
        self.report: Report | None = None
        self.layer: Layer | None = None
        checks.changed.connect(self._follow_report)
        workspace.selection_changed.connect(self._follow_node)

    @property
    def faults(self) -> list[Layer]:
        return self.report.faults if self.report else []

    def choose(self, layer: Layer) -> None:
        self.layer = layer
        self._workspace.select(layer.node)

    def move_fault(self, by: int) -> None:
        """From any row, the nearest fault in that direction. It wraps around."""
        if self.report is None or not self.faults:
            return
        layers = self.report.layers[::by]
        start = layers.index(self.layer) + 1 if self.layer in layers else 0
        self.choose(next(layer for layer in layers[start:] + layers[:start] if layer.status == "fault"))

    def _layer_of_node(self) -> Layer | None:
        node = self._checks.node_with_the_row(self._workspace.selected)
        layers = self.report.layers if self.report else ()
        return next((layer for layer in layers if node and layer.node == node), None)

    def _follow_node(self) -> None:
        if self.layer is None or self.layer.node != self._workspace.selected:
            self.layer = self._layer_of_node()
        self.changed.emit()

    def _follow_report(self) -> None:
        workspace = self._workspace
        if self._checks.shown is self.report:
            return
        self.report = self._checks.shown
        self.layer = self._layer_of_node()
        if self.faults and workspace.passes and not self._checks.sample:  # stay at the site that is being looked at
            self.layer = self.faults[0]
        elif self.faults and workspace.selected is None:
            self.choose(self.faults[0])
            return
        self.changed.emit()
