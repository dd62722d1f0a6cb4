"""Each compared pair of tensors in one .npz."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from inspector.compare.reports.report import Layer
from inspector.compare.verification import TensorSink
from inspector.files import staged


@contextmanager
def tensor_archive(path: Path) -> Iterator[TensorSink]:
    with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def add(layer: Layer, reference: np.ndarray, converted: np.ndarray) -> None:
            name = re.sub(r"\.(?=\.)|[\\\0]", "_", layer.converted)  # unpacking it must not leave the folder
            for key, array in ((f"reference/{name}.npy", reference), (f"converted/{name}.npy", converted)):
                if key not in archive.NameToInfo:
                    with archive.open(key, "w", force_zip64=True) as entry:
                        np.save(entry, array)

        yield add
