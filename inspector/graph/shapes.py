"""Types and shapes, inferred one node at a time so that a rewrite knows them as it builds."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from inspector.errors import first_line
from inspector.graph import shape_values
from inspector.graph.constants import Constants
from inspector.graph.functions import is_ahead_of_opset, is_standard, standard_op
from inspector.graph.nodes import (
    Dim,
    Dims,
    attribute,
    dims,
    element_type,
    input_of,
    name_of,
    optional_input,
    present_inputs,
    static_size,
    subgraphs,
)
from inspector.graph.onnx_ops import BROADCASTING, COMPARISONS, FUSED_SINCE, SAME_TYPE_UNARY, schema_of
from inspector.progress import Progress

_symbols = itertools.count()
_SEARCHES = ("NonZero", "NonMaxSuppression", "Compress", "Unique")
_MAY_BE_EMPTY = "?found"
_SAME_AS_INPUT = SAME_TYPE_UNARY | {"GroupNormalization", "MeanVarianceNormalization", "RotaryEmbedding"}

Loose = Sequence[Dim | None]
"""Dimensions with None for the unknown ones."""


class ShapeError(Exception):
    """A node's inputs do not fit its op."""


def set_shape(value: ir.Value, shape: Iterable[Dim | None] | None) -> None:
    """Each unknown dimension gets a symbol of its own, so that later nodes can tell where it went."""
    value.shape = None if shape is None else ir.Shape(f"?{next(_symbols)}" if d in (None, "?") else d for d in shape)


def set_type(value: ir.Value, dtype: ir.DataType | None) -> None:
    # Clones share type objects, so assigning to `value.dtype` would change earlier steps.
    value.type = None if dtype is None else ir.TensorType(dtype)


def infer_graph(graph: ir.Graph, constants: Constants, progress: Progress | None = None) -> None:
    """Infer every node. One that fails keeps the reason, for `shape_problem`."""
    for node in graph:
        if progress is not None:
            progress.check()
        try:
            infer_node(node, constants)
            node.meta.pop("shape_problem", None)
        except ShapeError as error:
            node.meta["shape_problem"] = str(error)


def shape_problem(node: ir.Node) -> str | None:
    return node.meta.get("shape_problem")


def has_schema(node: ir.Node) -> bool:
    """A fused activation leaves a layer's shapes as they are."""
    return is_standard(node) or standard_op(node) != node.op_type


def infer_node(node: ir.Node, constants: Constants) -> None:
    if graphs := subgraphs(node):
        _infer_control_flow(node, graphs, constants)
        return
    inputs = present_inputs(node)
    if not has_schema(node) or any(value.type is None for value in inputs):
        return
    if node.op_type in _SAME_AS_INPUT and inputs:
        node.outputs[0].type, node.outputs[0].shape = inputs[0].type, inputs[0].shape
    elif node.op_type in BROADCASTING and inputs:
        data = inputs[-1] if node.op_type == "Where" else inputs[0]
        set_type(node.outputs[0], ir.DataType.BOOL if node.op_type in COMPARISONS else element_type(data))
        _update(node.outputs[0], _broadcast([dims(value) for value in inputs]))
    else:
        infer_by_schema(node, constants)


def _update(value: ir.Value, shape: Loose | None) -> None:
    """Take an inferred shape, keeping what was already known where inference says nothing."""
    before = dims(value)
    if shape is not None and before is not None and len(before) == len(shape):
        shape = [old if new is None else new for old, new in zip(before, shape, strict=True)]
    if shape is not None:
        set_shape(value, shape)


def _broadcast(shapes: Sequence[Loose | None]) -> Loose | None:
    known = [shape for shape in shapes if shape is not None]
    if len(known) != len(shapes):
        return None
    result: list[Dim | None] = []
    for column in itertools.zip_longest(*map(reversed, known), fillvalue=1):
        options = set(column) - {1}
        sizes: list[Dim] = [size for size in options if isinstance(size, int)]
        if len(sizes) > 1:
            raise ShapeError(f"the shapes {' and '.join(str(list(shape)) for shape in known)} do not broadcast")
        result.append(sizes[0] if sizes else None if len(options) > 1 else next(iter(options), 1))
    return result[::-1]


def _infer_control_flow(node: ir.Node, graphs: list[ir.Graph], constants: Constants) -> None:
    for graph in graphs:
        infer_graph(graph, constants)
    if node.op_type == "If":
        for output, *results in zip(node.outputs, *(graph.outputs for graph in graphs), strict=False):
            output.type = results[0].type or output.type
            first, second = dims(results[0]), dims(results[-1])
            output.shape = None
            if first is not None and second is not None and len(first) == len(second):
                set_shape(output, [a if a == b else None for a, b in zip(first, second, strict=True)])
    elif node.op_type in ("Loop", "Scan"):
        for output, result in zip(node.outputs[::-1], graphs[0].outputs[::-1], strict=False):
            output.type = result.type or output.type


def infer_by_schema(node: ir.Node, constants: Constants) -> None:
    """The slow way, which also checks the node's attributes and dtypes against the opset."""
    opset = FUSED_SINCE[node.op_type] if is_ahead_of_opset(node) else constants.opset
    if schema_of(op_type := standard_op(node), opset) is None:
        return
    own = ("activation",) if node.domain else ()
    attributes = tuple(_attribute_key(attr) for name, attr in node.attributes.items() if name not in own)
    inputs = tuple(None if value is None else _input_key(value, constants) for value in node.inputs)
    named = tuple(bool(name_of(value)) for value in node.outputs)
    # Runtimes have always dropped a last window that starts in the padding. ONNX says so from opset 22.
    opset = max(opset, 22) if attribute(node, "ceil_mode") else opset
    results = _ask_onnx(op_type, opset, attributes, inputs, named)
    for index, (output, (value_type, shape)) in enumerate(zip(node.outputs, results, strict=True)):
        output.type = value_type or output.type
        if index == 0 and static_size(shape) is None:
            shape = _from_partial_arguments(node, constants, shape)
        if shape is not None:
            _update(output, _as_runtimes_see_it(node, constants, shape))
        elif all(value.shape is not None for value in present_inputs(node)) and not subgraphs(node):
            output.shape = None  # the rank depends on the data, so a stored one holds for some inputs only


def _as_runtimes_see_it(node: ir.Node, constants: Constants, shape: Loose) -> Loose:
    if node.op_type in _SEARCHES:
        return [f"{_MAY_BE_EMPTY}{next(_symbols)}" if dim is None else dim for dim in shape]
    if node.op_type in ("Resize", "Upsample") and "axes" not in node.attributes:
        scales = constants.get(optional_input(node, min(len(node.inputs), 3) - 1)) if len(node.inputs) > 1 else None
        source = dims(input_of(node))
        if source is not None and scales is not None and len(scales) == len(source):  # they multiply in float32
            scaled = zip(source, scales, shape, strict=True)
            return [int(np.float32(size) * scale) if isinstance(size, int) else dim for size, scale, dim in scaled]
    if str(attribute(node, "auto_pad")).startswith("SAME"):
        is_disputed = any(attribute(node, "output_padding", ())) or set(attribute(node, "dilations", ())) - {1}
        return [*shape[:2], *[None] * (len(shape) - 2)] if is_disputed else shape
    return shape


def _attribute_key(attr: ir.Attr) -> Any:
    """Something hashable: the plain value where that is enough, since serialising is slow."""
    if attr.type in (ir.AttributeType.INT, ir.AttributeType.FLOAT, ir.AttributeType.STRING):
        return attr.name, attr.type, attr.value
    if attr.type is ir.AttributeType.INTS:
        return attr.name, attr.type, tuple(attr.value)
    return ir.serde.serialize_attribute(attr).SerializeToString()


def _input_key(value: ir.Value, constants: Constants) -> Any:
    dtype, shape = element_type(value), dims(value)
    if dtype is None:
        proto = onnx.TypeProto()
        ir.serde.serialize_type_into(proto, value.type)  # type: ignore[arg-type]
        return proto.SerializeToString()
    size = static_size(shape)
    # Of the floats, only Range's bounds and Resize's scales decide a shape.
    is_setting = size is not None and size <= (shape_values.MAX_ENTRIES if dtype.is_integer() else 5)
    array = constants.get(value) if is_setting and dtype != ir.DataType.STRING else None
    return dtype, shape, None if array is None else array.tobytes()


@functools.lru_cache(maxsize=4096)
def _ask_onnx(
    op_type: str, opset: int, attributes: tuple[Any, ...], inputs: tuple[Any, ...], named: tuple[bool, ...]
) -> list[tuple[Any, Any]]:
    names = ["" if key is None else f"input {index}" for index, key in enumerate(inputs)]
    outputs = [f"output {index}" if is_named else "" for index, is_named in enumerate(named)]
    proto = onnx.NodeProto(op_type=op_type, input=names, output=outputs)
    for key in attributes:
        if isinstance(key, bytes):
            proto.attribute.add().ParseFromString(key)
        else:
            proto.attribute.append(ir.serde.serialize_attribute(ir.Attr(*key)))
    types, data = {}, {}
    for name, key in zip(names, inputs, strict=True):
        if isinstance(key, bytes):
            types[name] = onnx.TypeProto.FromString(key)
        elif key is not None:
            dtype, shape, content = key
            types[name] = onnx.helper.make_tensor_type_proto(dtype, shape)
            if content is not None:
                data[name] = onnx.TensorProto(data_type=dtype, dims=shape, raw_data=content)
    schema = schema_of(op_type, opset)
    assert schema is not None
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema, proto, types, data, opset_imports=[onnx.helper.make_opsetid("", opset)]
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        raise ShapeError(first_line(error).split("] ")[-1]) from error
    return [_from_type_proto(found.get(name)) for name in outputs]


def _from_type_proto(proto: onnx.TypeProto | None) -> tuple[Any, Any]:
    if proto is None:
        return None, None
    shape = None
    if proto.tensor_type.HasField("shape"):
        shape = [d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in proto.tensor_type.shape.dim]
    return ir.serde.deserialize_type_proto_for_type(proto), shape


def _from_partial_arguments(node: ir.Node, constants: Constants, inferred: Loose | None) -> Loose | None:
    """ONNX gives up on a shape argument unless all of it is constant, but most of it usually is."""
    position = {"Reshape": 1, "Expand": 1, "ConstantOfShape": 0, "Resize": 3}.get(node.op_type)
    source = dims(input_of(node)) if node.inputs else None
    if node.op_type in ("Slice", "Pad", "Tile"):
        return _untouched_axes(node, constants, source, inferred)
    if position is None or position >= len(node.inputs) or node.inputs[position] is None:
        return inferred
    target = constants.entries(input_of(node, position))
    if target is None or (node.op_type == "Resize" and (attribute(node, "axes") or not target)):
        return inferred
    if node.op_type == "Reshape":
        return _reshaped(source, target, bool(attribute(node, "allowzero", 0)))
    return _broadcast([source, target]) if node.op_type == "Expand" else target


def _untouched_axes(node: ir.Node, constants: Constants, source: Dims | None, inferred: Loose | None) -> Loose | None:
    if source is None:
        return inferred
    result: list[Dim | None] = list(inferred) if inferred is not None else [None] * len(source)
    axes = constants.argument(node, "axes")
    untouched: list[int] = []
    if node.op_type == "Slice":
        # In older opsets, ONNX leaves a sliced axis its symbol, as if nothing had been cut off.
        result = [size if isinstance(size, int) else None for size in result]
        if axes == []:
            axes = list(range(len(constants.argument(node, "starts") or source)))
        if axes:
            untouched = [axis for axis in range(len(source)) if axis not in axes and axis - len(source) not in axes]
    elif node.op_type == "Pad" and axes == [] and len(node.inputs) > 1:
        pads = constants.entries(input_of(node, 1)) or []
        untouched = [axis for axis in range(len(pads) // 2) if pads[axis] == 0 == pads[axis + len(pads) // 2]]
    for axis in untouched:
        result[axis] = source[axis]
    return result


def _reshaped(source: Dims | None, target: list[Any], keeps_zeros: bool) -> Loose:
    result = list(target)
    for axis, size in enumerate(target):
        if size == 0 and not keeps_zeros:
            result[axis] = source[axis] if source is not None and axis < len(source) else None
    if -1 in result:
        axis = result.index(-1)
        result[axis] = None if source is None else _quotient(source, result[:axis] + result[axis + 1 :])
    return result


def _quotient(whole: Dims, part: list[Any]) -> Dim | None:
    """The size that a -1 stands for, when the symbols cancel."""
    remaining = [dim for dim in whole if isinstance(dim, str)]
    for dim in part:
        if not isinstance(dim, int):
            if dim not in remaining:
                return None
            remaining.remove(dim)
    numerator, denominator = (static_size(d for d in side if isinstance(d, int)) or 0 for side in (whole, part))
    if not denominator or numerator % denominator:
        return None
    if not remaining:
        return numerator // denominator
    return remaining[0] if len(remaining) == 1 and numerator == denominator else None


def constant_reshape_target(source: Dims | None, result: Loose | None) -> list[int] | None:
    """A constant `shape` that makes Reshape turn `source` into `result` on every run, if there is one."""
    if result is None or 0 in result:
        return None
    target = []
    for axis, dim in enumerate(result):
        is_copied = source is not None and axis < len(source) and source[axis] == dim != "?"
        target.append(dim if isinstance(dim, int) else 0 if is_copied else -1)
    if -1 in target and any(size == 0 and _MAY_BE_EMPTY in str(dim) for size, dim in zip(target, result, strict=True)):
        return None  # beside a size of 0, a -1 cannot be worked out
    return target if target.count(-1) <= 1 else None
