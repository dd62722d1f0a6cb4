"""Messages that do not block the event loop, and show a model's names as text."""

import traceback
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QMessageBox, QWidget

from inspector.errors import InspectorError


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


def show_error(parent: QWidget, error: BaseException) -> None:
    if isinstance(error, InspectorError):
        show_message(parent, str(error))
    else:
        text = f"Something went wrong inside Graph Inspector. Your model and its steps are still open.\n\n{error!r}"
        show_message(parent, text, "".join(traceback.format_exception(error)), QMessageBox.Icon.Critical)
