"""Saving the steps as a project, and asking before unsaved ones are lost."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from inspector.conversion import project
from inspector.errors import ModelNeeded
from inspector.files import PROJECT_SUFFIX
from ui.dialogs.messages import ask_for_path
from ui.jobs.lane import Lane
from ui.state.workspace import Callback, Workspace

Button = QMessageBox.StandardButton


class Projects:
    """Knows the project's file, and whether the work has changed since it was saved."""

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        self._window, self._workspace, self._lane = window, workspace, Lane(window)
        self.path: Path | None = None
        self._saved: object = None
        workspace.opened.connect(self._start_afresh)
        workspace.before_opening = self.confirm_discard

    @property
    def has_unsaved_steps(self) -> bool:
        work = self._workspace.work
        is_worth_saving = work is not None and bool(self.path or work.history.can_undo or work.current.pins)
        return is_worth_saving and self._state() != self._saved

    def save(self, asks: bool = False, then: Callback = None) -> None:
        work, path, state = self._workspace.work, self.path, self._state()
        if work is None:
            return
        if asks or path is None:
            source = work.request.converted or work.file.path
            suggested = path or source.with_name(source.stem + PROJECT_SUFFIX)
            path = ask_for_path(self._window, "Save the project", suggested, "Graph Inspector project")

        def done(_: None) -> None:
            if work is self._workspace.work:
                self.path, self._saved = path, state
            self._workspace.said.emit(f"Saved {path}.")
            if then:
                then()

        if (chosen := path) is not None:
            self._lane.submit(lambda progress: project.save(work, chosen), done)

    def confirm_discard(self, go_on: Callable[[], object]) -> None:
        if not self.has_unsaved_steps:
            go_on()
            return
        box = self._question("Save the steps as a project first?", Button.Save | Button.Discard | Button.Cancel)
        box.button(Button.Save).clicked.connect(lambda: self.save(then=go_on))
        box.button(Button.Discard).clicked.connect(lambda: go_on())

    def relocate(self, error: ModelNeeded) -> None:
        def choose() -> None:
            request = self._workspace.last_attempt
            if request and (
                name := QFileDialog.getOpenFileName(self._window, "The model", str(request.choice.path.parent))[0]
            ):
                moved = self._workspace.last_moved._replace(**{error.role: Path(name)})
                self._workspace.open(request, asks=False, moved=moved)

        box = self._question(f"{error}\n\nChoose the model to replay its steps on.", Button.Open | Button.Cancel)
        box.button(Button.Open).setText("Choose the model…")
        box.button(Button.Open).clicked.connect(choose)

    def _question(self, text: str, buttons: Button) -> QMessageBox:
        box = QMessageBox(QMessageBox.Icon.Question, "Graph Inspector", text, buttons, self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()
        return box

    def _start_afresh(self) -> None:
        self.path = self._workspace.work.project if self._workspace.work else None
        self._saved = None if any(self._workspace.last_moved) else self._state()

    def _state(self) -> object:
        work, passes = self._workspace.work, self._workspace.passes
        return work and (work.current, work.request, passes and (passes.planned, passes.disabled))
