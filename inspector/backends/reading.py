"""A file becomes a graph in the source's own ops."""

import importlib
import pkgutil
from fnmatch import fnmatchcase
from pathlib import Path

from inspector.backends.caffe import reader as caffe
from inspector.backends.contents import what_it_is, why_no_model
from inspector.backends.mace import reader as mace
from inspector.backends.model_file import Choice, Reader, Source
from inspector.backends.nnir import reader as nnir
from inspector.backends.onnx import reader as onnx
from inspector.backends.paddle import reader as paddle
from inspector.backends.soundness import check_sound
from inspector.backends.tensorflow import reader as tensorflow
from inspector.errors import InspectorError, SignatureNeeded
from inspector.files import is_project
from inspector.progress import Progress

for _name in ("caffe", "mace", "nnir", "paddle", "tensorflow"):  # importing a module registers its rules
    _rules = importlib.import_module(f"inspector.backends.{_name}.rules")
    for _module in pkgutil.iter_modules(_rules.__path__, f"{_rules.__name__}."):
        importlib.import_module(_module.name)

READERS = (
    caffe.READER,
    mace.READER,
    nnir.READER,
    onnx.READER,
    *tensorflow.READERS,
    paddle.READER,
)
PATTERNS = tuple(pattern for reader in READERS for pattern in reader.patterns)

_WEIGHTS = ("*.caffemodel", "*.pdiparams", "__params__", "*.data", "*_data", "*.data-*", "saved_model.pb", "__model__")


def read(choice: Choice, progress: Progress) -> Source:
    """Raises `InspectorError` with the cause alone. The caller names the file."""
    try:
        if choice.path.exists() and not (choice.path.is_dir() or choice.path.is_file()):
            raise InspectorError("it is a pipe or a device, not a file.")
        if not choice.path.is_dir() and (why := why_no_model(choice.path)):
            raise InspectorError(f"the file {why}")
        try:
            source = _read(choice, progress)
        except SignatureNeeded:
            raise
        except InspectorError as error:
            raise InspectorError(_deeper_cause(choice) or str(error)) from error
        check_sound(source)
        return source
    except OSError as error:
        other = f"{error.filename}: " if error.filename and Path(error.filename) != choice.path else ""
        raise InspectorError(f"{other}{error.strerror or error}.") from error


def _read(choice: Choice, progress: Progress) -> Source:
    reader = _reader_of(choice.path)
    if choice.signature is not None and not reader.takes_signature:
        raise InspectorError("only a SavedModel has signatures to choose from.")
    if choice.weights is not None:
        if not reader.takes_weights:
            raise InspectorError("only Caffe and Paddle models have their weights in a file of your choice.")
        if not (choice.weights.is_file() or choice.weights.is_dir()):
            raise InspectorError(f"the weights file {choice.weights} is missing.")
    return reader.read(choice, progress)


def _reader_of(path: Path) -> Reader:
    for reader in READERS:
        if reader.claims(path):
            return reader
    if path.is_dir():
        raise InspectorError("it is a folder, but not that of a SavedModel or of a Paddle, MACE or NNIR model.")
    for reader in READERS:
        if _matches(path, reader.patterns):
            return reader
    if is_project(path):
        raise InspectorError("it is a project, and a model is needed here.")
    known = ", ".join(pattern.removeprefix("*") for pattern in PATTERNS)
    raise InspectorError(f"its suffix is not that of a supported format ({known}).")


def _matches(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path.name.lower(), pattern) for pattern in patterns)


def _deeper_cause(choice: Choice) -> str | None:
    """A reader only knows that the bytes are not its own, in the model or in its weights."""
    path = choice.path
    if path.is_dir():
        companions = [*path.glob("*"), *path.glob("variables/*")]
    else:
        companions = [file for file in path.parent.iterdir() if file.name.startswith((f"{path.stem}.", "__"))]
    weights = [choice.weights] if choice.weights else [file for file in companions if _matches(file, _WEIGHTS)]
    for file in weights:
        if file.is_file() and (why := why_no_model(file)):
            return f"{file.name} {why}"
    return None if path.is_dir() else what_it_is(path)
