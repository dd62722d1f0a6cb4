"""Write the pictures in docs or, given a folder, every panel and dialog in both themes at two screen sizes."""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEventLoop, QSettings, QTimer
from PySide6.QtWidgets import QApplication, QDialog, QTabWidget, QWidget

from ui.main_window import MainWindow
from ui.panels.welcome import BROKEN_PAIR, INT8_SAMPLE
from ui.state import stepping
from ui.state.places import sample_path
from ui.widgets import theme

DOCS = Path(__file__).parents[1] / "docs"
SIZES = ((1366, 768), (1920, 1080))
FRAME = 64  # the height of a title bar and a task bar
NO_WEIGHTS = """input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 6 }
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" inner_product_param { num_output: 4 } }"""
DIALOGS = ("export_model", "inputs", "tolerance", "boundary", "arrange_passes", "edit_attribute", "fix_shape")


def pause(milliseconds: int) -> None:
    """A real event loop, which leaves the interpreter to the jobs meanwhile."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(window: MainWindow) -> None:
    for _ in range(2):  # one job's result may start another
        pause(60)
        while any(lane.is_busy for lane in window.lanes):
            pause(20)


def do(window: MainWindow, command: str) -> None:
    window.commands[command].trigger()
    settle(window)


def open_model(window: MainWindow, *paths: Path) -> None:
    window.open_model(*paths)
    settle(window)


def preview(window: MainWindow, name: str) -> None:
    assert window.workspace.passes is not None
    stepping.run_up_to(window.workspace, [each.name for each in window.workspace.passes.upcoming].index(name))
    settle(window)


def write_docs(window: MainWindow) -> None:
    window.resize(1560, 980)
    open_model(window, sample_path("mobile_net.pb"))
    preview(window, "fold-batch-norm")
    window.workspace.select("block1/project", reveal=False)
    window.canvas.show_start()
    window.canvas.reveal(["block1/project_bn"])
    settle(window)
    window.grab().save(str(DOCS / "window.png"))
    open_model(window, *map(sample_path, BROKEN_PAIR))
    window.docks.reveal(window.tensor_panel)
    do(window, "next_fault")
    window.grab().save(str(DOCS / "faults.png"))
    open_model(window, *map(sample_path, INT8_SAMPLE))
    window.docks.reveal(window.node_panel)
    settle(window)
    window.grab().save(str(DOCS / "precision.png"))


class Sweep:
    def __init__(self, window: MainWindow, folder: Path) -> None:
        self._window, self._folder = window, folder
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, model: Path, target: str, pair: list[Path]) -> None:
        window = self._window
        self._in_each_look(partial(self._save, "welcome"))
        open_model(window, model)
        stepping.set_target(window.workspace, target, False)
        settle(window)
        self._in_each_look(partial(self._save, "source"))
        self._panels("source", window.problems)
        preview(window, "fold-constants")
        window.search.setText("op:add")
        self._panels("preview", window.summary)
        window.search.clear()
        preview(window, "fold-batch-norm")
        self._panels("fold", window.folds, window.layers)
        do(window, "run_all")
        do(window, "compare")
        if view := window.workspace.view:
            window.workspace.select(next((node.name for node in view.step.model.graph if node.attributes), None))
        details = window.node_panel, window.tensor_panel
        self._panels("converted", window.layers, *details, window.summary, window.memory, window.log)
        self._in_each_look(partial(self._dialogs, (*DIALOGS, "switch_layout", "guide", "keys")), SIZES[:1])
        self._in_each_look(self._menus, SIZES[:1])
        open_model(window, *pair)
        self._panels("faults", window.tensor_panel)
        self._in_each_look(partial(self._dialogs, ("pin",)), SIZES[:1])
        open_model(window, *map(sample_path, INT8_SAMPLE))
        self._panels("int8", window.precision, window.layers)
        self._in_each_look(partial(self._dialogs, ("reach_snr",)), SIZES[:1])
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "no_weights.prototxt")).write_text(NO_WEIGHTS)
            open_model(window, path)
            self._in_each_look(partial(self._save, "notice"))
        do(window, "close")
        self._in_each_look(partial(self._save, "welcome-again"), SIZES[:1])

    def _in_each_look(self, take: Callable[[str], None], sizes: tuple[tuple[int, int], ...] = SIZES) -> None:
        for name in ("light", "dark"):
            do(self._window, f"theme_{name}")
            for width, height in sizes:
                self._window.resize(width, height - FRAME)
                do(self._window, "reset_layout")  # which also gives the window time to take its size
                take(f"{name}-{width}")

    def _save(self, name: str, look: str) -> None:
        self._window.grab().save(str(self._folder / f"{name}-{look}.png"))

    def _panels(self, stage: str, *panels: QWidget) -> None:
        def take(look: str) -> None:
            for panel in panels:
                tabs = next(each for each in self._window.findChildren(QTabWidget) if each.indexOf(panel) >= 0)
                if tabs.isTabVisible(position := tabs.indexOf(panel)):
                    self._window.docks.reveal(panel)
                    settle(self._window)
                    self._save(f"{stage}-{tabs.tabText(position).split()[0].lower()}", look)

        self._in_each_look(take)

    def _dialogs(self, commands: tuple[str, ...], look: str) -> None:
        for command in commands:
            do(self._window, command)
            for dialog in filter(QDialog.isVisible, self._window.findChildren(QDialog)):
                dialog.grab().save(str(self._folder / f"dialog-{command}-{look}.png"))
                dialog.reject()

    def _menus(self, look: str) -> None:
        for name, menu in self._window.menus.menus.items():
            menu.grab().save(str(self._folder / f"menu-{name.lower()}-{look}.png"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--model", type=Path, default=sample_path("mobile_net.pb"))
    parser.add_argument("--target", default="mace-gpu")
    parser.add_argument("--pair", nargs=2, type=Path, default=[*map(sample_path, BROKEN_PAIR)], metavar="MODEL")
    arguments = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    application.setOrganizationName("screenshots")
    with tempfile.TemporaryDirectory() as settings:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings)
        theme.apply_theme(application)
        window = MainWindow()
        window.workspace.before_opening = lambda go_on: go_on()
        window.show()
        if arguments.folder:
            Sweep(window, arguments.folder).run(arguments.model, arguments.target, arguments.pair)
        else:
            do(window, "theme_light")
            write_docs(window)
        window.close_without_asking()


if __name__ == "__main__":
    main()
