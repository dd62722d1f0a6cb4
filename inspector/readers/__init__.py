"""A file becomes a graph in the source's own ops."""

from collections.abc import Callable
from pathlib import Path

from inspector.errors import InspectorError
from inspector.progress import Progress
from inspector.readers import tensorflow
from inspector.readers.onnx import read_onnx
from inspector.readers.source import Source

READERS: dict[str, Callable[[Path, Progress], Source]] = {
    ".onnx": read_onnx,
    ".pb": tensorflow.read_graph_def,
    ".pbtxt": tensorflow.read_text_graph_def,
    **dict.fromkeys((".keras", ".h5", ".hdf5"), tensorflow.read_keras),
}


def read(path: Path, signature: str | None, progress: Progress) -> Source:
    """Raises `InspectorError` with the cause alone. The caller names the file."""
    try:
        folder = path.parent if path.name in tensorflow.SAVED_MODEL_FILES and path.is_file() else path
        if folder.is_dir():
            if not any((folder / name).is_file() for name in tensorflow.SAVED_MODEL_FILES):
                raise InspectorError("it is a folder, but not a SavedModel: it has no saved_model.pb.")
            return tensorflow.read_saved_model(folder, signature, progress)
        if signature is not None:
            raise InspectorError("only a SavedModel has signatures to choose from.")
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
