"""What is checked in the place of another tool's file, where the file's own runtime cannot tell all.

A file in reduced precision gets a float twin. One whose ops we can lower gets a copy in ONNX's ops, on which causes are
tried. If it has no runtime here, that copy is also what runs.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx_ir as ir

from inspector.backends.base import ModelFile, Stages
from inspector.backends.onnx.precision.originals import restore_originals
from inspector.backends.onnx.precision.quantisers import MOVES_CODES, have_one_range
from inspector.backends.onnx.precision.twin import in_float, is_quantised
from inspector.backends.onnx.runtime import runner_of
from inspector.backends.subject import Subject
from inspector.graph.boundary import tensors_by_name
from inspector.graph.cloning import clone_model
from inspector.graph.editor import Editor, Scope
from inspector.graph.formats import (
    Format,
    float_rounding,
    format_of,
    integer_rounding,
    rounding_of,
    set_format,
    set_rounding,
)
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import all_graphs, name_of, present_inputs
from inspector.graph.shapes import set_type
from inspector.passes.base import run_pass
from inspector.progress import Progress
from inspector.workers.runner import Runner, written_when_needed
from inspector.workers.tensor_files import write_arrays

_MOST_BITS = 32


def stand_in_for(subject: Subject, file: ModelFile, source: ir.Model, stages: Stages, progress: Progress) -> Subject:
    """`subject` is `file` as it was given."""
    backend = file.backend
    if backend.dialect is None:
        return in_float(subject, source, stages, progress)
    editor = Editor(Scope(clone_model(subject.model, progress)))
    backend.ready_for_floats(editor, stages)
    editor.finish()
    tensors = (value for graph in all_graphs(editor.model.graph) for value in tensors_by_name(graph).values())
    if any(format_of(value) or rounding_of(value) for value in tensors):
        gave_up_nothing = is_quantised(source, stages)
        return subject if gave_up_nothing else _float_twin(subject, editor.model, file, stages, progress)
    if not backend.converts:
        return subject
    lowered = _lowered(subject, editor.model, file, progress)
    lowered = lowered if file.runner else _in_place_of_the_runtime(lowered, file)
    if (twin := in_float(lowered, source, stages, progress)) is not lowered:  # it has quantisers or float16 layers
        return twin
    return replace(subject, lowered=lowered) if file.runner else lowered


def _float_twin(subject: Subject, model: ir.Model, file: ModelFile, stages: Stages, progress: Progress) -> Subject:
    """`model` is a copy of the subject's, in which the reader has marked what is rounded."""
    formats, converts = _formats(model.graph), file.backend.converts
    _widen(model.graph)
    twin = _lowered(subject, model, file, progress) if converts else replace(subject, model=model)
    for name, value in tensors_by_name(twin.model.graph).items():
        set_format(value, formats.get(name))
    restore_originals(twin.model.graph, stages())
    run = runner_of if converts else partial(_with_weights_of, subject.runner)
    return replace(twin, runner=run(twin.model), real=subject.runner, run_reweighted=run)


def _lowered(subject: Subject, model: ir.Model, file: ModelFile, progress: Progress) -> Subject:
    """A row names the node that makes its tensor, so that node gets the name of the one that is drawn."""
    for each in file.backend.lowering:
        model = run_pass(each, model, (), progress).model
    own, tensors = tensors_by_name(subject.model.graph), tensors_by_name(model.graph)
    nodes = {node.name: node for node in model.graph}
    for name in (name for name in tensors if name in own):
        maker, drawn = tensors[name].producer(), own[name].producer()
        if maker and drawn and drawn.name in nodes and name == maker.outputs[0].name == drawn.outputs[0].name:
            maker.name, nodes[drawn.name].name = drawn.name, maker.name
    pins: dict[str, str | None] = {name: None for name in tensors if name not in own}
    pins |= {name: origin for name, origin in (subject.pins or {}).items() if name in tensors}
    return replace(subject, model=model, runner=runner_of(model), pins=pins, domain=None, run_edited=runner_of)


def _in_place_of_the_runtime(lowered: Subject, file: ModelFile) -> Subject:
    """A runtime that could be installed, and is not, leaves a doubt."""
    note = f"{file.framework} did not run the converted model: this is our own reading of its files"
    doubts = () if file.backend.is_read_back else (f"{note}. {file.missing_framework.removesuffix('.')}",)
    return replace(
        lowered,
        runner=replace(lowered.runner, notes=() if doubts else (note,), drops_unit_axes=file.backend.is_read_back),
        runtime=f"a read-back of the {file.framework} files in {{engine}}",
        runtime_faults=(*lowered.runtime_faults, *doubts),
    )


def _with_weights_of(runner: Runner, model: ir.Model) -> Runner:
    """Has the file's own runtime compute in float32, with the rounded weights as the model holds them."""
    rounded = {name: value.const_value for name, value in model.graph.initializers.items() if rounding_of(value)}

    def write(file: Path, progress: Progress) -> None:
        write_arrays(file, {name: tensor.numpy() for name, tensor in rounded.items() if tensor is not None})

    file, scratch, prepare = written_when_needed("weights.npz", write)
    return replace(runner, settings={**runner.settings, "float_weights": file}, scratch=scratch, prepare=prepare)


def _formats(graph: ir.Graph) -> dict[str, Format]:
    """A tensor whose codes are only moved about follows the one before it, which answers for the range."""
    formats = {name_of(value): held for value in graph.inputs if (held := format_of(value))}
    for node in graph:
        data = present_inputs(node)[: None if Kind.JOIN in kind_of(node) else 1]
        for value, held in ((value, held) for value in node.outputs if (held := format_of(value))):
            earlier = [formats.get(name_of(each)) for each in data]
            is_moved = kind_of(node) & MOVES_CODES and all(have_one_range(held, each) for each in earlier)
            first = earlier[0] if is_moved and earlier else None
            formats[name_of(value)] = replace(held, follows=first.follows or first) if first else held
    return formats


def _widen(graph: ir.Graph) -> None:
    """Every tensor that its reader has marked becomes plain float32."""
    for value in (value for each in all_graphs(graph) for value in tensors_by_name(each).values()):
        held = format_of(value)
        if value.const_value is not None and (held or rounding_of(value)):
            _widen_weight(value, value.const_value.numpy(), held)
        elif held:
            set_type(value, ir.DataType.FLOAT)
        set_format(value, None)


def _widen_weight(value: ir.Value, array: np.ndarray, held: Format | None) -> None:
    floats = array.astype(np.float32, copy=False) if held is None else held.decoded(array)
    if held is not None:
        bits = min(ml_dtypes.iinfo(held.dtype).bits, _MOST_BITS)
        set_rounding(value, integer_rounding(bits, lambda: held.steps_for(array)[0]))
    elif array.dtype != np.float32:
        set_rounding(value, float_rounding(array.dtype, floats))
    value.const_value = ir.Tensor(floats, name=value.name)
    set_type(value, ir.DataType.FLOAT)
