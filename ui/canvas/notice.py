"""A strip above the graph for what the reader lacked, assumed or left out."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from ui.state.workspace import Workspace
from ui.widgets import Label, row


class Notice(QWidget):
    """The strip with the reader's remarks."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.text, close = Label(wrap=True), QToolButton()
        close.setText("✕")
        close.setToolTip("Hide this notice")
        close.setProperty("flat", True)
        close.clicked.connect(self.hide)
        layout = row(self.text, close, margins=(12, 4, 8, 4))
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        self.setObjectName("notice")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        workspace.opened.connect(self._refresh)

    def _refresh(self) -> None:
        assert self._workspace.work is not None
        source = self._workspace.work.file
        lines = [f"This model can only be looked at: {source.missing_weights}"] if source.missing_weights else []
        self.text.setText("\n".join(f"{line}." for line in (*lines, *source.remarks)))
        self.setVisible(bool(self.text.text()))
