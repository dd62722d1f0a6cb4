"""Translate a step, and write the folder: graph.nnir, binary/NAME.raw and names.json."""

import json
from pathlib import Path

import onnx_ir as ir

from inspector.backends.nnir import format as nnir
from inspector.backends.nnir.target.draft import Draft
from inspector.backends.nnir.target.hip import hip_limits
from inspector.backends.nnir.target.ops import WRITERS
from inspector.backends.target import Written
from inspector.errors import InspectorError, Refused, first_line
from inspector.graph.editor import Scope
from inspector.graph.nodes import dims, is_read, name_of, upstream
from inspector.graph.origins import Origin
from inspector.progress import Progress

_NAMES_FILE, _NAMES_FORMAT = "names.json", 1


def problems(model: ir.Model) -> dict[str, str]:
    return _translate(model)[1]


def write(model: ir.Model, folder: Path, progress: Progress) -> Written:
    draft, refusals = _translate(model)
    if refusals:
        raise InspectorError("NNIR cannot take {}: {}.".format(*next(iter(refusals.items()))))
    if bare := [value for value in model.graph.outputs if value.producer() is None]:
        raise InspectorError(f"NNIR cannot take the output {bare[0].name}: no node computes it.")
    (folder / nnir.GRAPH_FILE).write_text(nnir.to_text(draft.graph), "ascii", newline="\n")
    (folder / nnir.WEIGHTS_FOLDER).mkdir()
    for name, array in draft.weights.items():
        progress.check()
        (folder / nnir.WEIGHTS_FOLDER / f"{name}.raw").write_bytes(array.astype(nnir.TYPES["F032"]).tobytes())
    tensors = {
        name: {"name": value.name, "shape": [size if isinstance(size, int) else None for size in dims(value) or ()]}
        for value, name in draft.names.items()
    }
    text = json.dumps({"format": _NAMES_FORMAT, "tensors": tensors}, ensure_ascii=False, indent=1)
    (folder / _NAMES_FILE).write_text(f"{text}\n", "utf-8", newline="\n")
    origins = {name: Origin(name_of(value)) for value, name in draft.names.items()}
    return Written(folder, origins, (*draft.notes, *hip_limits(draft.graph)))


def _translate(model: ir.Model) -> tuple[Draft, dict[str, str]]:
    """It goes on after a refusal, so that all of them are named at once."""
    draft, refusals, live = Draft(Scope(model).constants), {}, upstream(model.graph.outputs)
    for value in model.graph.inputs:
        try:
            draft.place(value)
        except Refused as refusal:
            refusals.update({name_of(node): str(refusal) for node in value.consumers() if node in live})
    for node in (node for node in model.graph if node in live):
        try:
            _translate_node(draft, node)
        except Refused as refusal:
            refusals[name_of(node)] = str(refusal)
        except (ValueError, IndexError, TypeError, KeyError, ZeroDivisionError) as error:
            refusals[name_of(node)] = f"its inputs or attributes do not fit the op: {first_line(error)}"
    return draft, refusals


def _translate_node(draft: Draft, node: ir.Node) -> None:
    if all(draft.constants.get(value) is not None for value in node.outputs if is_read(value)):
        for value in node.outputs:  # its other readers take it as a weight
            if value.is_graph_output():
                draft.write("copy", [draft.read(value)], value)
        return
    writer = WRITERS.get((node.domain, node.op_type))
    if writer is None:
        raise Refused(f"NNIR has no {node.op_type}, and the legalise pass has not rewritten it")
    if node.op_type != "Split" and any(map(is_read, node.outputs[1:])):
        raise Refused("NNIR's op has only the first of its outputs")
    writer(draft, node)
