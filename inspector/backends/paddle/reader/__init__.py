"""Read PaddlePaddle inference models, without Paddle."""

from pathlib import Path

from inspector.backends.base import Choice, ModelFile, Reader, why_not_installed
from inspector.backends.paddle.format import Program, decode_program
from inspector.backends.paddle.format.parameters import parameter_files, read_parameters
from inspector.backends.paddle.reader.graph import build_model
from inspector.backends.paddle.rules.dialect import DIALECT
from inspector.errors import InspectorError
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.worker import Worker

PADDLE = Worker("Paddle", "inspector.backends.paddle.worker")

_LEGACY_PROGRAM = "__model__"
_LEGACY_PARAMETERS = ("__params__", "params", "__variables__")


def _is_program(file: Path) -> bool:
    if file.suffix.lower() == ".json" and file.is_file():  # a model's folder often holds other JSON too
        with file.open("rb") as opened:
            return b'"base_code"' in opened.read(256)
    return file.suffix.lower() == ".pdmodel" or file.name == _LEGACY_PROGRAM


def _programs_in(folder: Path) -> list[Path]:
    return sorted(filter(_is_program, folder.iterdir()))


def _only_program(folder: Path) -> Path:
    programs = _programs_in(folder)
    if len({each.stem for each in programs}) > 1:
        raise InspectorError(f"it holds several programs. Open one of {', '.join(each.name for each in programs)}.")
    return programs[0]


def _find_parameters(path: Path, program: Program) -> Path:
    """A combined file, or the folder if each variable has a file of its own."""
    beside = {each.name.lower(): each for each in path.parent.iterdir() if each.is_file()}
    names = _LEGACY_PARAMETERS if path.name == _LEGACY_PROGRAM else (f"{path.stem}.pdiparams",)
    for name in names:
        if (path.parent / name).is_file():
            return path.parent / name
        if name.lower() in beside:
            return beside[name.lower()]
    if any(name.lower() in beside for name in program.weights):
        return path.parent
    raise InspectorError(f"the weights file {path.parent / names[0]} is missing. Name it with --weights.")


def _read(choice: Choice, progress: Progress) -> ModelFile:
    path = _only_program(choice.path) if choice.path.is_dir() else choice.path
    is_json = path.suffix.lower() == ".json"
    program = decode_program(path.read_bytes(), is_json)
    location = choice.weights or (_find_parameters(path, program) if program.weights else path.parent)
    model = build_model(program, read_parameters(program, location))
    files = parameter_files(program, location)
    settings = {
        "parameters": [str(file.resolve()) for file in files],
        "convertible": list(DIALECT.rules),
        "is_json": is_json,
    }
    missing = why_not_installed("paddle", "Paddle")
    runner = None if missing else Runner(PADDLE, path, settings)
    return ModelFile(path, "Paddle", model, runner, files=tuple(files), missing_framework=missing)


READER = Reader(
    ("*.pdmodel", "*.json", _LEGACY_PROGRAM),
    _read,
    lambda path: path.is_dir() and bool(_programs_in(path)),
    weights=("*.pdiparams", "*params*"),
)
