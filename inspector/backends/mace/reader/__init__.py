"""Read a MACE model: NAME.pb with its NAME.data, or the folder that holds them."""

from pathlib import Path

from google.protobuf.message import DecodeError

from inspector.backends.base import Choice, ModelFile, Reader
from inspector.backends.mace.format import MultiNetDef
from inspector.backends.mace.reader.graph import build_model
from inspector.backends.mace.reader.hazards import hazards
from inspector.errors import InspectorError
from inspector.progress import Progress

_FIRST_TAGS = (b"\x08", b"\x12", b"\x1a")
"""A MultiNetDef's version, name or net. A GraphDef starts with a node, and a SavedModel has no net."""


def _is_graph(path: Path) -> bool:
    if path.suffix.lower() != ".pb" or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1)
    if start not in _FIRST_TAGS:
        return False
    try:
        return any(net.op for net in MultiNetDef.FromString(path.read_bytes()).net_def)
    except DecodeError:
        return bool(_weights_beside(path))  # then it is a damaged one of ours


def _graphs_at(path: Path) -> list[Path]:
    return list(filter(_is_graph, sorted(path.iterdir()) if path.is_dir() else [path]))


def _weights_beside(graph: Path) -> list[Path]:
    return [file for file in graph.parent.iterdir() if file.stem == graph.stem and file.suffix.lower() == ".data"]


def _read(choice: Choice, progress: Progress) -> ModelFile:
    graph, *others = _graphs_at(choice.path)
    if others:
        raise InspectorError(f"it holds several MACE models. Open one of them, such as {graph.name}.")
    try:
        file = MultiNetDef.FromString(graph.read_bytes())
    except DecodeError as error:
        raise InspectorError("it is damaged, or it is not a MACE model.") from error
    if len(nets := file.net_def) != 1:
        raise InspectorError(f"it has {len(nets)} nets, and only a MACE model with one can be read.")
    weights = _weights_beside(graph)[:1]
    if not weights and nets[0].tensors:
        raise InspectorError(f"its weights file {graph.stem}.data is missing.")
    data = weights[0].read_bytes() if weights else b""
    model, remarks = build_model(nets[0], data), tuple(hazards(file, data))
    why = "MACE's runtime cannot be run here."
    return ModelFile(
        choice.path,
        "MACE",
        model,
        None,
        files=(graph, *weights),
        missing_framework=why,
        remarks=remarks,
        hazards=remarks,
    )


READER = Reader((), _read, claims=lambda path: bool(_graphs_at(path)))
