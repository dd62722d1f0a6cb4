"""The shapes that a data layer leaves open, and whether the weights fit once they are known."""

import onnx_ir as ir

from inspector.backends.base import FeedShapes
from inspector.backends.caffe.rules.dialect import Misfit
from inspector.errors import InspectorError, Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, dims, name_of, optional_input
from inspector.graph.shapes import set_shape
from inspector.lowering import lower_node
from inspector.lowering.context import KernelCache


def settle_inputs(weights_name: str, graph: ir.Graph, feed_shapes: FeedShapes) -> None:
    for value in graph.inputs:
        if value.shape is None:
            fed = feed_shapes.get(name_of(value), feed_shapes.get(""))
            set_shape(value, [None, *fed[1:]] if fed else [None, _channels_read(value), None, None])
    editor, kernels = Editor(Scope(ir.Model(graph.clone(), ir_version=8))), KernelCache()
    for node in list(editor.model.graph):
        name = node.name
        try:
            lower_node(editor, node, kernels)
        except Misfit as misfit:
            raise InspectorError(f"{weights_name} does not fit the layer {name}: {misfit}.") from misfit
        except Refused:
            pass  # it shows among the problems


def _channels_read(value: ir.Value) -> int | None:
    for reader in value.consumers():
        kernel = optional_input(reader, 1) if reader.op_type == "Convolution" else None
        if kernel is not None and len(shape := dims(kernel) or ()) == 4:
            return int(shape[1]) * attribute(reader, "group", 1)
    return None
