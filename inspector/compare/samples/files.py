"""A sample from a file: arrays, an image, raw bytes, or the tensors of an ONNX test."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from inspector.compare.samples.fitting import Arrays, by_input, fit, only_input
from inspector.compare.samples.images import IMAGE_SUFFIXES, is_image, read_image
from inspector.compare.samples.preprocessing import ImageSettings
from inspector.compare.samples.sizes import Shapes
from inspector.errors import InspectorError
from inspector.graph.nodes import dims, name_of, numpy_type, static_size
from inspector.workers.tensor_files import as_array, read_arrays

_RAW_SUFFIXES = (".bin", ".raw")
_USUAL_SUFFIXES = (".npz", ".npy", *IMAGE_SUFFIXES)
SUFFIXES = (*_USUAL_SUFFIXES, *_RAW_SUFFIXES, ".pb")
_TEST_INPUT = re.compile(r"input_(\d+)\.pb")


class Reading(NamedTuple):
    """An array for each input, and what had to be assumed to get it."""

    arrays: Arrays
    assumed: tuple[str, ...] = ()


def files_at(path: Path) -> list[Path]:
    """A folder stands for the samples in it, but for hidden files. A test's first input stands for all of them."""
    if not path.is_dir():
        return [path]
    if not (found := _samples_in(path)):
        raise InspectorError(f"Cannot feed {path}: it holds no .npz, .npy, image, .bin or input_0.pb files.")
    return found


def _samples_in(folder: Path) -> list[Path]:
    """The likeliest kind that is there, since a .bin or a folder beside arrays is mostly something else."""
    entries = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    files = list(filter(Path.is_file, entries))
    inner = (each for each in entries if each.is_dir() and not each.is_symlink())
    return (
        [file for file in files if file.suffix.lower() in _USUAL_SUFFIXES]
        or [file for file in files if file.name == "input_0.pb"]
        or [file for file in files if file.suffix.lower() in _RAW_SUFFIXES]
        or [file for each in inner for file in _samples_in(each)]
    )


def sample_name(file: Path) -> str:
    return file.absolute().parent.name if _TEST_INPUT.fullmatch(file.name) else file.name


def stored_arrays(file: Path) -> Arrays:
    """Those that have a shape and a type of their own, for a model that does not declare its inputs in full."""
    try:
        arrays = {} if is_image(file) or file.suffix.lower() in _RAW_SUFFIXES else _arrays_in(file)
    except InspectorError as error:
        raise InspectorError(f"Cannot feed {file}: {error}") from error
    return {"": arrays["arr_0"]} if list(arrays) == ["arr_0"] else arrays


def read_sample(file: Path, graph: ir.Graph, shapes: Shapes, image: ImageSettings) -> Reading:
    """An image or a flat array takes its input's entry in `shapes`, if there is one."""
    assumed: list[str] = []
    try:
        if is_image(file):
            value = only_input(graph)
            arrays = {"": read_image(file, value, shapes.get(name_of(value)), image, assumed)}
        elif file.suffix.lower() in _RAW_SUFFIXES:
            arrays = {"": _raw(file, only_input(graph), assumed)}
        else:
            arrays = _arrays_in(file)
        given = by_input(graph, arrays, assumed)
        arrays = {name_of(v): fit(v, given[name_of(v)], shapes.get(name_of(v)), assumed) for v in graph.inputs}
    except InspectorError as error:
        raise InspectorError(f"Cannot feed {file}: {error}") from error
    except OSError as error:
        raise InspectorError(f"Cannot feed {file}: {error.strerror or error}.") from error
    return Reading(arrays, tuple(assumed))


def _arrays_in(file: Path) -> Arrays:
    if file.suffix.lower() != ".pb":
        return read_arrays(file)
    places = {0: file}
    if _TEST_INPUT.fullmatch(file.name) and file.is_file():
        places = {int(found[1]): each for each in file.parent.iterdir() if (found := _TEST_INPUT.fullmatch(each.name))}
    tensors = {place: _tensor(each) for place, each in sorted(places.items())}
    is_named = len({name for name, _ in tensors.values() if name}) == len(tensors)
    return {name if is_named else f"arr_{place}": array for place, (name, array) in tensors.items()}


def _tensor(file: Path) -> tuple[str, np.ndarray]:
    try:
        proto = onnx.load_tensor(file)
        # External data would be read from wherever the file says.
        array = None if proto.data_location == proto.EXTERNAL else as_array(onnx.numpy_helper.to_array(proto))
    except OSError as error:
        raise InspectorError(f"{error.strerror or error}.") from error
    except (DecodeError, KeyError, TypeError, ValueError):
        array = None
    if array is None:
        raise InspectorError(f"{file.name} is not a plain ONNX tensor with its data inside.")
    return proto.name, array


def _raw(file: Path, value: ir.Value, assumed: list[str]) -> np.ndarray:
    dtype, size, count = numpy_type(value), file.stat().st_size, static_size(dims(value))
    if dtype is None or dtype.kind not in "biuf" or dims(value) is None:
        raise InspectorError(f"raw bytes have no type or shape, and {value.name} does not give them. Use an .npy file.")
    if size % dtype.itemsize or count not in (None, size // dtype.itemsize):
        wanted = f"{count * dtype.itemsize:,} bytes of " if count else ""
        raise InspectorError(f"it has {size:,} bytes, and {value.name} takes {wanted}{dtype.name}.")
    assumed.append(f"the bytes are read as little-endian {dtype.name}")
    array = np.fromfile(file, dtype.newbyteorder("<"))
    return array if dims(value) else array.reshape(())
