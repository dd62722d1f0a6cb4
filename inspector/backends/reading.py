"""Find the backend that claims a file, and have it read."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from inspector.backends import all_backends
from inspector.backends.base import Backend, Choice, ModelFile, Reader, Role
from inspector.backends.contents import what_it_is, why_no_model
from inspector.backends.soundness import check_sound
from inspector.errors import InspectorError, SignatureNeeded
from inspector.files import is_project
from inspector.progress import Progress

_WEIGHTS = ("*.caffemodel", "*.pdiparams", "__params__", "*.data", "*_data", "*.data-*", "saved_model.pb", "__model__")


def backends_for(role: Role) -> list[Backend]:
    return [backend for backend in all_backends() if role in backend.roles]


def patterns_for(role: Role) -> list[str]:
    return [pattern for backend in backends_for(role) for reader in backend.readers for pattern in reader.patterns]


def can_read(path: Path, role: Role) -> bool:
    """Whether a backend would try it for that side of a comparison."""
    try:
        _reader_of(path, role)
    except (InspectorError, OSError):
        return False
    return True


def can_be_source(path: Path) -> bool:
    """Some formats open alone only to be looked at."""
    return can_read(path, "source") and _reader_of(path, "source")[0].converts


def is_weights_for(model: Path, path: Path) -> bool:
    patterns = _reader_of(model, "source")[1].weights if can_read(model, "source") else ()
    return _matches(path, patterns) and not _matches(model, patterns)


def read(choice: Choice, progress: Progress, role: Role = "source") -> ModelFile:
    """Raises `InspectorError` with the cause alone. The caller names the file."""
    try:
        if choice.path.exists() and not (choice.path.is_dir() or choice.path.is_file()):
            raise InspectorError("it is a pipe or a device, not a file.")
        if role == "source" and not choice.path.is_dir() and (why := why_no_model(choice.path)):
            raise InspectorError(f"the file {why}")
        try:
            source = _read(replace(choice, role=role), *_reader_of(choice.path, role), progress)
        except SignatureNeeded:
            raise
        except InspectorError as error:
            if role == "source":
                raise InspectorError(_deeper_cause(choice) or str(error)) from error
            why = why_no_model(choice.path) if choice.path.is_file() else None
            raise InspectorError(f"{error} The file {why}" if why else str(error)) from error
        check_sound(source)
        return source
    except OSError as error:
        other = f"{error.filename}: " if error.filename and Path(error.filename) != choice.path else ""
        raise InspectorError(f"{other}{error.strerror or error}.") from error


def _read(choice: Choice, backend: Backend, reader: Reader, progress: Progress) -> ModelFile:
    if choice.signature is not None and not reader.takes_signature:
        raise InspectorError("only a SavedModel and a .tflite file have signatures to choose from.")
    if choice.weights is not None:
        if not reader.weights:
            raise InspectorError("only Caffe and Paddle models have their weights in a file of your choice.")
        if not (choice.weights.is_file() or choice.weights.is_dir()):
            raise InspectorError(f"the weights file {choice.weights} is missing.")
    file = replace(reader.read(choice, progress), backend=backend)
    if choice.role == "source" and not backend.converts:
        why = f"we do not convert from {backend.title}. Open the model that it was made from, and compare that with it"
        return replace(file, view_only=why)
    return file


def _reader_of(path: Path, role: Role) -> tuple[Backend, Reader]:
    readers = [(backend, reader) for backend in backends_for(role) for reader in backend.readers]
    for backend, reader in readers:
        if reader.claims(path):
            return backend, reader
    if path.is_dir():
        raise InspectorError("it is a folder, but not that of a SavedModel or of a Paddle, MACE or NNIR model.")
    for backend, reader in readers:
        if _matches(path, reader.patterns):
            return backend, reader
    if is_project(path):
        raise InspectorError("it is a project, and a model is needed here.")
    known = ", ".join(pattern.removeprefix("*") for pattern in patterns_for(role))
    if role == "converted":
        raise InspectorError(f"it is not {known} or a folder of .npy.")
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
