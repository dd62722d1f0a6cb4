"""Whether a model may be written under a name. Asked before the work starts, and again before it is written."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from inspector.backends import TARGET_NAMES, all_backends, target_named
from inspector.backends.target import Target
from inspector.errors import InspectorError
from inspector.files import PROJECT_SUFFIX, check_file, check_folder

_OTHER_SUFFIXES = (
    f"{PROJECT_SUFFIX} .bin .ckpt .csv .data .engine .gguf .html .index .mlmodel .npy .onnx_data .ort .param "
    ".pdparams .pt .pt2 .pth .safetensors .tflite .weight .weights .xml"
)


def check_destination(path: Path, target: Target, protected: Sequence[Path]) -> None:
    if target.suffix:
        check_file(path, protected)
    else:
        check_folder(path)
    check_suffix(path, target)


def check_suffix(path: Path, target: Target) -> None:
    """A name that is another format's is a slip: a forgotten target, or the weights in the place of the output."""
    suffix = path.suffix.lower()
    if suffix == _suffix_of(target) or path.is_dir():
        return
    readers = [reader for backend in all_backends() for reader in backend.readers]
    is_weights = _matches(path, (pattern for reader in readers for pattern in reader.weights))
    is_model = _matches(path, (pattern for reader in readers for pattern in reader.patterns))
    if not (is_weights or is_model or suffix in _OTHER_SUFFIXES.split()):
        return
    advice = f"End the name in {target.suffix}" if target.suffix else "Name a folder"
    if meant := [each for each in map(target_named, TARGET_NAMES) if suffix == _suffix_of(each)]:
        advice += f", or choose the {meant[0].title} target (--target {meant[0].name})"
    elif is_weights:
        advice += ". If these are the model's weights, give them with --weights"
    raise InspectorError(f"Cannot write {path}: its name is another format's, and this is {target.title}. {advice}.")


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    """A pattern that is looser than a suffix counts only for a file that would be lost."""
    return any(fnmatchcase(path.name.lower(), each) for each in patterns if each.startswith("*.") or path.is_file())


def _suffix_of(target: Target) -> str:
    """A folder may be named after its target."""
    return target.suffix or f".{target.name}"
