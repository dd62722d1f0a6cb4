"""The questions that lead to an open model: which file, which weights, which signature and which ends."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu, QWidget

from inspector.backends import DEFAULT_TARGET
from inspector.backends.base import Choice
from inspector.backends.reading import backends_for, can_be_source, can_read, is_weights_for, patterns_for
from inspector.compare.samples.feed import Feed
from inspector.conversion.work import Request, Settings
from inspector.files import PROJECT_SUFFIX
from ui.dialogs.boundary import BoundaryDialog
from ui.dialogs.messages import show_dialog, show_message
from ui.state.places import recent_files, start_folder
from ui.state.workspace import Callback, Workspace


class Opening:
    """Asks for what a model needs to open."""

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        self._window, self._workspace = window, workspace
        self.recent = QMenu("Open &recent", window)
        self.recent.aboutToShow.connect(self._list_recent)

    def open(self, path: Path, converted: Path | None = None, feed: Path | None = None, then: Callback = None) -> None:
        request = Request(Choice(path), settings=Settings(Feed.of(feed)), converted=converted)
        earlier = self._workspace.request
        if earlier and not converted:
            request = replace(request, target=earlier.target, fp16=earlier.fp16)
        self._workspace.open(request, then)

    def open_dropped(self, paths: Sequence[Path]) -> None:
        """Two models are compared. If either could be the source, the first is."""
        weights = {model: each for model in paths for each in paths if is_weights_for(model, each)}
        models = [each for each in paths if each not in weights.values() and not _is_side_file(each, paths)]
        if len(models) == 1 and not weights:
            self.open(models[0])
        elif len(models) in (1, 2):
            if len(models) == 2 and not _can_compare(*models) and _can_compare(*models[::-1]):
                models.reverse()
            source, converted = models[0], next(iter(models[1:]), None)
            self._workspace.open(Request(Choice(source, weights.get(source)), converted=converted))
        else:
            show_message(self._window, "Drop one model to open it, or two to compare them.")

    @property
    def can_swap(self) -> bool:
        work = self._workspace.work
        if work is None or work.theirs is None:
            return False
        return work.theirs.file.backend.converts

    def swap(self) -> None:
        if (request := self._workspace.request) and request.converted:
            self._workspace.open(
                Request(Choice(request.converted), settings=request.settings, converted=request.choice.path)
            )

    def ask_for_model(self, title: str, takes_projects: bool = True) -> Path | None:
        patterns = " ".join([*patterns_for("source"), *[f"*{PROJECT_SUFFIX}"] * takes_projects])
        return self._ask(title, None, f"Models{' and projects' * takes_projects} ({patterns})")

    def ask_for_converted(self, source: Path, title: str) -> Path | None:
        return self._ask(title, source, f"A converted model or its tensors ({' '.join(patterns_for('converted'))})")

    def _ask(self, title: str, near: Path | None, kinds: str) -> Path | None:
        name = QFileDialog.getOpenFileName(self._window, title, str(start_folder(near)), f"{kinds};;All files (*)")[0]
        return Path(name) if name else None

    def choose_model(self) -> None:
        if path := self.ask_for_model("Open a model"):
            self.open(path)

    def choose_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._window, "Open a model's folder", str(start_folder())):
            self.open(Path(name))

    def choose_converted(self) -> None:
        if request := self._workspace.request:
            self._compare_with(request, self.ask_for_converted(request.choice.path, "Compare with"))

    def choose_source(self) -> None:
        if request := self._workspace.request:
            kinds = f"Models ({' '.join(patterns_for('source'))})"
            if source := self._ask("The model that it was made from", request.choice.path, kinds):
                self._workspace.open(Request(Choice(source), settings=request.settings, converted=request.choice.path))

    def choose_converted_folder(self) -> None:
        if request := self._workspace.request:
            start = str(start_folder(request.choice.path))
            name = QFileDialog.getExistingDirectory(self._window, "A model's folder, or one of .npy files", start)
            self._compare_with(request, Path(name) if name else None)

    def _compare_with(self, request: Request, converted: Path | None) -> None:
        if converted:
            self._workspace.open(replace(request, converted=converted, target=DEFAULT_TARGET, fp16=False))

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
            lambda name: self._workspace.retry(replace(request, choice=replace(request.choice, signature=name)))
        )
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in recent_files():
            self.recent.addAction(str(path).replace("&", "&&"), partial(self.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("No model has been opened yet").setEnabled(False)


def _is_side_file(path: Path, others: Sequence[Path]) -> bool:
    """As `model.onnx.data` is, or `model.bin`. Its model's reader finds it."""
    is_model = can_read(path, "source") or can_read(path, "converted")
    return not is_model and any(path.name.startswith(f"{each.stem}.") for each in others if each.name != path.name)


def _can_compare(source: Path, converted: Path) -> bool:
    return can_be_source(source) and can_read(converted, "converted")
