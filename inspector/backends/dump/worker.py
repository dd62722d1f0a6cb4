"""Reads a dump's arrays, as a runtime would compute them."""

from pathlib import Path

import numpy as np

from inspector.errors import InspectorError
from inspector.workers.results import Results, captures
from inspector.workers.tensor_files import read_arrays


def read_dump(path: Path) -> dict[str, np.ndarray]:
    files = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".npy") if path.is_dir() else []
    arrays = {file.relative_to(path).with_suffix("").as_posix(): _one_array(file) for file in files}
    arrays = arrays if path.is_dir() else read_arrays(path)
    if not arrays:
        raise InspectorError("it holds no arrays.")
    return arrays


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
