"""A file becomes a graph in the source's own ops."""

from collections.abc import Callable
from pathlib import Path

from inspector.errors import InspectorError
from inspector.progress import Progress
from inspector.readers.onnx import read_onnx
from inspector.readers.source import Source
from inspector.readers.tensorflow import read_graph_def

READERS: dict[str, Callable[[Path, Progress], Source]] = {
    ".onnx": lambda path, progress: read_onnx(path),
    ".pb": lambda path, progress: read_graph_def(path),
}


def read(path: Path, progress: Progress) -> Source:
    """Raises `InspectorError` with the cause alone. The caller names the file."""
    try:
        if path.is_dir():
            raise InspectorError("it is a folder.")
        with path.open("rb") as file:
            start = file.read(64)
        if not start:
            raise InspectorError("the file is empty.")
        if start.startswith(b"version https://git-lfs"):
            raise InspectorError("it is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`.")
        reader = READERS.get(path.suffix.lower())
        if reader is None:
            raise InspectorError(f"its suffix is not that of a supported format ({', '.join(READERS)}).")
        return reader(path, progress)
    except OSError as error:
        raise InspectorError(f"{error.strerror or error}.") from error
