"""The `inspector-gui` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from inspector.startup import import_onnx_ir_quickly, leave_nothing_behind

_NO_DISPLAY = "inspector-gui: there is no display that Qt can open. The `inspector` command works without one."


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="inspector-gui", description="Open the Graph Inspector window.")
    parser.add_argument("model", nargs="?", type=Path, metavar="MODEL")
    parser.add_argument(
        "converted",
        nargs="?",
        type=Path,
        metavar="CONVERTED",
        help="compare MODEL with this conversion of it, or with these dumped tensors",
    )
    arguments = parser.parse_args(argv)
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        print(_NO_DISPLAY, file=sys.stderr)
        return 2

    import_onnx_ir_quickly()
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtGui import QIcon
    from PySide6.QtWidgets import QApplication

    from ui.jobs.interpreter import RestingCollector, keep_responsive
    from ui.main_window import MainWindow
    from ui.widgets.files import RESOURCES
    from ui.widgets.theme import apply_theme

    def explain_failure(kind: QtMsgType, context: object, text: str) -> None:
        """Qt would abort, with advice to reinstall."""
        print(_NO_DISPLAY if kind == QtMsgType.QtFatalMsg else text, file=sys.stderr, flush=True)
        if kind == QtMsgType.QtFatalMsg:
            os._exit(2)

    qInstallMessageHandler(explain_failure)
    application = QApplication(["inspector-gui"])
    qInstallMessageHandler(None)
    application.setOrganizationName("graph-inspector")
    application.setApplicationName("graph-inspector")
    application.setWindowIcon(QIcon(str(RESOURCES / "icons" / "app.svg")))
    apply_theme(application)
    window = MainWindow()
    window.docks.place_window()
    sys.excepthook = lambda kind, error, trace: window.report_error(error)
    signal.signal(signal.SIGINT, lambda *_: window.close_without_asking())
    leave_nothing_behind(lambda *_: window.close_without_asking())
    keep_responsive()
    RestingCollector(window)
    window.show()
    if arguments.model:
        window.open_model(arguments.model, arguments.converted)
    return application.exec()
