"""Tensors travel between processes as .npy files, which are never pickled."""

import threading
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from inspector.errors import InspectorError

_ONE_HEADER_AT_A_TIME = threading.Lock()  # NumPy reads it with ast, which is not thread-safe in Python 3.11


class Stored(NamedTuple):
    """A tensor in a .npy file, to be read in this axis order, dtype and shape."""

    file: Path | str
    axes: Sequence[int] | None = None
    dtype: str | None = None
    shape: Sequence[int] | None = None
    nudge: float = 0.0
    """By how much of its own size each element is moved up, on average."""

    def load(self) -> np.ndarray:
        with _ONE_HEADER_AT_A_TIME:
            array = np.load(self.file, mmap_mode="r").view(np.ndarray)
        array = array if self.dtype is None else array.astype(self.dtype, copy=False)
        array = array if self.axes is None else array.transpose(self.axes)
        array = array if self.shape is None else array.reshape(self.shape)
        return _nudged(array, self.nudge) if self.nudge else array


def _nudged(array: np.ndarray, share: float) -> np.ndarray:
    """Whole numbers stay, since masks and counts have no rounding in them."""
    if array.dtype.kind != "f" or np.array_equal(array, np.rint(array)):
        return array
    steps = np.random.default_rng(0).random(array.shape, np.float32) * np.float32(2 * share)
    with np.errstate(all="ignore"):
        moved = np.asarray(array + np.abs(array) * steps).astype(array.dtype)
    return np.where(np.isfinite(moved), moved, array)


def labels_of(tensor: Any) -> list[Any] | None:
    """The sorted keys, if it is a classifier's list of maps from label to probability."""
    if (
        isinstance(tensor, list)
        and tensor
        and all(isinstance(row, dict) and row.keys() == tensor[0].keys() for row in tensor)
    ):
        return sorted(tensor[0])
    return None


def labels_file(file: Path | str) -> Path:
    """Where the labels of a stored table's columns are."""
    return Path(file).with_suffix(".labels")


def as_array(tensor: Any) -> np.ndarray | None:
    """None for what is no plain tensor, such as a sequence or a resource handle. Maps become the rows of a table."""
    if (labels := labels_of(tensor)) is not None:
        rows = np.array([[row[label] for label in labels] for row in tensor])
        return rows.astype(np.float32) if rows.dtype.kind == "f" else rows  # they were float32 in the runtime
    if not isinstance(tensor, np.ndarray | np.generic | bytes | str):
        return None
    array = np.asarray(tensor)
    if array.dtype.kind in "OS":
        texts = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.flat]
        return np.array(texts, str).reshape(array.shape) if all(isinstance(text, str) for text in texts) else None
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    return None if array.dtype.kind == "V" else array


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    """An .npz by name, or an .npy under the name ""."""
    try:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            return dict(loaded)
    except OSError as error:
        raise InspectorError(f"{error.strerror or error}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InspectorError("it is not an .npz or .npy file of plain arrays, or an image.") from error


def write_arrays(file: Path | IO[bytes], arrays: Mapping[str, np.ndarray]) -> None:
    """As `np.savez`, which cannot take a name such as "file"."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def bytes_of(path: Path | None) -> np.ndarray:
    """Mapped, so that large weights cost nothing until they are read."""
    is_empty = path is None or not path.stat().st_size
    return np.zeros(0, np.uint8) if path is None or is_empty else np.memmap(path, np.uint8, "c").view(np.ndarray)
