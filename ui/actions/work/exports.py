"""The Export menu's work."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QWidget

from inspector.compare.reports.report import Layer, Report
from inspector.conversion.conversion import Conversion
from inspector.files import staged
from inspector.progress import Progress
from ui.canvas.image_files import save_image
from ui.canvas.view import Canvas
from ui.dialogs.export import ExportDialog
from ui.dialogs.messages import ask_for_path
from ui.state import stepping
from ui.state.checks import Checks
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
    def __init__(self, parent: QWidget, workspace: Workspace, checks: Checks, canvas: Canvas) -> None:
        self._parent, self._workspace, self._checks, self._canvas = parent, workspace, checks, canvas
        self._folder: Path | None = None

    def model(self, target: str | None = None) -> None:
        conversion = self._workspace.conversion
        if conversion is None:
            return
        dialog = ExportDialog(self._parent, self._workspace, self._checks, self._folder or Path.cwd())
        dialog.finished.connect(lambda: setattr(self, "_folder", dialog.folder))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
        if target is not None and target != conversion.target.name:
            stepping.set_target(self._workspace, target, conversion.fp16)

    def report(self, suffix: str) -> None:
        view, known = self._workspace.view, self._checks.report
        if view is not None and (path := self._ask("report", suffix)):

            def work(conversion: Conversion, progress: Progress) -> Report:
                report = known or conversion.compare(view.step, progress=progress)
                report.save(path)
                return report

            self._checks.run(view.step, work, self._announcer(path))

    def tensors(self) -> None:
        view = self._workspace.view
        if view is not None and (path := self._ask("tensors", ".npz")):
            self._checks.run(
                view.step,
                lambda conversion, progress: conversion.export_tensors(path, view.step, progress=progress),
                self._announcer(path),
            )

    def reproduction(self, layer: Layer) -> None:
        view, conversion = self._workspace.view, self._workspace.conversion
        if view is not None and conversion is not None and (path := self._ask("reproduction", ".zip")):
            self._checks.submit(
                lambda progress: conversion.export_reproduction(path, layer, view.step, progress=progress),
                self._announcer(path),
            )

    def array(self, kind: str, array: np.ndarray) -> None:
        if path := self._ask(kind, ".npy"):

            def work(progress: Progress) -> None:
                with staged(path) as draft, draft.open("wb") as file:
                    np.save(file, array)

            self._checks.submit(work, self._announcer(path))

    def image(self, suffix: str) -> None:
        scene, highlights = self._canvas.scene, self._canvas.highlights
        if scene is not None and (path := self._ask("graph", suffix)):

            def work(progress: Progress) -> None:
                progress.report(f"Drawing {path.name}")
                save_image(scene, highlights, path)

            self._checks.submit(work, self._announcer(path))

    def _announcer(self, path: Path) -> Callable[[object], None]:
        return lambda result: self._workspace.said.emit(f"Wrote {path}.")

    def _ask(self, kind: str, suffix: str) -> Path | None:
        request = self._workspace.request
        if request is None:
            return None
        suggested = (self._folder or Path.cwd()) / f"{request.path.stem}_{kind}{suffix}"
        path = ask_for_path(self._parent, "Export", suggested, _KINDS[suffix])
        self._folder = self._folder if path is None else path.parent
        return path
