"""Read an NNIR folder of AMD MIVisionX: graph.nnir, and a .raw file for each weight."""

import math
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.backends.base import Choice, ModelFile, Reader, model_of
from inspector.backends.nnir import format as nnir
from inspector.backends.nnir.rules.dialect import DOMAIN
from inspector.errors import InspectorError
from inspector.graph.editor import make_weight
from inspector.graph.nodes import shape_text
from inspector.progress import Progress

_NO_RUNTIME = "MIVisionX needs an AMD GPU, so this model was not run by its own runtime"


def _graph_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.name.lower() == nnir.GRAPH_FILE) if folder.is_dir() else []


def _read(choice: Choice, progress: Progress) -> ModelFile:
    file = next(iter(_graph_files(choice.path)), choice.path)
    try:
        graph = nnir.from_text(file.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InspectorError(f"{file.name} is not UTF-8 text.") from error
    files = {each.name: file.parent / nnir.WEIGHTS_FOLDER / f"{each.name}.raw" for each in graph.of_kind("initializer")}
    weights = {}
    for name, raw in files.items():
        progress.check()
        weights[name] = _weight(graph.tensors[name], raw, file.parent)
    return ModelFile(
        choice.path, "NNIR", _model(graph, weights), None, missing_framework=_NO_RUNTIME, files=(file, *files.values())
    )


def _weight(tensor: nnir.Tensor, file: Path, folder: Path) -> ir.Value:
    label, dtype = file.relative_to(folder).as_posix(), np.dtype(nnir.TYPES[tensor.type])
    if not file.is_file():
        raise InspectorError(f"the weights file {label} is missing.")
    if not file.resolve().is_relative_to(folder.resolve()):
        raise InspectorError(f"{label} links to a file outside the model's folder.")
    size, needed = file.stat().st_size, math.prod(tensor.shape) * dtype.itemsize
    if size != needed:
        raise InspectorError(f"{label} has {size:,} bytes, and {shape_text(tensor.shape)} values take {needed:,}.")
    return make_weight(tensor.name, np.fromfile(file, dtype).reshape(tensor.shape))


def _model(graph: nnir.Graph, weights: dict[str, ir.Value]) -> ir.Model:
    inputs = {each.name: _value(each) for each in graph.of_kind("input")}
    known, nodes = weights | inputs, []
    for op, reads, writes, attributes in graph.nodes:
        if missing := [name for name in reads if name not in known]:
            raise InspectorError(f"a {op} node reads {missing[0]!r} before anything has written it.")
        operands = [known[name] for name in reads]
        for name in writes:
            if name in known or name not in graph.tensors:
                why = "already has a value" if name in known else "is not declared"
                raise InspectorError(f"a {op} node writes {name!r}, which {why}.")
            known[name] = _value(graph.tensors[name])
        results = [known[name] for name in writes]
        nodes.append(ir.node(op, operands, attributes, domain=DOMAIN, outputs=results, name=writes[0]))
    outputs = [each.name for each in graph.of_kind("output")]
    if unwritten := [name for name in outputs if name not in known]:
        raise InspectorError(f"no node writes the output {unwritten[0]}.")
    body = ir.Graph(
        list(inputs.values()),
        [known[name] for name in outputs],
        nodes=nodes,
        initializers=list(weights.values()),
        name="nnir",
    )
    return model_of(body, DOMAIN)


def _value(tensor: nnir.Tensor) -> ir.Value:
    dtype = ir.DataType.from_numpy(np.dtype(nnir.TYPES[tensor.type]))
    return ir.Value(name=tensor.name, type=ir.TensorType(dtype), shape=ir.Shape(tensor.shape))


READER = Reader(("*.nnir",), _read, claims=lambda path: bool(_graph_files(path)))
