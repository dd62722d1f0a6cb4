"""Saving the steps as a project, and asking before unsaved ones are lost."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from inspector.conversion import project
from inspector.conversion.passes import Passes
from inspector.conversion.steps import Step
from inspector.conversion.theirs import pins_of
from inspector.errors import ModelNeeded
from inspector.files import PROJECT_SUFFIX
from ui.dialogs.messages import ask_for_path
from ui.jobs.lane import Lane
from ui.state.places import remember, start_folder
from ui.state.workspace import Callback, Workspace

Button = QMessageBox.StandardButton
_UNSAVED = "Some of your choices are neither saved nor exported. Save them as a project first?"


class Projects:
    """Knows the project's file, and whether the work has changed since it was saved."""

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        self._window, self._workspace, self._lane = window, workspace, Lane(window)
        self.path: Path | None = None
        self._saved: object = None
        workspace.opened.connect(self._start_afresh)
        workspace.closed.connect(self._start_afresh)
        workspace.before_opening = self.confirm_discard

    @property
    def has_unsaved_steps(self) -> bool:
        """Passes that took their own course are one click away, and an export holds what was chosen for it."""
        work, exported = self._workspace.work, self._workspace.exported
        if work is None or self._state() == self._saved:
            return False
        kept = exported.history if exported else []
        chosen = (step for step in work.steps if step not in kept and _is_chosen(step, work.passes))
        is_arranged = work.passes is not None and work.passes.is_arranged and work.current not in kept
        return bool(self.path or pins_of(work.current) or is_arranged or any(chosen))

    def save(self, asks: bool = False, then: Callback = None) -> None:
        work, path, state = self._workspace.work, self.path, self._state()
        if work is None:
            return
        if asks or path is None:
            source = work.request.converted or work.file.path
            suggested = path or start_folder(source) / (source.stem + PROJECT_SUFFIX)
            path = ask_for_path(self._window, "Save the project", suggested, "Graph Inspector project")

        def done(_: None) -> None:
            if work is self._workspace.work:
                self.path, self._saved = path, state
            if path:
                remember(path)
            self._workspace.said.emit(f"Saved {path}.")
            if then:
                then()

        if (chosen := path) is not None:
            self._lane.submit(lambda progress: project.save(work, chosen), done)

    def confirm_discard(self, go_on: Callable[[], object]) -> None:
        if not self.has_unsaved_steps:
            go_on()
            return
        box = self._question(_UNSAVED, Button.Save | Button.Discard | Button.Cancel)
        box.button(Button.Save).clicked.connect(lambda: self.save(then=go_on))
        box.button(Button.Discard).clicked.connect(lambda: go_on())

    def relocate(self, error: ModelNeeded) -> None:
        def choose() -> None:
            request = self._workspace.last_attempt
            if request and (
                name := QFileDialog.getOpenFileName(self._window, "The model", str(request.choice.path.parent))[0]
            ):
                moved = self._workspace.last_moved._replace(**{error.role: Path(name)})
                self._workspace.retry(request, moved)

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


def _is_chosen(step: Step, passes: Passes | None) -> bool:
    """Whether it is anything but what Run all would have made."""
    if step.action is None or passes is None or step.is_edit:
        return step.action is not None
    return bool(step.declined) or step.skipped != (step.action in passes.recipe.optional)
