"""The MNN target: MNN's own converter writes the file, and its runtime checks it."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx_ir as ir
from numpy.typing import DTypeLike

from inspector.backends.mnn.format.net import Net
from inspector.backends.mnn.runtime import MNN, runner_of, why_unavailable
from inspector.backends.mnn.target import legalise
from inspector.backends.mnn.target.legalise.windows import WINDOWED, kernel_of
from inspector.backends.mnn.target.ops import problems
from inspector.backends.onnx.writing import write_onnx
from inspector.backends.subject import Subject
from inspector.backends.target import Target, Written
from inspector.errors import InspectorError
from inspector.graph.editor import make_weight
from inspector.graph.functions import drop_unused_functions, is_ahead_of_opset, schema_for
from inspector.graph.nodes import all_nodes, attribute, graph_of, input_of, name_of, numpy_type
from inspector.graph.onnx_ops import UNARY, names
from inspector.graph.origins import set_origin
from inspector.graph.precision import half_of
from inspector.leftovers import scratch_prefix
from inspector.passes import plan_memory
from inspector.passes.base import counted
from inspector.passes.half_precision import half_precision
from inspector.progress import Progress

_RESHAPES = names("ExpandDims Flatten Reshape Squeeze Unsqueeze")
_OTHER_DEFAULTS = names("BatchNormalization InstanceNormalization LayerNormalization LogSoftmax Softmax")


def write(step: ir.Model, path: Path, progress: Progress) -> Written:
    model = step.clone()
    for node in all_nodes(model.graph):
        _spell_out_defaults(node, model.opset_imports.get("", 1))
        if is_ahead_of_opset(node):  # MNN's converter reads an op in any opset
            node.domain = node.overload = ""
    drop_unused_functions(model)
    halved = sum(half_of(node) is not None for node in model.graph)
    with tempfile.TemporaryDirectory(prefix=scratch_prefix(), ignore_cleanup_errors=True) as folder:
        write_onnx(model, Path(folder, "step.onnx"), progress=progress)
        try:
            stored = MNN.call(
                "convert", progress, folder=folder, source="step.onnx", result="step.mnn", half=halved > 0
            )
        except InspectorError as error:
            raise InspectorError(f"Cannot export {path.name}: {error}") from error
        shutil.move(Path(folder, "step.mnn"), path)
        if (weights := Path(folder, "step.mnn.weight")).exists():  # for a model of over 2 GB
            shutil.move(weights, f"{path}.weight")
    note = f"Of {counted(halved, 'layer')} with rounded weights, MNN stores {stored} as float16"
    return Written(path, notes=(note,) if stored < halved else ())


def _spell_out_defaults(node: ir.Node, opset: int) -> None:
    """Where these are left out, MNN takes another epsilon, axis or grid than ONNX does, and a stride of 0."""
    if node.op_type in _OTHER_DEFAULTS and (schema := schema_for(node, opset)):
        for name, formal in schema.attributes.items():
            if formal.default_value.type and name not in node.attributes:
                node.attributes[name] = ir.serde.deserialize_attribute(formal.default_value)
    if node.op_type == "Resize" and opset < 11:  # ONNX has no such attributes yet, but MNN reads them
        for name, mode in (("coordinate_transformation_mode", "asymmetric"), ("nearest_mode", "floor")):
            node.attributes[name] = ir.AttrString(name, mode)
    if node.op_type == "Pad" and attribute(node, "value", 0):  # MNN takes it only as an input, as in later opsets
        _move_to_inputs(node, pads=np.int64, value=numpy_type(input_of(node)) or np.float32)
    if node.op_type in WINDOWED and (kernel := kernel_of(node)):
        node.attributes.setdefault("strides", ir.AttrInt64s("strides", [1] * len(kernel)))
        if attribute(node, "auto_pad", "NOTSET") == "NOTSET":
            node.attributes.setdefault("pads", ir.AttrInt64s("pads", [0] * 2 * len(kernel)))


def _move_to_inputs(node: ir.Node, **dtypes: DTypeLike) -> None:
    node.resize_inputs(1 + len(dtypes))
    for index, (name, dtype) in enumerate(dtypes.items(), 1):
        weight = make_weight(f"{node.outputs[0].name}/⟨{name}⟩", np.array(node.attributes.pop(name).value, dtype))
        graph_of(node).register_initializer(weight)
        node.replace_input_with(index, weight)


def subject(step: ir.Model, written: Written, progress: Progress) -> Subject:
    """A tensor that MNN's converter fused away counts toward the next one that survives."""
    model, surviving, dtypes = step.clone(), Net(written.path.read_bytes()).producers, {}
    reshaped_from = {op.outputs[0]: op.inputs[0] for op in surviving.values() if op.type in _RESHAPES}
    reused = _names_reused(model.graph, reshaped_from)
    for value in (*model.graph.inputs, *(value for node in model.graph for value in node.outputs)):
        if value.name not in surviving or value.name in reused:
            set_origin(value, None)
        elif (dtype := numpy_type(value)) is not None and dtype.kind in "fiub":
            dtypes[name_of(value)] = dtype.name
    return Subject(model, runner_of(written.path, dtypes), may_reshape=True)


def _names_reused(graph: ir.Graph, reshaped_from: dict[str, str]) -> set[str]:
    """The converter moves activations above reshapes but leaves the names in order, so these hold other numbers."""
    reused, before_reshape = set[str](), set(reshaped_from.values())
    for node in (node for node in reversed(graph) if node.op_type in (*UNARY, "Gelu", "Mul")):  # a Gelu may end in Mul
        data, result = name_of(input_of(node)), name_of(node.outputs[0])
        if node.op_type != "Mul" and (data in before_reshape or result in reshaped_from or result in reused):
            reused.add(data)
        while result in reshaped_from:
            reused.add(result := reshaped_from[result])
    return reused.difference(map(name_of, (*graph.inputs, *graph.outputs)))


TARGET = Target(
    "mnn",
    ".mnn",
    write,
    subject,
    problems,
    legalising=(legalise.PASS,),
    half_precision=half_precision("weights", ("Conv", "ConvTranspose", "Gemm", "MatMul")),
    optional=(plan_memory.IN_BYTES,),
    worker=MNN,
    why_unavailable=why_unavailable,
)
TARGETS = (TARGET,)
