"""The sample files, the recent ones, and where a file dialog starts."""

from pathlib import Path

from PySide6.QtCore import QSettings

from ui.widgets.files import RESOURCES

_MOST_RECENT = 6


def sample_path(name: str) -> Path:
    return RESOURCES / "samples" / name


def is_sample(path: Path) -> bool:
    return path.resolve().is_relative_to(sample_path("").resolve())


def recent_files() -> list[Path]:
    names = QSettings().value("recent_files", [], list)
    return [Path(name) for name in names if Path(name).exists()]  # type: ignore[attr-defined]


def remember(path: Path) -> None:
    paths = dict.fromkeys([path.resolve(), *recent_files()])
    QSettings().setValue("recent_files", [str(each) for each in paths][:_MOST_RECENT])


def start_folder(near: Path | None = None) -> Path:
    """Beside that file or the latest of the user's own, and never inside the installed package."""
    files = [*filter(None, [near]), *recent_files()]
    return next((file.absolute().parent for file in files if not is_sample(file)), Path.cwd())
