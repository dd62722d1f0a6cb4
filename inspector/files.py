"""Temporary folders, and writing files so that a failure keeps what was there."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from stat import S_ISREG

from inspector.errors import InspectorError, unwritable_temporary_folder
from inspector.leftovers import scratch_prefix

PathLike = str | os.PathLike[str]
Stamps = dict[Path, tuple[int, int]]
PROJECT_SUFFIX = ".giproj"


class ScratchFolder:
    """A temporary folder that lasts for as long as something holds this object."""

    def __init__(self) -> None:
        with reporting_a_full_disk():
            self.path = Path(tempfile.mkdtemp(prefix=scratch_prefix()))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@contextmanager
def reporting_a_full_disk() -> Iterator[None]:
    """Around work that writes temporary files only, so that a full disk is not taken for anything else."""
    try:
        yield
    except OSError as error:
        raise unwritable_temporary_folder(error.strerror or str(error)) from error


@contextmanager
def staged(destination: Path, protected: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path to write. On success it, and any file written beside it, moves into place."""
    refuse_to_overwrite(destination, protected)
    with _workshop(destination, destination.parent) as (drafts, replaced):
        yield drafts / destination.name
        _move_in(drafts, destination.parent, replaced, protected)


@contextmanager
def staged_folder(destination: Path, protected: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder to fill. On success its files move into `destination`, whose other files stay."""
    with _folder_workshop(destination) as (drafts, replaced):
        yield drafts
        if destination.exists():
            _move_in(drafts, destination, replaced, protected)
        else:
            drafts.rename(destination)


def check_file(destination: Path, protected: Sequence[Path] = ()) -> None:
    """Raise now what `staged` would raise after the work."""
    refuse_to_overwrite(destination, protected)
    with _workshop(destination, destination.parent):
        pass


def check_folder(destination: Path) -> None:
    """Raise now what `staged_folder` would raise after the work."""
    with _folder_workshop(destination):
        pass


def _folder_workshop(destination: Path) -> AbstractContextManager[tuple[Path, Path]]:
    if os.path.lexists(destination) and not destination.is_dir():
        raise InspectorError(f"Cannot write {destination}: it is a file, and this target writes a folder.")
    return _workshop(destination, destination if destination.exists() else destination.parent)


@contextmanager
def _workshop(destination: Path, place: Path) -> Iterator[tuple[Path, Path]]:
    """Folders for the new files and for those they replace, on the destination's disk so that moving cannot fill it."""
    try:
        with tempfile.TemporaryDirectory(prefix=".inspector-", dir=place) as folder:
            drafts, replaced = Path(folder, "new"), Path(folder, "old")
            drafts.mkdir()
            replaced.mkdir()
            yield drafts, replaced
    except OSError as error:
        raise InspectorError(f"Cannot write {destination}: {error.strerror or error}.") from error


def refuse_to_overwrite(path: Path, protected: Sequence[Path]) -> None:
    """Only a plain file may be replaced, and none that is being read."""
    if not os.path.lexists(path):
        return
    if path.is_dir():
        raise InspectorError(f"Cannot write {path}: it is a folder.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in protected):
        raise InspectorError(f"Cannot write {path}: that would overwrite the model being read, or its inputs.")
    if path.is_symlink() or not path.is_file():
        what = "a link" if path.is_symlink() else "a pipe or a device"
        raise InspectorError(f"Cannot write {path}: it is {what}, and only a plain file is replaced.")


def _move_in(drafts: Path, folder: Path, replaced: Path, protected: Sequence[Path]) -> None:
    """All the files or none."""
    moves = [(file, folder / file.relative_to(drafts)) for file in sorted(drafts.rglob("*")) if file.is_file()]
    for _, place in moves:
        refuse_to_overwrite(place, protected)
    done: list[tuple[Path, Path]] = []
    try:
        for index, (file, place) in enumerate(moves):
            place.parent.mkdir(exist_ok=True)
            steps = [(place, replaced / str(index))] if place.exists() and len(moves) > 1 else []
            for start, end in (*steps, (file, place)):
                start.replace(end)
                done.append((start, end))
    except BaseException:
        for start, end in reversed(done):
            end.replace(start)
        raise


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def stamps_of(paths: Iterable[Path]) -> Stamps:
    """They change when one of the files is written, replaced or removed."""
    stamps = {}
    for path in paths:
        with suppress(OSError):
            if S_ISREG((status := path.stat()).st_mode):
                stamps[path] = status.st_size, status.st_mtime_ns
    return stamps


def changed_between(before: Stamps, now: Stamps) -> list[Path]:
    return [path for path in {**before, **now} if before.get(path) != now.get(path)]


def file_beside(path: Path, suffix: str) -> Path | None:
    """The one with the same stem and this suffix, in any case. For a link, the one beside its target will do."""
    for each in (path, path.resolve()):
        for file in sorted(each.parent.iterdir()):
            if file.stem == each.stem and file.suffix.lower() == suffix and file.is_file():
                return file
    return None
