"""Temporary folders, and writing files so that a failure keeps what was there."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspector.errors import InspectorError


class ScratchFolder:
    """A temporary folder that lasts for as long as something holds this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="inspector-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a temporary path to write. On success it, and any file written beside it, moves into place."""
    if destination.is_dir():
        raise InspectorError(f"Cannot write {destination}: it is a folder.")
    try:
        with tempfile.TemporaryDirectory(prefix=".inspector-", dir=destination.parent) as folder:
            draft = Path(folder, destination.name)
            yield draft
            for file in sorted(Path(folder).iterdir(), key=lambda file: file == draft):
                file.replace(destination.with_name(file.name))
    except OSError as error:
        raise InspectorError(f"Cannot write {destination}: {error.strerror or error}.") from error
