"""Read a model, and set where it starts and ends."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector import limits
from inspector.backends.base import Choice, ModelFile, Role
from inspector.backends.reading import read
from inspector.backends.soundness import check_shapes
from inspector.conversion.survey import survey
from inspector.errors import InspectorError
from inspector.graph.boundary import declared_shapes, drop_unreachable, find_tensor, start_at, tensors_by_name
from inspector.graph.constants import Constants
from inspector.graph.nodes import dims, is_read, name_of, rank
from inspector.graph.origins import mark_as_source
from inspector.graph.parts import Part, part_between
from inspector.graph.shapes import infer_graph, set_shape, set_type
from inspector.lowering.dialects import DIALECTS
from inspector.progress import Progress

InputShapes = Mapping[str, Sequence[int | None] | None]
"""Tensors to start at. Each may be given a shape, in which None leaves a dimension dynamic."""


def open_file(
    choice: Choice,
    inputs: InputShapes,
    outputs: Sequence[str],
    fed: Mapping[str, np.ndarray],
    progress: Progress,
    role: Role = "source",
) -> ModelFile:
    try:
        progress.report(f"Reading {choice.path.name}")
        source = progress.wait_for(partial(read, choice, progress, role))
        source = replace(source, part=_set_boundary(source, inputs, outputs, fed, progress))
        graph = source.model.graph
        infer_graph(graph, Constants(source.model.opset_imports.get("", 1)), progress)
        check_shapes(graph)
    except InspectorError as error:
        error.args = (f"Cannot open {choice.path}: {error}",)
        raise
    mark_as_source(graph)
    return source


def _set_boundary(
    source: ModelFile, inputs: InputShapes, outputs: Sequence[str], fed: Mapping[str, np.ndarray], progress: Progress
) -> Part | None:
    graph = source.model.graph
    tensors = tensors_by_name(graph)
    starts = {find_tensor(tensors, name): shape for name, shape in inputs.items()}
    ends = list(dict.fromkeys(find_tensor(tensors, name) for name in outputs))
    inner = [value for value in starts if not value.is_graph_input() and not _is_placeholder(value)]
    part = part_between(graph, list(starts), ends or list(graph.outputs)) if inner or ends else None
    if any(value.producer() is not None for value in inner):
        _learn_shapes(source, inner, progress)
    if ends:
        graph.outputs[:] = ends
    if not graph.outputs:
        raise InspectorError("it has no outputs that we can find. Name them with --output.")
    for value in inner:
        declared_shapes(graph).pop(name_of(value), None)
    named = [start_at(graph, value) for value in starts]
    if inner or ends:
        drop_unreachable(graph)
        graph.inputs[:] = [value for value in graph.inputs if is_read(value) or value in named]
    for value, shape in zip(named, starts.values(), strict=True):
        if shape is not None:
            _fix_shape(graph, value, shape)
    for value in graph.inputs:
        array = _fed_array(fed, value)
        if value.type is None and source.backend.converts:
            set_type(value, ir.DataType.FLOAT if array is None else ir.DataType.from_numpy(array.dtype))
    source.settle_inputs(graph, {name: array.shape for name, array in fed.items()})
    for value in graph.inputs:
        if value.shape is None and (array := _fed_array(fed, value)) is not None:
            set_shape(value, [None] * array.ndim)
    return part


def _is_placeholder(value: ir.Value) -> bool:
    node = value.producer()
    return node is not None and not node.inputs and value.type is not None


def _fed_array(fed: Mapping[str, np.ndarray], value: ir.Value) -> np.ndarray | None:
    name = name_of(value)
    return next((fed[key] for key in (name, name.removesuffix(":0"), "") if key in fed), None)


def _learn_shapes(source: ModelFile, inner: list[ir.Value], progress: Progress) -> None:
    """An inner tensor's type and shape follow from the part of the model that is about to be cut off."""
    trial = progress.wait_for(source.model.clone)
    copies = tensors_by_name(trial.graph)
    trial.graph.outputs.extend(
        copies[name_of(v)] for v in inner if not v.is_graph_output() and v.producer() is not None
    )
    source.settle_inputs(trial.graph, {})
    infer_graph(trial.graph, Constants(trial.opset_imports.get("", 1)), progress)
    mark_as_source(trial.graph)
    shaped = tensors_by_name(survey(source, progress, trial).model.graph)
    for value in inner:
        shape = dims(shaped[name_of(value)])
        value.type = shaped[name_of(value)].type
        set_shape(value, None if shape is None else [dim if isinstance(dim, int) else None for dim in shape])


def _fix_shape(graph: ir.Graph, value: ir.Value, shape: Sequence[int | None]) -> None:
    if rank(value) and rank(value) != len(shape):
        raise InspectorError(f"{value.name} has {rank(value)} dimensions, and the shape given for it has {len(shape)}.")
    limits.check_shape(value.name, shape)
    if any(isinstance(old, int) and old != new for old, new in zip(dims(value) or (), shape, strict=False)):
        for later in (each for node in graph if node.domain in DIALECTS for each in node.outputs if each.shape):
            set_shape(later, [None] * (rank(later) or 0))  # the sizes that the file stored no longer hold
    set_shape(value, shape)
    for stale in (value, *graph.outputs):
        declared_shapes(graph).pop(name_of(stale), None)
