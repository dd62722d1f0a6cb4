"""The Export menu's work."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QWidget

from inspector.compare.reports.report import Layer, Report
from inspector.conversion.exports import export_reproduction, export_tensors
from inspector.conversion.work import Work
from inspector.files import refuse_to_overwrite, staged
from inspector.progress import Progress
from ui.canvas.graphs import Graphs
from ui.canvas.image_files import save_image
from ui.dialogs.export import ExportDialog
from ui.dialogs.messages import ask_for_path
from ui.state import stepping
from ui.state.checks import Checks
from ui.state.places import start_folder
from ui.state.workspace import Workspace

_KINDS = {
    ".csv": "CSV table",
    ".json": "JSON report",
    ".html": "HTML page",
    ".npz": "NumPy archive",
    ".npy": "NumPy array",
    ".zip": "ZIP archive",
    ".svg": "SVG image",
    ".png": "PNG image",
}


class Exports:
    """Asks where to write, and queues the writing."""

    def __init__(self, parent: QWidget, workspace: Workspace, checks: Checks, graphs: Graphs) -> None:
        self._parent, self._workspace, self._checks, self._graphs = parent, workspace, checks, graphs
        self._folder: Path | None = None

    def model(self, target: str | None = None, finishes: bool = False) -> None:
        """With `finishes`, the rest of the passes are offered even if an earlier step is on screen."""
        work = self._workspace.work
        if work is None:
            return
        dialog = ExportDialog(self._parent, self._workspace, self._checks, self._folder or start_folder(work.file.path))
        if finishes:
            dialog.finish.setChecked(True)
        dialog.finished.connect(lambda: setattr(self, "_folder", dialog.folder))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
        if target is not None and target != work.target.name:
            stepping.set_target(self._workspace, target, work.fp16)

    def report(self, suffix: str) -> None:
        view, known = self._workspace.view, self._checks.report
        if view is None or not (path := self._ask("report", suffix)):
            return

        def save(work: Work, progress: Progress) -> Report:
            refuse_to_overwrite(path, work.read_files)
            report = known or work.check(view.step, progress)
            report.save(path)
            return report

        self._checks.run(view.step, save, self._announcer(path))

    def tensors(self) -> None:
        view, work = self._workspace.view, self._workspace.work
        if view is not None and work is not None and (path := self._ask("tensors", ".npz")):
            self._checks.submit(
                partial(export_tensors, work, path, view.step, self._checks.sample), self._announcer(path)
            )

    def reproduction(self, layer: Layer | None) -> None:
        view, work = self._workspace.view, self._workspace.work
        if view is not None and work is not None and layer and (path := self._ask("reproduction", ".zip")):
            self._checks.submit(partial(export_reproduction, work, path, view.step, layer), self._announcer(path))

    def array(self, kind: str, array: np.ndarray) -> None:
        if (work := self._workspace.work) and (path := self._ask(kind, ".npy")):

            def write(progress: Progress) -> None:
                with staged(path, work.read_files) as draft, draft.open("wb") as file:
                    np.save(file, array)

            self._checks.submit(write, self._announcer(path))

    def image(self, suffix: str) -> None:
        if (sheets := self._graphs.sheets) and (work := self._workspace.work) and (path := self._ask("graph", suffix)):

            def write(progress: Progress) -> None:
                progress.report(f"Drawing {path.name}")
                save_image(sheets, path, work.read_files)

            self._checks.submit(write, self._announcer(path))

    def _announcer(self, path: Path) -> Callable[[object], None]:
        return lambda result: self._workspace.said.emit(f"Wrote {path}.")

    def _ask(self, kind: str, suffix: str) -> Path | None:
        request = self._workspace.request
        if request is None:
            return None
        suggested = (self._folder or start_folder(request.choice.path)) / f"{request.choice.path.stem}_{kind}{suffix}"
        path = ask_for_path(self._parent, "Export", suggested, _KINDS[suffix])
        self._folder = self._folder if path is None else path.parent
        return path
