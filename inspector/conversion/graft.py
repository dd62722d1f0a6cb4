"""Put our own lowering of the source in the place of one layer of another tool's conversion."""

from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.onnx.opsets import with_opset
from inspector.backends.onnx.precision.quantisers import as_floats, codes_of, quantiser_of, unquantise
from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.scions import Stage, smallest_scion
from inspector.errors import InspectorError, Refused
from inspector.graph.boundary import tensors_by_name
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.excerpts import excerpt
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import attribute, element_type, graph_of, input_of, is_op, name_of
from inspector.graph.origins import origin_of
from inspector.graph.permutations import Perm, inverse, permute
from inspector.graph.splice import inline_call


def graft(editor: Editor, pair: Pair, pairing: Pairing, stages: Sequence[Stage], stays_float: bool) -> None:
    """With `stays_float`, the result is not quantised either. Raises `Refused` if we cannot compute the layer."""
    scion = smallest_scion(pair, pairing, stages)
    part = excerpt(scion.model, [scion.result], scion.starts) if scion.nodes else None
    try:
        part = part and with_opset(part, editor.opset)
    except InspectorError as error:
        raise Refused(" ".join(str(error).split())) from error
    quantiser = quantiser_of(editor, tensors_by_name(editor.model.graph)[pair.converted])
    tensors = tensors_by_name(editor.model.graph)
    old = tensors[pair.converted]
    builder, given = Builder(editor, quantiser or _maker(old)), {}
    for ours, (name, origin) in scion.starts.items():
        is_its_own = quantiser is not None and codes_of(tensors[name]) is quantiser.outputs[0]
        value = tensors[name] if is_its_own else as_floats(builder, tensors[name])
        given[name_of(ours)] = ours, value, origin
    inputs = [
        builder.cast(_turned(builder, value, origin.axes, _axes(ours)), element_type(ours))
        for ours, value, origin in (given[name_of(each)] for each in (part.graph.inputs if part else [scion.result]))
    ]
    result = _spliced(builder, part, inputs) if part else builder.op("Identity", inputs[0])
    result = _turned(builder, result, _axes(scion.result), pair.origin.axes)
    if pair.origin.shape:
        result = builder.op("Reshape", result, [-1, *pair.origin.shape[1:]])
    if quantiser is None:
        _stand_in(builder, old, result)
    else:
        _quantise_instead(editor, quantiser, old, builder.cast(result, element_type(input_of(quantiser))), stays_float)
    editor.sweep()
    editor.shapes_are_stale = True


def _stand_in(builder: Builder, old: ir.Value, result: ir.Value) -> None:
    """In a float16 model, the name stays with the float32 result, and only readers that need it get a cast."""
    editor, typed = builder.editor, builder.cast(result, element_type(old))
    for reader in old.consumers():
        if Kind.MEASURE in kind_of(reader) or (is_op(reader, "Cast") and attribute(reader, "to") == result.dtype):
            editor.set_input(reader, 0, result)
    builder.take_identity(_maker(result), _maker(old))
    editor.stand_in(old, typed)
    if typed is not result and not typed.is_graph_output():
        editor.hand_over_name(typed, result)


def _quantise_instead(editor: Editor, quantiser: ir.Node, old: ir.Value, result: ir.Value, stays_float: bool) -> None:
    if old is quantiser.inputs[0] or (stays_float and not old.is_graph_output()):
        Builder(editor, quantiser).take_identity(_maker(result), _maker(old))
        editor.hand_over_name(old, result)
    editor.set_input(quantiser, 0, result)
    if stays_float:
        unquantise(editor, quantiser, result)


def _maker(value: ir.Value) -> ir.Node:
    node = value.producer()
    assert node is not None
    return node


def _axes(ours: ir.Value) -> Perm | None:
    return origin.axes if (origin := origin_of(ours)) else None


def _turned(builder: Builder, value: ir.Value, has: Perm | None, wanted: Perm | None) -> ir.Value:
    """Both orders are against the source's."""
    if has == wanted:
        return value
    back = inverse(has) if has else tuple(range(len(wanted or ())))
    return builder.transpose(value, permute(back, wanted) if wanted else back)


def _spliced(builder: Builder, part: ir.Model, inputs: Sequence[ir.Value]) -> ir.Value:
    editor, anchor = builder.editor, builder.anchor
    used = {"", *(node.domain for node in part.graph)}
    for domain in [each for each in part.opset_imports if each not in used]:
        del part.opset_imports[domain]
    name = editor.node_names.claim(f"{anchor.name}/graft")
    call = ir.Node("", "Graft", inputs, outputs=[ir.Value(name=editor.value_names.claim(name))], name=name)
    graph_of(anchor).insert_before(anchor, call)
    holder = builder.node("Identity", call.outputs[0])
    inline_call(editor, call, ir.Function("", "Graft", graph=part.graph, attributes=()), inputs)
    result = input_of(holder)
    holder.resize_inputs(0)  # not through the editor, which would sweep the graft away before it is read
    graph_of(holder).remove(holder)
    return result
