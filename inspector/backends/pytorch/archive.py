"""The members of a .pt2 file. Nothing in it is unpickled or evaluated."""

import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from inspector import limits
from inspector.backends.contents import AS_PT2
from inspector.errors import InspectorError

BROKEN = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, StopIteration),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)
"""What a file raises that is not laid out as PyTorch writes it."""

_MOST_JSON_BYTES = 2**29
_TYPES = "uint8 int8 int16 int32 int64 float16 float32 float64 - complex64 complex128 bool bfloat16"
DTYPES = {number: name for number, name in enumerate(_TYPES.split(), 1) if name != "-"} | {28: "uint16"}
_SYMBOL = re.compile(r"Symbol\('(\w+)'[^()]*\)")


class Layout(NamedTuple):
    """A tensor's type, and how it lies in its storage."""

    dtype: np.dtype
    sizes: tuple[int | str, ...] = ()
    """A symbolic one is its symbol, or the text of its formula."""
    example: tuple[int, ...] = ()
    """The sizes that it had when it was exported."""
    strides: tuple[int, ...] = ()


def layout_of(meta: Mapping[str, Any]) -> Layout:
    if meta["dtype"] not in DTYPES:
        raise InspectorError(f"it has a tensor of PyTorch's type number {meta['dtype']!r:.20}, which we do not read.")
    sizes = tuple(
        _SYMBOL.sub(r"\1", each["as_expr"]["expr_str"]) if "as_expr" in each else int(each["as_int"])
        for each in meta["sizes"]
    )
    name = DTYPES[meta["dtype"]]
    dtype = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    return Layout(dtype, sizes, tuple(map(_example, meta["sizes"])), tuple(map(_example, meta["strides"])))


def _example(size: Mapping[str, Any]) -> int:
    """A size that depends on the data has none."""
    return int((size["as_expr"].get("hint") or {"as_int": 2} if "as_expr" in size else size)["as_int"])


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The program's JSON, and its weights and constants by name."""
    with zipfile.ZipFile(path) as archive:
        members = {each.filename.partition("/")[2]: each for each in archive.infolist()}
        _check_layout(members, archive.namelist(), path.stat().st_size)
        if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
            raise InspectorError("it was saved on a big-endian machine.")
        weights, storages = {}, dict[str, bytes]()
        for kind in ("weights", "constants"):
            config = members.get(f"data/{kind}/model_{kind}_config.json")
            for name, entry in json.loads(archive.read(config))["config"].items() if config else ():
                if entry["use_pickle"]:
                    raise InspectorError(
                        f"its weight {name} is a pickle, which is never loaded. Export the model with plain tensors."
                    )
                if (member := f"data/{kind}/{entry['path_name']}") not in storages:
                    storages[member] = archive.read(members[member])
                weights[name] = _view(name, storages[member], entry["tensor_meta"])
        return json.loads(archive.read(members["models/model.json"])), weights


def _check_layout(members: Mapping[str, zipfile.ZipInfo], names: list[str], stored: int) -> None:
    if "data/weights/model.pt" in members or any(each.endswith("serialized_exported_program.json") for each in names):
        raise InspectorError(f"it is from a PyTorch before 2.9, which pickled the weights. Use a newer one. {AS_PT2}.")
    if "models/model.json" not in members:
        raise InspectorError(f"it holds no exported program named model. {AS_PT2}.")
    if (size := sum(each.file_size for each in members.values())) > 4 * stored + limits.MAX_UNSTORED_BYTES:
        raise InspectorError(f"it unpacks to {size:,} bytes from {stored:,}.")
    if (size := max(each.file_size for name, each in members.items() if name.endswith(".json"))) > _MOST_JSON_BYTES:
        raise InspectorError(f"its program has {size:,} bytes, and the limit is {_MOST_JSON_BYTES:,}.")


def _view(name: str, storage: bytes, meta: Mapping[str, Any]) -> np.ndarray:
    (dtype, _, sizes, strides), offset = layout_of(meta), _example(meta["storage_offset"])
    limits.check_shape(name, sizes)
    if 0 in sizes:
        return np.zeros(sizes, dtype)
    last = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    if min(offset, *sizes, *strides, 0) < 0 or (last + 1) * dtype.itemsize > len(storage):
        raise InspectorError(f"its weight {name} lies outside the {len(storage):,} bytes that are stored for it.")
    return np.ndarray(sizes, dtype, storage, offset * dtype.itemsize, [each * dtype.itemsize for each in strides])
