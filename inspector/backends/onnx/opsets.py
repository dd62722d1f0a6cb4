"""Move a model to another opset, or name the nodes that cannot go."""

import numpy as np
import onnx
import onnx.version_converter
import onnx_ir as ir

from inspector.errors import InspectorError, Refused, first_line
from inspector.graph.boundary import declared_shapes
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope, with_weights_inside
from inspector.graph.fused import make_standard, without_lacking
from inspector.graph.nodes import all_nodes, attribute, dims, element_type, input_of, is_float, is_op, static_size
from inspector.graph.onnx_ops import REDUCTIONS, input_positions, schema_of
from inspector.graph.shapes import ShapeError, infer_by_schema
from inspector.lowering.division import floored_remainder

OLDEST_EXPORT_OPSET, NEWEST_EXPORT_OPSET = 13, onnx.defs.onnx_opset_version()

# The same node means something else on each side of these opsets.
_MEANING_CHANGED_IN = {"RoiAlign": 16, "GridSample": 20, "DFT": 20, "GroupNormalization": 21}


def with_opset(model: ir.Model, opset: int) -> ir.Model:
    """May change `model`. Fused ops are kept where the opset has them, and spelled out where it does not."""
    without_lacking(model, opset)
    make_standard(model := _moved(model, opset))
    return model


def _moved(model: ir.Model, opset: int) -> ir.Model:
    if model.opset_imports.setdefault("", opset) == opset:
        return model
    if model.functions:
        raise InspectorError(f"Opset {opset} needs the model's functions inlined first, which `prune` does.")
    if model.opset_imports[""] < OLDEST_EXPORT_OPSET:
        scans = [node for node in all_nodes(model.graph) if is_op(node, "Scan")]
        if scans and model.opset_imports[""] < 9:  # ONNX's converter drops that axis from the model's inputs
            raise _cannot_write(opset, [(node, "it has a batch axis, which Scan loses in opset 9") for node in scans])
        model = _from_old_opset(model)
    before = Constants(model.opset_imports[""])
    model.opset_imports[""] = opset
    editor, obstacles = Editor(Scope(model)), list[tuple[ir.Node, object]]()
    for node in [node for node in all_nodes(model.graph) if not node.domain]:
        try:
            _move(editor, node, before)
        except (Refused, ShapeError) as error:
            obstacles.append((node, error))
    if obstacles:
        raise _cannot_write(opset, obstacles)
    editor.finish()
    return model


def _cannot_write(opset: int, obstacles: list[tuple[ir.Node, object]]) -> InspectorError:
    lines = (f"  {node.name} ({node.op_type}): {why}" for node, why in obstacles)
    return InspectorError("\n".join([f"These nodes cannot be written in opset {opset}:", *lines]))


def _from_old_opset(model: ir.Model) -> ir.Model:
    model.ir_version = max(model.ir_version, 7)
    try:
        proto = ir.to_proto(with_weights_inside(model))
        converted = ir.from_proto(onnx.version_converter.convert_version(proto, OLDEST_EXPORT_OPSET))
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
        raise InspectorError(f"ONNX cannot raise this model's opset: {first_line(error)}") from error
    declared_shapes(converted.graph).update(declared_shapes(model.graph))
    for node in all_nodes(converted.graph) if model.opset_imports[""] < 11 else ():
        if node.op_type == "Resize":  # the converter leaves it with the later default grid
            node.attributes.add(ir.AttrString("coordinate_transformation_mode", "asymmetric"))
            node.attributes.add(ir.AttrString("nearest_mode", _old_rounding(node)))
    return converted


def _old_rounding(resize: ir.Node) -> str:
    """Opset 10 rounds down where it enlarges, and up where it shrinks."""
    scales = Constants(OLDEST_EXPORT_OPSET).get(input_of(resize, 2))
    if attribute(resize, "mode", "nearest") != "nearest" or (scales is not None and scales.min() >= 1):
        return "floor"
    if scales is None or scales.max() > 1:
        raise InspectorError(f"{resize.name} (Resize) may both shrink and enlarge, which no later opset rounds alike.")
    return "ceil"


def _move(editor: Editor, node: ir.Node, before: Constants) -> None:
    old, new = schema_of(node.op_type, before.opset), schema_of(node.op_type, editor.opset)
    if old is None or (new is not None and old.since_version == new.since_version):
        return
    if new is None:
        raise Refused("that opset has no such op")
    changed_in = _MEANING_CHANGED_IN.get(node.op_type, 0)
    if node.op_type == "DFT" and before.opset < changed_in <= editor.opset:
        editor.set_input(node, 2, np.array(attribute(node, "axis", 1), np.int64), "axis")
        editor.set_attributes(node, axis=None)
    elif (before.opset < changed_in) != (editor.opset < changed_in):
        raise Refused(f"its meaning changes in opset {changed_in}")
    if node.op_type in REDUCTIONS:
        _move_reduction(editor, node, before)
    elif node.op_type == "Split":
        _move_split(editor, node)
    elif node.op_type == "Pad" and "axes" not in input_positions("Pad", editor.opset) and len(node.inputs) > 3:
        _pad_every_axis(editor, node, before)
    elif node.op_type == "Reshape" and editor.opset < 14 and attribute(node, "allowzero"):
        _keep_zeros(editor, node, before)
    elif node.op_type == "Mod" and editor.opset < 28 <= before.opset and not attribute(node, "fmod"):
        if element_type(input_of(node)) is None:
            raise Refused("its data type is unknown, and that opset has it for integers only")
        if is_float(input_of(node)):
            _replace(editor, node, floored_remainder(Builder(editor, node), input_of(node), input_of(node, 1)))
            return
    elif node.op_type == "Shape" and editor.opset < 15 and node.attributes:
        builder, start, end = Builder(editor, node), attribute(node, "start", 0), attribute(node, "end", 2**31)
        _replace(editor, node, builder.op("Slice", builder.op("Shape", input_of(node)), [start], [end]))
        return
    for name in [name for name in node.attributes if name not in new.attributes]:
        default = old.attributes[name].default_value
        if not default.type or ir.serde.deserialize_attribute(default).value != attribute(node, name):
            raise Refused(f"that opset lacks its attribute {name}")
        del node.attributes[name]
    if attribute(node, "mode") == "wrap" and editor.opset < 19:
        raise Refused("that opset cannot pad by wrapping around")
    if all(value is None or value.type is not None for value in node.inputs):
        infer_by_schema(node, editor.constants)


def _replace(editor: Editor, node: ir.Node, result: ir.Value) -> None:
    editor.stand_in(node.outputs[0], result)
    editor.remove(node)


def _keep_zeros(editor: Editor, node: ir.Node, before: Constants) -> None:
    """Without allowzero, a 0 copies the input's size, so the input first gets a 0 wherever the shape has one."""
    editor.set_attributes(node, allowzero=None)
    x, shape = input_of(node), input_of(node, 1)
    own, wanted = dims(x) or (), before.entries(shape)
    if static_size(dims(x)) or (
        wanted is not None
        and all(
            (isinstance(size, int) and size) or (size is not None and own[axis : axis + 1] == (size,))
            for axis, size in enumerate(wanted)
        )
    ):
        return
    builder = Builder(editor, node)
    zeros_and_ones = builder.op("Abs", builder.op("Sign", shape))
    editor.set_input(node, 0, builder.op("Expand", builder.op("Reshape", x, [-1]), zeros_and_ones))


def _move_reduction(editor: Editor, node: ir.Node, before: Constants) -> None:
    if ("axes" in input_positions(node.op_type, before.opset)) == (
        "axes" in input_positions(node.op_type, editor.opset)
    ):
        return
    axes = before.argument(node, "axes")
    if axes is None:
        raise Refused("its axes are computed at run time, and that opset takes them as an attribute")
    editor.set_input(node, 1, None)
    node.resize_inputs(1)
    editor.set_attributes(node, axes=None)
    if axes:
        editor.set_attributes(node, noop_with_empty_axes=None)
        editor.set_argument(node, "axes", axes)


def _move_split(editor: Editor, node: ir.Node) -> None:
    if len(node.inputs) > 1:
        return
    editor.set_attributes(node, num_outputs=len(node.outputs) if editor.opset >= 18 else None)
    sizes = [(dims(value) or ["?"] * 64)[attribute(node, "axis", 0)] for value in node.outputs]
    if editor.opset < 18 and all(isinstance(size, int) for size in sizes):
        editor.set_argument(node, "split", [int(size) for size in sizes])
    elif editor.opset < 18:  # the last part may be shorter, which then has to be spelled out
        builder, count = Builder(editor, node), len(node.outputs)
        size = builder.op("Gather", builder.op("Shape", input_of(node)), [attribute(node, "axis", 0)])
        part = builder.op("Div", builder.op("Add", size, count - 1), count)
        last = builder.op("Sub", size, builder.op("Mul", part, count - 1))
        editor.set_input(node, 1, builder.op("Concat", *[part] * (count - 1), last, axis=0))


def _pad_every_axis(editor: Editor, node: ir.Node, before: Constants) -> None:
    amounts = before.pad_amounts(node)
    if amounts is None:
        raise Refused("its axes or amounts are computed at run time")
    editor.set_argument(node, "pads", amounts)
    node.resize_inputs(3)
