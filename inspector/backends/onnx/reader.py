"""Read an ONNX file."""

import logging
from pathlib import Path

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from inspector import limits
from inspector.backends.base import Choice, ModelFile, Reader
from inspector.backends.onnx.checks import check_connected, check_tensors, check_text_and_types
from inspector.backends.onnx.data_files import DataFiles
from inspector.backends.onnx.maps import hide_maps
from inspector.backends.onnx.protos import bodies_in
from inspector.backends.onnx.runtime import ONNX_RUNTIME
from inspector.backends.onnx.sparse import densify
from inspector.backends.onnx.torch_metadata import read_torch_metadata
from inspector.backends.protobuf.wire import parse_into
from inspector.errors import InspectorError, first_line
from inspector.graph.boundary import declared_shapes
from inspector.graph.constants import Constants
from inspector.graph.known_shapes import stored_shapes
from inspector.graph.nodes import (
    Dim,
    all_graphs,
    all_nodes,
    dims,
    graphs_of,
    is_op,
    name_of,
)
from inspector.graph.onnx_ops import schema_of
from inspector.graph.shapes import set_shape, set_type
from inspector.names import Names
from inspector.progress import Progress
from inspector.workers.runner import Runner

OLDEST_OPSET = 7

logging.getLogger("onnx_ir").setLevel(logging.ERROR)  # what it warns of gets a message of ours


def read_onnx(choice: Choice, progress: Progress) -> ModelFile:
    path, files = choice.path, DataFiles(choice.path)
    model = _load(path, files, progress)
    progress.check()
    graph = model.graph
    check_text_and_types(model)
    _check_opset(model)
    check_tensors(model, files)
    # Old files list their weights as inputs too.
    graph.inputs[:] = [value for value in graph.inputs if not value.is_initializer()]
    check_connected(graph)
    _name_uniquely(graph)
    _lift_constants(model)
    _distrust_shapes(graph)
    read_torch_metadata(graph)
    runner = Runner(ONNX_RUNTIME, path, {"data_files": files.real} if files.real else {})
    return ModelFile(path, "ONNX", model, runner, files=tuple(files.named))


def _load(path: Path, files: DataFiles, progress: Progress) -> ir.Model:
    proto = onnx.ModelProto()
    try:
        parse_into(proto, path.read_bytes(), progress)
    except DecodeError as error:
        raise InspectorError("it is not an ONNX model, or it is cut short.") from error
    if not proto.graph.output:
        raise InspectorError("it is not an ONNX model: it holds no graph with outputs.")
    limits.check_node_count(len(proto.graph.node))
    bodies = bodies_in(proto)
    densify(bodies, files)
    hide_maps(bodies)
    try:
        model = ir.serde.deserialize_model(proto)
    except (ir.serde.SerdeError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise InspectorError(f"its graph is invalid: {first_line(cause)}") from error
    return model


def _check_opset(model: ir.Model) -> None:
    if "ai.onnx" in model.opset_imports:
        model.opset_imports[""] = model.opset_imports.pop("ai.onnx")
    opset = model.opset_imports.get("", OLDEST_OPSET)
    if opset >= OLDEST_OPSET:
        return
    # Exporters of classifiers declare the least opset that has their few standard ops.
    for op in {node.op_type for graph in graphs_of(model) for node in graph if not node.domain}:
        if (schema := schema_of(op, OLDEST_OPSET)) is None or schema.since_version > opset:
            raise InspectorError(f"it has opset {opset}, and the oldest supported is {OLDEST_OPSET}.")
    model.opset_imports[""] = OLDEST_OPSET


def _name_uniquely(graph: ir.Graph) -> None:
    """Names are ids, but ONNX lets nodes go unnamed and lets sibling subgraphs reuse tensor names."""
    node_names, value_names = Names(), Names()
    for each in all_graphs(graph):
        outputs = [value for node in each for value in node.outputs if value.name]
        for value in dict.fromkeys([*each.inputs, *each.initializers.values(), *outputs]):
            while (name := value_names.claim(name_of(value))) != value.name and name in each.initializers:
                pass
            value.name = name
    for node in all_nodes(graph):
        is_unnamed = not node.name or node.name.startswith(f"node_{node.op_type}_")
        first_output = name_of(node.outputs[0]) if node.outputs else ""
        node.name = node_names.claim(first_output or node.op_type if is_unnamed else name_of(node))


def _lift_constants(model: ir.Model) -> None:
    """Constant nodes are weights by another name, and are drawn and edited as weights."""
    constants = Constants(model.opset_imports.get("", OLDEST_OPSET))
    for graph in all_graphs(model.graph):
        for node in [node for node in graph if is_op(node, "Constant") and not node.outputs[0].is_graph_output()]:
            old = node.outputs[0]
            if "value" in node.attributes:
                tensor = node.attributes["value"].as_tensor()
            elif (array := constants.get(old)) is not None:
                tensor = ir.tensor(array)
            else:
                continue
            new = ir.Value(name=old.name, const_value=tensor)
            old.replace_all_uses_with(new)
            graph.remove(node)
            graph.register_initializer(new)
        for value in graph.initializers.values():
            if value.const_value is not None:
                set_type(value, value.const_value.dtype)
                value.shape = ir.Shape(value.const_value.shape.numpy())


def _distrust_shapes(graph: ir.Graph) -> None:
    """Stored shapes go stale, and exporters give unrelated dimensions one name. Only ranks are kept for inference."""
    for value in (*graph.inputs, *graph.outputs):
        if value.shape is not None:
            declared_shapes(graph)[name_of(value)] = [d if isinstance(d, int) else d.value for d in value.shape.dims]
    for each in all_graphs(graph):
        for value in (*each.inputs, *(value for node in each for value in node.outputs)):
            if (shape := dims(value)) is not None:
                stored_shapes(each)[name_of(value)] = tuple(dim if _says_something(dim) else "?" for dim in shape)
                if each is not graph or value.producer() is not None:  # what a Loop carries may grow too
                    set_shape(value, [None] * len(shape))
    taken: set[Dim] = set()

    def own_symbol(dim: Dim) -> Dim | None:
        is_repeated = isinstance(dim, str) and dim in taken
        taken.add(dim)
        return None if is_repeated else dim

    for value in graph.inputs:
        if value.shape is not None:
            set_shape(value, map(own_symbol, stored_shapes(graph)[name_of(value)]))


def _says_something(dim: Dim) -> bool:
    """ONNX's own inference numbers the sizes that it does not know."""
    return dim >= 0 if isinstance(dim, int) else not dim.startswith(("?", "unk__"))


READER = Reader(("*.onnx",), read_onnx)
