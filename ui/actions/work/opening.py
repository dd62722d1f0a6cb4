"""The questions that lead to an open model: which file, which weights, which signature and which ends."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu, QWidget

from inspector.backends.base import Choice
from inspector.backends.reading import backends_for, patterns_for
from inspector.compare.samples.feed import Feed
from inspector.conversion.work import Request, Settings
from inspector.files import PROJECT_SUFFIX
from ui.dialogs.boundary import BoundaryDialog
from ui.dialogs.messages import show_dialog
from ui.panels.welcome import recent_files
from ui.state.workspace import Workspace


class Opening:
    """Asks for what a model needs to open."""

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        self._window, self._workspace = window, workspace
        self.recent = QMenu("Open &recent", window)
        self.recent.aboutToShow.connect(self._list_recent)

    def open(self, path: Path, converted: Path | None = None, feed: Path | None = None) -> None:
        request = Request(Choice(path), settings=Settings(Feed.of(feed)), converted=converted)
        earlier = self._workspace.request
        if earlier and not converted:
            request = replace(request, target=earlier.target, fp16=earlier.fp16)
        self._workspace.open(request)

    def choose_model(self) -> None:
        start = next((str(path.parent) for path in recent_files()), "")
        patterns = " ".join([*patterns_for("source"), f"*{PROJECT_SUFFIX}"])
        if name := QFileDialog.getOpenFileName(
            self._window, "Open a model", start, f"Models and projects ({patterns});;All files (*)"
        )[0]:
            self.open(Path(name))

    def choose_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._window, "Open a model's folder"):
            self.open(Path(name))

    def choose_weights(self) -> None:
        """For the model that was last asked for, since it may have failed to open for want of them."""
        if request := self._workspace.last_attempt:
            patterns = [name for each in backends_for("source") for reader in each.readers for name in reader.weights]
            title, kinds = (
                f"Weights for {request.choice.path.name}",
                f"Weights ({' '.join(patterns)});;All files (*)",
            )
            if name := QFileDialog.getOpenFileName(self._window, title, str(request.choice.path.parent), kinds)[0]:
                self._workspace.open(replace(request, choice=replace(request.choice, weights=Path(name))))

    def choose_boundary(self) -> None:
        work, request = self._workspace.work, self._workspace.request
        if work and request:
            dialog = BoundaryDialog(self._window, work.file, request)
            show_dialog(dialog, lambda: self._workspace.open(dialog.request))

    def choose_signature(self, request: Request, choices: Sequence[str]) -> None:
        dialog = QInputDialog(self._window)
        dialog.setWindowTitle("Choose a signature")
        dialog.setLabelText("Which signature of this model?")
        dialog.setComboBoxItems(choices)
        dialog.textValueSelected.connect(
            lambda name: self._workspace.open(
                replace(request, choice=replace(request.choice, signature=name)), asks=False
            )
        )
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in recent_files():
            self.recent.addAction(str(path).replace("&", "&&"), partial(self.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("No model has been opened yet").setEnabled(False)
