"""Reads a dump's arrays, as a runtime would compute them."""

from pathlib import Path

import numpy as np

from inspector.errors import InspectorError
from inspector.workers.results import Results, captures
from inspector.workers.tensor_files import read_arrays


def read_dump(path: Path) -> dict[str, np.ndarray]:
    if path.is_dir():
        files = sorted(file.relative_to(path) for file in path.rglob("*") if file.suffix.lower() == ".npy")
        arrays = {file.with_suffix("").as_posix(): _one_array(path / file) for file in files if not _is_hidden(file)}
    else:
        arrays = {name: array for name, array in read_arrays(path).items() if isinstance(array, np.ndarray)}
    if not arrays:
        raise InspectorError("it holds no arrays.")
    return arrays


def _is_hidden(file: Path) -> bool:
    """Such as the ._ file that macOS puts beside each one that it copies."""
    return any(part.startswith(".") for part in file.parts)


def _one_array(file: Path) -> np.ndarray:
    try:
        return read_arrays(file)[""]
    except (InspectorError, KeyError) as error:
        raise InspectorError(f"{file.name} is not an .npy file of one plain array.") from error


@captures
def capture(model: Path, feeds: dict[str, np.ndarray], fetch: list[str], results: Results) -> str:
    arrays = read_dump(model)
    for name in fetch:
        results.add(name, arrays[name])
    results.outputs = list(arrays)
    return "the device"
