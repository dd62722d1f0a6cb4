"""Messages that do not block the event loop, and show a model's names as text."""

import traceback
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox, QWidget

from inspector.errors import InspectorError, explain


def show_message(
    parent: QWidget, text: str, details: str = "", icon: QMessageBox.Icon = QMessageBox.Icon.Warning
) -> None:
    box = QMessageBox(icon, "Graph Inspector", text, QMessageBox.StandardButton.Ok, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDetailedText(details)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def show_dialog(dialog: QDialog, accepted: Callable[[], object]) -> None:
    dialog.accepted.connect(accepted)
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


def ask_for_path(parent: QWidget, title: str, suggested: Path, kind: str) -> Path | None:
    """A file to write, with the suffix of `suggested`."""
    suffix = suggested.suffix
    name, _ = QFileDialog.getSaveFileName(parent, title, str(suggested), f"{kind} (*{suffix})")
    if not name or name.lower().endswith(suffix):
        return Path(name) if name else None
    if Path(name + suffix).exists():  # the dialog asked about the name without its suffix
        show_message(parent, f"{name}{suffix} exists. To replace it, choose it by its full name.")
        return None
    return Path(name + suffix)


def show_error(parent: QWidget, error: BaseException) -> None:
    if sentence := explain(error):
        show_message(parent, sentence, error.details if isinstance(error, InspectorError) else "")
    else:
        text = f"Something went wrong inside Graph Inspector. Your model and its steps are still open.\n\n{error!r}"
        show_message(parent, text, "".join(traceback.format_exception(error)), QMessageBox.Icon.Critical)
