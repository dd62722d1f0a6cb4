"""The choice of runtime and of half precision, in the toolbar and in the Export dialog."""

from PySide6.QtWidgets import QCheckBox, QComboBox, QSizePolicy, QWidget

from inspector.backends import TARGET_TITLES
from inspector.conversion.work import Ability
from ui.state import stepping
from ui.state.workspace import Workspace
from ui.widgets import row


class TargetPicker(QWidget):
    def __init__(self, workspace: Workspace, half_title: str) -> None:
        super().__init__()
        self._workspace = workspace
        self.target, self.half = QComboBox(), QCheckBox(half_title)
        for name, title in TARGET_TITLES.items():
            self.target.addItem(title, name)
        self.target.setToolTip("The runtime to convert for. It sets the passes, and what Problems lists")
        self.half.setToolTip("Add the half-precision pass, where the target has one")
        self.setLayout(row(self.target, self.half))
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.target.activated.connect(self._choose)
        self.half.clicked.connect(self._choose)
        workspace.view_changed.connect(self._refresh)
        workspace.lane.changed.connect(self._refresh)
        self._refresh()

    def _choose(self) -> None:
        stepping.set_target(self._workspace, self.target.currentData(), self.half.isChecked())

    def _refresh(self) -> None:
        work, is_editing = self._workspace.work, self._workspace.is_editing
        self.setEnabled(work is not None and work.can(Ability.CONVERT) and work.can(Ability.RUN) and not is_editing)
        if work is not None and not is_editing:
            self.target.setCurrentIndex(self.target.findData(work.target.name))
            self.half.setChecked(work.fp16)
            self.half.setEnabled(work.target.half_precision is not None)
