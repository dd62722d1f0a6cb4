"""The Export menu's work."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.compare.report import Layer, Report
from inspector.conversion import Conversion
from inspector.files import staged
from inspector.progress import Progress
from ui.canvas.image_files import save_image
from ui.canvas.view import Canvas
from ui.checks import Checks
from ui.dialogs.messages import show_message
from ui.workspace import Workspace

_KINDS = {
    ".onnx": "ONNX model",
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

    def model(self, keep_unsupported: bool = False) -> None:
        step, conversion = self._workspace.accepted_step, self._workspace.conversion
        if step is None or conversion is None:
            return
        if not keep_unsupported and (ops := dict.fromkeys(problem.op for problem in conversion.unsupported(step))):
            can_convert = ops.keys() - {problem.op for problem in self._workspace.problems}
            advice = "Apply Lower to ONNX first" if can_convert else "Problems says why, and how to leave them out"
            show_message(self._parent, f"This step still has ops that are not ONNX: {', '.join(ops)}.\n\n{advice}.")
        elif path := self._ask("converted", ".onnx"):

            def work(conversion: Conversion, progress: Progress) -> Report:
                return conversion.export(path, step, keep_unsupported=keep_unsupported, progress=progress)

            self._checks.run(step, work, lambda report: self._announce_model(path, report))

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

    def _announce_model(self, path: Path, report: Report) -> None:
        self._workspace.said.emit(f"Wrote {path}. {report.summary()}.")
        if report.verdict != "match":
            reasons = [f"{layer.source} is at fault" for layer in report.faults[:3]] + list(report.notes[:3])
            text = f"{path.name} was written, but it has not been shown to match its source.\n\n{report.summary()}."
            show_message(self._parent, "\n".join([text, *(f"{reason}." for reason in reasons)]))

    def _ask(self, kind: str, suffix: str) -> Path | None:
        request = self._workspace.request
        if request is None:
            return None
        suggested = (self._folder or Path.cwd()) / f"{request.path.stem}_{kind}{suffix}"
        name, _ = QFileDialog.getSaveFileName(self._parent, "Export", str(suggested), f"{_KINDS[suffix]} (*{suffix})")
        if not name:
            return None
        path = Path(name)
        self._folder = path.parent
        if path.suffix.lower() == suffix:
            return path
        path = path.with_name(path.name + suffix)
        if path.exists():  # the dialog asked about the name without its suffix
            show_message(self._parent, f"{path} exists. To replace it, choose it by its full name.")
            return None
        return path
