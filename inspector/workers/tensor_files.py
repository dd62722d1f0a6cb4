"""Tensors travel between processes as .npy files, which are never pickled."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def load_tensor(file: Path | str, axes: Sequence[int] | None = None, dtype: str | None = None) -> np.ndarray:
    array = np.load(file, mmap_mode="r")
    array = array if dtype is None else array.astype(dtype, copy=False)
    return array if axes is None else array.transpose(axes)


def save_tensor(file: Path, tensor: Any) -> bool:
    """False for what is no plain tensor, such as a sequence or a resource handle."""
    if not isinstance(tensor, np.ndarray | np.generic | bytes | str):
        return False
    array = np.asarray(tensor)
    if array.dtype.kind in "OS":
        texts = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.flat]
        if not all(isinstance(text, str) for text in texts):
            return False
        array = np.array(texts, str).reshape(array.shape)
    elif array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    elif array.dtype.kind == "V":
        return False
    np.save(file, array, allow_pickle=False)
    return True


class Results:
    """What a worker's `capture` collects."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.files: dict[str, str] = {}
        self.failures: dict[str, tuple[str, bool]] = {}

    def add(self, name: str, tensor: Any) -> None:
        file = self.files.get(name, f"{len(self.files)}.npy")
        if save_tensor(self._folder / file, tensor):
            self.files[name] = file
        else:
            self.failures[name] = ("it is not a plain tensor", False)

    def reply(self, engine: str, **more: Any) -> dict[str, Any]:
        return {"engine": engine, "files": self.files, "failures": self.failures, **more}
