"""A strip above the graph for what the reader lacked, assumed or left out, and for files that have changed."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QToolButton, QWidget

from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import Label, row


class Notice(QWidget):
    """Once closed, it stays hidden until it has something else to say."""

    def __init__(self, workspace: Workspace, checks: Checks) -> None:
        super().__init__()
        self._workspace, self._checks = workspace, checks
        self.text, self.reload, close = Label(wrap=True), QPushButton("Reload (F5)"), QToolButton()
        close.setText("✕")
        close.setToolTip("Hide this notice")
        close.setProperty("flat", True)
        close.clicked.connect(self.hide)
        self.reload.clicked.connect(workspace.reload)
        layout = row(self.text, self.reload, close, margins=(12, 4, 8, 4))
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        self.setObjectName("notice")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.hide()
        workspace.opened.connect(self.text.clear)
        workspace.opened.connect(self.hide)
        checks.changed.connect(self._refresh)

    def _refresh(self) -> None:
        work, view, changed = self._workspace.work, self._workspace.view, self._checks.changed_files
        if work is None or view is None:
            return
        lines = [f"{changed[0].name} has changed since it was opened, so there is no verdict"] if changed else []
        lines += [f"This model can only be looked at: {why}"] if (why := work.file.view_only) else []
        lines += [f"This is only a part of the model: {work.file.part}"] if work.file.part else []
        if (text := "\n".join(f"{line}." for line in (*lines, *work.file.remarks))) != self.text.text():
            self.text.setText(text)
            self.reload.setVisible(bool(changed))
            self.setVisible(bool(text))
