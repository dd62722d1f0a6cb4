"""What can be wrong with an ONNX file that protobuf accepts. `onnx.checker` refuses too much: we open faulty models."""

import onnx_ir as ir

from inspector import limits
from inspector.backends.onnx.data_files import DataFiles
from inspector.errors import InspectorError, first_line
from inspector.graph.nodes import all_graphs, all_nodes, graphs_of, present_inputs


def check_text_and_types(model: ir.Model) -> None:
    """Protobuf hands over text that is not UTF-8 as bytes."""
    texts: list[object] = [*model.opset_imports, *(part for key in model.functions for part in key)]
    texts += (
        model.producer_name,
        model.producer_version,
        model.domain,
        model.doc_string,
        *model.metadata_props.values(),
    )
    for graph in graphs_of(model):
        values = [*graph.inputs, *graph.initializers.values(), *graph.outputs]
        for node in graph:
            values += (*present_inputs(node), *node.outputs)
            texts += (node.name, node.op_type, node.domain, *node.attributes)
            if any(attr.type is ir.AttributeType.UNDEFINED for attr in node.attributes.values()):
                raise InspectorError(f"an attribute of {node.name or node.op_type!r} has no type.")
        texts += (graph.name, *(value.name for value in values))
        texts += (dim.value for value in values for dim in value.shape or () if isinstance(dim, ir.SymbolicDim))
    if bad := next((text for text in texts if isinstance(text, bytes)), None):
        raise InspectorError(f"{bad[:60]!r} in it is not UTF-8 text, so it is damaged.")


def check_tensors(model: ir.Model, files: DataFiles) -> None:
    """Also points each external tensor at its file."""
    for graph in graphs_of(model):
        for value in graph.initializers.values():
            if value.const_value is not None:
                value.const_value = _checked(value.const_value, files)
        for node in graph:
            for attr in [attr for attr in node.attributes.values() if attr.value is not None]:
                if attr.type is ir.AttributeType.TENSOR:
                    node.attributes.add(ir.AttrTensor(attr.name, _checked(attr.value, files), attr.doc_string))
                elif attr.type is ir.AttributeType.TENSORS:
                    tensors = [_checked(each, files) for each in attr.value]
                    node.attributes.add(ir.AttrTensors(attr.name, tensors, attr.doc_string))


def _checked(tensor: ir.TensorProtocol, files: DataFiles) -> ir.TensorProtocol:
    limits.check_shape(f"the weight {tensor.name}", tensor.shape)
    try:
        if not tensor.dtype or any(not isinstance(size, int) or size < 0 for size in tensor.shape):
            raise InspectorError(f"the weight {tensor.name} has no data type, or a negative size.")
        if isinstance(tensor, ir.ExternalTensor):
            return files.located(tensor)
        tensor.numpy()
    except (AssertionError, TypeError, ValueError) as error:
        raise InspectorError(
            f"the weight {tensor.name} does not hold what it declares: {first_line(error)}."
        ) from error
    return tensor


def check_connected(graph: ir.Graph) -> None:
    reads = [(f"{node.name or node.op_type} reads", v) for node in all_nodes(graph) for v in present_inputs(node)]
    for reader, value in [
        *reads,
        *(("the graph returns", value) for each in all_graphs(graph) for value in each.outputs),
    ]:
        if value.producer() is None and not value.is_graph_input() and not value.is_initializer():
            raise InspectorError(f"{reader} {value.name}, which nothing produces.")
    try:
        graph.sort()
    except ValueError as error:
        raise InspectorError("its graph has a cycle.") from error
