"""Put our own lowering of the source in the place of one layer of another tool's conversion."""

import math
from collections.abc import Sequence
from dataclasses import replace

import onnx_ir as ir

from inspector.backends.onnx.opsets import with_opset
from inspector.backends.onnx.precision.quantisers import as_floats, codes_of, quantiser_of, unquantise
from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.scions import Scion, Stage, smallest_scion
from inspector.errors import InspectorError, Refused
from inspector.graph.boundary import declared_shapes, tensors_by_name
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.excerpts import excerpt
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import attribute, dims, element_type, input_of, is_op, name_of, onward_from, static_size
from inspector.graph.origins import origin_of
from inspector.graph.permutations import Perm, inverse, permute
from inspector.graph.splice import splice_in


def graft(editor: Editor, pair: Pair, pairing: Pairing, stages: Sequence[Stage], stays_float: bool) -> None:
    """With `stays_float`, the result is not quantised either. Raises `Refused` if we cannot compute the layer."""
    graph, left = editor.model.graph, tensors_by_name(editor.model.graph)
    if pair.converted and pair.converted not in left:
        raise Refused("another repair has replaced it")
    # An earlier graft may have come to read this layer.
    below = set(onward_from(left[pair.converted])) if pair.converted else set()
    usable = [each for each in pairing.pairs if each.converted in left and left[each.converted] not in below]
    scion = smallest_scion(pair, replace(pairing, pairs=usable), stages)
    part = excerpt(scion.model, [scion.result], scion.starts) if scion.nodes else None
    try:
        part = part and with_opset(part, editor.opset)
    except InspectorError as error:
        raise Refused(" ".join(str(error).split())) from error
    if not pair.converted:
        _add_output(editor, pair, scion, _computed(Builder(editor, graph[-1]), scion, part, pair, None))
        return
    quantiser = quantiser_of(editor, left[pair.converted])
    old = tensors_by_name(graph)[pair.converted]
    result = _computed(builder := Builder(editor, quantiser or _maker(old)), scion, part, pair, quantiser)
    if pairing.is_also_inner(pair):
        editor.hand_over_name(old, result := builder.cast(result, element_type(old)))
        graph.outputs[list(graph.outputs).index(old)] = result
    elif quantiser is None:
        _stand_in(builder, old, result)
    else:
        _quantise_instead(editor, quantiser, old, builder.cast(result, element_type(input_of(quantiser))), stays_float)
    editor.sweep()
    editor.shapes_are_stale = True


def _computed(builder: Builder, scion: Scion, part: ir.Model | None, pair: Pair, quantiser: ir.Node | None) -> ir.Value:
    """In the conversion's axis order."""
    editor, tensors, given = builder.editor, tensors_by_name(builder.editor.model.graph), {}
    for ours, (name, origin) in scion.starts.items():
        value = tensors[name] if name else _source_input(editor, scion.model, ours)
        is_its_own = quantiser is not None and codes_of(editor, value) is quantiser.outputs[0]
        value = _turned(builder, value if is_its_own else as_floats(builder, value), origin.axes, _axes(ours))
        given[name_of(ours)] = builder.cast(value, element_type(ours))
    inputs = [given[name_of(each)] for each in (part.graph.inputs if part else [scion.result])]
    result = splice_in(builder, part, inputs) if part else builder.op("Identity", inputs[0])
    result = _turned(builder, result, _axes(scion.result), pair.origin.axes)
    return builder.op("Reshape", result, _open_sizes(result, pair.origin.shape)) if pair.origin.shape else result


def _open_sizes(value: ir.Value, shape: tuple[int, ...]) -> list[int]:
    """`shape` holds for one sample. The leading axes that a reshape to it keeps may be of any size."""
    own = dims(value) or ()
    kept = (count for count in range(1, len(shape)) if static_size(own[count:]) == math.prod(shape[count:]))
    count = next(kept, None) if len(own) > 1 else None
    return [-1, *shape[1:]] if count is None else [0] * count + list(shape[count:])


def _source_input(editor: Editor, model: ir.Model, ours: ir.Value) -> ir.Value:
    """An exporter drops an input that nothing reads, as it does a mask that was lost."""
    graph, name = editor.model.graph, name_of(ours)
    if (added := next((each for each in graph.inputs if each.meta.get("stands_for") == name), None)) is None:
        graph.inputs.append(added := ir.Value(name=editor.value_names.claim(name), type=ours.type, shape=ours.shape))
        added.meta["stands_for"] = name
        _declare_as_in(model, name, added)
    return added


def _declare_as_in(model: ir.Model, name: str, value: ir.Value) -> None:
    if value.graph is not None and (shape := declared_shapes(model.graph).get(name)) is not None:
        value.graph.meta["declared"] = declared_shapes(value.graph) | {
            name_of(value): shape
        }  # clones share the old one


def _add_output(editor: Editor, pair: Pair, scion: Scion, result: ir.Value) -> None:
    """In the source's place, and under its name."""
    graph = editor.model.graph
    if (namesake := tensors_by_name(graph).get(pair.source)) is None:
        editor.value_names.taken.add(pair.source)
        result.name = pair.source
    elif not (namesake.is_graph_input() or namesake.is_graph_output()):
        editor.hand_over_name(namesake, result)
    result.type = result.type or scion.result.type
    graph.outputs.insert([each.name for each in scion.model.graph.outputs].index(pair.source), result)
    _declare_as_in(scion.model, pair.source, result)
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
