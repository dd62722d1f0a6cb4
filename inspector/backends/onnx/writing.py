"""Write a step as an ONNX file of standard ops."""

from functools import partial
from pathlib import Path

import onnx
import onnx_ir as ir

from inspector.backends.onnx.opsets import with_opset
from inspector.backends.onnx.saving import save
from inspector.graph.boundary import declared_shapes, drop_unreachable
from inspector.graph.cloning import clone_model
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import OWN_DOMAIN, is_ahead_of_opset
from inspector.graph.fused import lacking_in
from inspector.graph.nodes import Dim, all_graphs, all_nodes, dims, name_of
from inspector.graph.splice import inline_call
from inspector.lowering import DIALECTS, is_foreign
from inspector.progress import Progress

_WEIGHTS_NEED_NOT_BE_INPUTS = 4


def write_onnx(step_model: ir.Model, path: Path, opset: int | None = None, progress: Progress | None = None) -> None:
    progress = progress or Progress()
    save(progress.wait_for(partial(_standard_copy, step_model, opset, progress)), path, progress)


def _standard_copy(step_model: ir.Model, opset: int | None, progress: Progress) -> ir.Model:
    model = clone_model(step_model, progress)
    _spell_out_own_ops(model)
    if any(is_foreign(node, model) for node in model.graph):
        drop_unreachable(model.graph)
    _tidy_domains(model)
    if opset is not None or OWN_DOMAIN in model.opset_imports or lacking_in(model, model.opset_imports.get("", 1)):
        model = with_opset(model, opset or model.opset_imports[""])
        _tidy_domains(model)
    _declare_shapes(model.graph)
    standard = [onnx.helper.make_opsetid("", model.opset_imports.get("", 1))]
    needed = onnx.helper.find_min_ir_version_for(standard, ignore_unknown=True)
    model.ir_version = max(model.ir_version, needed, _WEIGHTS_NEED_NOT_BE_INPUTS)
    return model


def _spell_out_own_ops(model: ir.Model) -> None:
    calls = [node for node in all_nodes(model.graph) if node.domain == OWN_DOMAIN and not is_ahead_of_opset(node)]
    if calls:
        editor = Editor(Scope(model))
        for call in calls:
            inline_call(editor, call, model.functions[call.op_identifier()], call.inputs)
        editor.finish()


def _tidy_domains(model: ir.Model) -> None:
    for key in [key for key in model.functions if key[0] in DIALECTS]:
        del model.functions[key]  # their bodies hold weights, which an ONNX function cannot
    used = {node.domain for node in all_nodes(model.graph)}
    for domain in {OWN_DOMAIN, *DIALECTS} - used:
        model.opset_imports.pop(domain, None)


def _declare_shapes(graph: ir.Graph) -> None:
    """Inputs and outputs get back what the source declared, and our own symbols stay out of the file."""
    declared = declared_shapes(graph)
    public: dict[Dim, Dim | None] = {}
    for value in graph.inputs:
        shape = dims(value) or ()
        made_up = [f"{name_of(value).removesuffix(':0')}_dim{axis}" for axis in range(len(shape))]
        public.update(zip(shape, declared.get(name_of(value), made_up), strict=False))
    for each in all_graphs(graph):
        for value in dict.fromkeys([*each.inputs, *(value for node in each for value in node.outputs)]):
            inferred, given = dims(value), declared.get(name_of(value))
            if given is not None and (inferred is None or len(inferred) == len(given)):
                value.shape = ir.Shape(given)
            elif inferred is not None:
                value.shape = ir.Shape(dim if isinstance(dim, int) else public.get(dim) for dim in inferred)
