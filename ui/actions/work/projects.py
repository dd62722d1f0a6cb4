"""Saving the steps as a project, and asking before unsaved ones are lost."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from inspector.conversion.project import save_project
from inspector.errors import SourceNeeded
from inspector.files import PROJECT_SUFFIX
from ui.dialogs.messages import ask_for_path
from ui.jobs.lane import Lane
from ui.state.workspace import Callback, Workspace

Button = QMessageBox.StandardButton


class Projects:
    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        self._window, self._workspace, self._lane = window, workspace, Lane(window)
        self.path: Path | None = None
        self._saved: object = None
        workspace.opened.connect(self._start_afresh)
        workspace.before_opening = self.confirm_discard

    @property
    def has_unsaved_steps(self) -> bool:
        conversion = self._workspace.conversion
        is_worth_saving = conversion is not None and bool(self.path or conversion.current.previous)
        return is_worth_saving and self._workspace.comparison is None and self._state() != self._saved

    def save(self, asks: bool = False, then: Callback = None) -> None:
        conversion, path, state = self._workspace.conversion, self.path, self._state()
        if conversion is None:
            return
        if asks or path is None:
            source = conversion.source.path
            suggested = path or source.with_name(source.stem + PROJECT_SUFFIX)
            path = ask_for_path(self._window, "Save the project", suggested, "Graph Inspector project")

        def done(_: None) -> None:
            if conversion is self._workspace.conversion:
                self.path, self._saved = path, state
            self._workspace.said.emit(f"Saved {path}.")
            if then:
                then()

        if (chosen := path) is not None:
            self._lane.submit(lambda progress: save_project(conversion, chosen), done)

    def confirm_discard(self, go_on: Callable[[], object]) -> None:
        if not self.has_unsaved_steps:
            go_on()
            return
        box = self._question("Save the steps as a project first?", Button.Save | Button.Discard | Button.Cancel)
        box.button(Button.Save).clicked.connect(lambda: self.save(then=go_on))
        box.button(Button.Discard).clicked.connect(lambda: go_on())

    def relocate(self, error: SourceNeeded) -> None:
        def choose() -> None:
            request = self._workspace.last_attempt
            if request and (
                name := QFileDialog.getOpenFileName(self._window, "The model", str(request.path.parent))[0]
            ):
                self._workspace.open(replace(request, relocated=Path(name)), asks=False)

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
        attempt = self._workspace.last_attempt
        self.path = attempt.path if attempt and attempt.is_project else None
        self._saved = None if attempt and attempt.relocated else self._state()

    def _state(self) -> object:
        it = self._workspace.conversion
        return it and (it.current, it.planned, it.disabled, it.target, it.fp16, it.feed, it.tolerance)
