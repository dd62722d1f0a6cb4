"""The main job, for a fresh installation to run from a folder of its own."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication

import inspector
from ui.main_window import MainWindow
from ui.state.places import sample_path
from ui.widgets.theme import apply_theme

assert Path(inspector.__file__).is_relative_to(sys.prefix), inspector.__file__
commands = Path(sysconfig.get_path("scripts"))
subprocess.run(
    [commands / "inspector", "convert", sample_path(sys.argv[1]), "out.onnx", "--report", "r.html"], check=True
)
assert "Match" in Path("r.html").read_text("utf-8")
subprocess.run([commands / "inspector-gui", "--help"], check=True, stdout=subprocess.DEVNULL)

application = QApplication([])
apply_theme(application)
window = MainWindow()
window.open_model(sample_path(sys.argv[1]))
while any(lane.is_busy for lane in window.lanes):
    application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
assert sys.argv[1] in window.windowTitle() and not window.commands["open"].icon().pixmap(16).isNull()
window.close()
print("The installation works.")
