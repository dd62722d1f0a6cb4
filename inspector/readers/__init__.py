"""A file becomes a graph in the source's own ops."""

from fnmatch import fnmatchcase
from pathlib import Path

from inspector.errors import InspectorError
from inspector.progress import Progress
from inspector.readers import caffe, mace, nnir, onnx, paddle, tensorflow
from inspector.readers.source import Choice, Reader, Source

READERS = (
    caffe.READER,
    mace.READER,
    nnir.READER,
    onnx.READER,
    *tensorflow.READERS,
    paddle.READER,
)
PATTERNS = tuple(pattern for reader in READERS for pattern in reader.patterns)


def read(choice: Choice, progress: Progress) -> Source:
    """Raises `InspectorError` with the cause alone. The caller names the file."""
    try:
        if not choice.path.is_dir():
            _check_start(choice.path)
        reader = _reader_of(choice.path)
        if choice.signature is not None and not reader.takes_signature:
            raise InspectorError("only a SavedModel has signatures to choose from.")
        if choice.weights is not None:
            if not reader.takes_weights:
                raise InspectorError("only Caffe and Paddle models have their weights in a file of your choice.")
            if not choice.weights.exists():
                raise InspectorError(f"the weights file {choice.weights} is missing.")
        return reader.read(choice, progress)
    except OSError as error:
        other = f"{error.filename}: " if error.filename and Path(error.filename) != choice.path else ""
        raise InspectorError(f"{other}{error.strerror or error}.") from error


def _check_start(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InspectorError("the file is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise InspectorError("it is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`.")


def _reader_of(path: Path) -> Reader:
    for reader in READERS:
        if reader.claims(path):
            return reader
    if path.is_dir():
        raise InspectorError("it is a folder, but not that of a SavedModel or of a Paddle, MACE or NNIR model.")
    for reader in READERS:
        if any(fnmatchcase(path.name.lower(), pattern) for pattern in reader.patterns):
            return reader
    known = ", ".join(pattern.removeprefix("*") for pattern in PATTERNS)
    raise InspectorError(f"its suffix is not that of a supported format ({known}).")
