"""Parameter files: one record per tensor, without its name. The arrays are views of the file's bytes."""

import math
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from inspector import limits
from inspector.backends.paddle.format.program import Program
from inspector.backends.paddle.format.schema import DTYPES, TensorDesc
from inspector.errors import InspectorError


def parameter_files(program: Program, location: Path) -> list[Path]:
    """One combined file, or a folder's file for each variable. Either way the records are sorted by name."""
    if not location.is_dir():
        return [location]
    files = []
    for name in sorted(program.weights):
        if "\0" in name or not (location / name).resolve().is_relative_to(location.resolve()):
            raise InspectorError(f"the variable {name} names a file outside the model's folder.")
        if not (location / name).is_file():
            raise InspectorError(f"the weights file {location / name} is missing.")
        files.append(location / name)
    return files


def read_parameters(program: Program, location: Path) -> dict[str, np.ndarray]:
    """Read, not mapped: Paddle saves over the same file, which would change an open model, or fail on Windows."""
    names = sorted(program.weights)
    if location.is_dir():
        files = zip(names, parameter_files(program, location), strict=True)
        return {name: _records(file, file.read_bytes(), [name], program)[name] for name, file in files}
    return _records(location, location.read_bytes(), names, program)


def _records(file: Path, data: bytes, names: Sequence[str], program: Program) -> dict[str, np.ndarray]:
    arrays, offset = {}, 0
    for name in names:
        try:
            dtype, dims, offset = _header(data, offset)
        except (struct.error, OverflowError) as error:
            raise InspectorError(f"the weights file {file} is cut short: it ends before {name}.") from error
        except (ValueError, DecodeError) as error:
            raise InspectorError(f"{file} is not a Paddle inference weights file: {name} cannot be read.") from error
        wanted = program.types.get(name)
        if dtype is None or wanted is None:
            raise InspectorError(f"{name} in {file} has a data type that is not supported.")
        if dtype != wanted.dtype or not _fits(dims, wanted.dims):
            raise InspectorError(
                f"the weights in {file} do not fit: {name} is {dtype} {list(dims)} there, "
                f"and {wanted.dtype} {list(wanted.dims)} in the program."
            )
        limits.check_shape(name, dims)
        end = offset + math.prod(dims) * np.dtype(dtype).itemsize
        if end > len(data):
            raise InspectorError(f"the weights file {file} is cut short: it ends inside {name}.")
        arrays[name], offset = np.frombuffer(data, dtype, math.prod(dims), offset).reshape(dims), end
    if offset != len(data):
        raise InspectorError(f"the weights in {file} do not fit: it holds more than the program's variables.")
    return arrays


def _fits(dims: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    return len(dims) == len(wanted) and all(size < 0 or size == has for has, size in zip(dims, wanted, strict=True))


def _header(data: bytes, offset: int) -> tuple[str | None, tuple[int, ...], int]:
    """The dtype, the dimensions, and where the numbers start."""
    version, levels = struct.unpack_from("<IQ", data, offset)
    if version or levels > 16:
        raise ValueError("not a record")
    offset += 12
    for _ in range(levels):
        offset += 8 + struct.unpack_from("<Q", data, offset)[0]
    version, length = struct.unpack_from("<II", data, offset)
    desc = TensorDesc.FromString(struct.unpack_from(f"{length}s", data, offset + 8)[0])
    if version or not desc.HasField("data_type") or min(desc.dims, default=0) < 0:
        raise ValueError("not a record")
    return DTYPES.get(desc.data_type), tuple(desc.dims), offset + 8 + length
