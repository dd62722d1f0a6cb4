"""Write the pictures in docs: a preview of batch-norm folds, and the faults of the broken sample."""

import os
import tempfile
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from ui.main_window import MainWindow
from ui.theme import apply_theme
from ui.welcome import sample_path
from ui.workspace import Request

DOCS = Path(__file__).parents[1] / "docs"


def settle(window: MainWindow) -> None:
    QTest.qWait(100)
    while any(lane.is_busy for lane in window.lanes):
        QTest.qWait(20)


def main(settings_folder: str) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings_folder)
    apply_theme(application)
    window = MainWindow()
    window.resize(1560, 980)
    window.show()
    window.open_model(sample_path("mobile_net.pb"))
    settle(window)
    while (conversion := window.workspace.conversion) and conversion.next_pass != "fold-batch-norm":
        window.commands["apply"].trigger()
        settle(window)
    window.workspace.select("block1/project", reveal=False)
    window.canvas.show_start()
    window.canvas.reveal(["block1/project_bn"])
    settle(window)
    settle(window)
    window.grab().save(str(DOCS / "window.png"))
    window.workspace.open(Request(sample_path("residual_net.onnx"), converted=sample_path("residual_net_broken.onnx")))
    settle(window)
    window.details.setCurrentIndex(window.details.count() - 1)
    window.commands["next_fault"].trigger()
    settle(window)
    settle(window)
    window.grab().save(str(DOCS / "faults.png"))
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
