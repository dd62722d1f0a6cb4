"""The float twin of a model in reduced precision: float32 throughout, with its weights as rounding has left them.

A tensor keeps its name, and is marked with the format that the real model holds it in.
"""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.backends.base import Stages
from inspector.backends.onnx.precision.dropped_clips import DroppedClips
from inspector.backends.onnx.precision.integer_ops import (
    dequantised,
    is_named,
    pair_at,
    rounded_weight,
    spell_out,
    spell_out_packed_product,
    spell_out_product,
    spelling_of,
)
from inspector.backends.onnx.precision.originals import restore_originals
from inspector.backends.onnx.precision.quantisers import (
    MOVES_CODES,
    format_at,
    have_one_range,
    is_dynamic,
    tidy,
    unquantise,
)
from inspector.backends.onnx.runtime import ONNX_RUNTIME, runner_of
from inspector.backends.subject import Subject
from inspector.graph.boundary import tensors_by_name
from inspector.graph.builder import Builder
from inspector.graph.cloning import clone_model
from inspector.graph.editor import Editor, Scope
from inspector.graph.external import readable
from inspector.graph.formats import UNKNOWN_INTEGERS, Format, float_rounding, format_of, set_format, set_rounding
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import (
    all_nodes,
    attribute,
    element_type,
    graphs_of,
    input_of,
    name_of,
    only_reader,
    present_inputs,
    upstream,
)
from inspector.graph.shapes import set_type
from inspector.progress import Progress

_HALVES = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)


def in_float(subject: Subject, source: ir.Model, stages: Stages, progress: Progress) -> Subject:
    """The twin of a subject that gave up precision, else the subject. What the source has too is not given up."""
    if subject.runner.worker is not ONNX_RUNTIME:
        return subject
    widens_codes = _has_codes(subject.model) and not is_quantised(source, stages)
    # A source's inner tensors may have no types until it is lowered.
    widens_halves = _has_halves(subject.model) and not _has_halves(source) and not _has_halves(stages()[0])
    if not (widens_codes or widens_halves):
        return subject
    editor, names = Editor(Scope(clone_model(subject.model, progress))), set(tensors_by_name(subject.model.graph))
    if widens_codes:
        _Codes(editor, names, Scope(stages()[0])).widen()
    if widens_halves:
        _widen_halves(editor)
    editor.finish()
    restore_originals(editor.model.graph, stages())
    twin, pins = editor.model, subject.pins
    if pins is not None:
        tensors = tensors_by_name(twin.graph)
        made_up = {name: None for name in tensors if name not in names}
        pins = made_up | {name: origin for name, origin in pins.items() if name in tensors}
    runner = replace(runner_of(twin), notes=subject.runner.notes)
    return replace(
        subject,
        model=twin,
        runner=runner,
        pins=pins,
        real=subject.runner,
        run_edited=runner_of,
        run_reweighted=runner_of,
    )


def is_quantised(source: ir.Model, stages: Stages) -> bool:
    """Some formats have no op for it, and quantise their tensors themselves."""
    return _has_codes(source) or _has_codes(stages()[0])


def _has_codes(model: ir.Model) -> bool:
    return any(Kind.QUANTISER in kind_of(node) for node in all_nodes(upstream(model.graph.outputs)))


def _has_halves(model: ir.Model) -> bool:
    nodes = all_nodes(upstream(model.graph.outputs))
    return any(element_type(value) in _HALVES for node in nodes for value in (*present_inputs(node), *node.outputs))


class _Codes:
    """Takes the integers out of a model's main graph."""

    def __init__(self, editor: Editor, names: set[str], source: Scope) -> None:
        self._editor, self._graph, self._names, self._source = editor, editor.model.graph, names, source

    def widen(self) -> None:
        editor = self._editor
        for node in self._graph:
            if spelling := spelling_of(node):
                spell_out(editor, node, spelling)
            elif is_named(node, "MatMulNBits"):
                spell_out_packed_product(editor, node)
            elif is_named(node, "DynamicQuantizeMatMul"):
                spell_out_product(editor, node, None)
            elif is_named(node, "DequantizeLinear") and editor.constants.is_constant(input_of(node)):
                settings = attribute(node, "axis", 1), attribute(node, "block_size", 0)
                editor.replace(
                    node.outputs[0], dequantised(Builder(editor, node), input_of(node), *pair_at(node, 1), *settings)
                )
        sums = [name_of(node.outputs[0]) for node in self._graph if is_named(node, "MatMulInteger", "ConvInteger")]
        clips = DroppedClips(self._source, self._graph)
        for node in self._graph:
            if is_dynamic(node):
                self._take_out(node, Format(np.dtype(np.uint8), None), clips)
            elif is_named(node, "QuantizeLinear") and (held := format_at(editor, node)):
                tidy(editor, node)
                self._take_out(node, held, clips)
        editor.sweep()
        tensors = tensors_by_name(self._graph)
        for value in (tensors[name] for name in sums if name in tensors):  # they are in steps until they are scaled
            casts = (each.outputs[0] for each in value.consumers() if Kind.CAST in kind_of(each))
            self._names.difference_update(map(name_of, (value, *casts)))
        for node in all_nodes(self._graph):
            if Kind.QUANTISER in kind_of(node):
                set_rounding(node, UNKNOWN_INTEGERS)

    def _take_out(self, quantiser: ir.Node, held: Format, clips: DroppedClips) -> None:
        editor, builder, x = self._editor, Builder(self._editor, quantiser), input_of(quantiser)
        if (array := editor.constants.get(x)) is not None:
            bits = round(np.log2(held.limits[1] - held.limits[0] + 1))
            weight = rounded_weight(builder, held.rounded(array), held.steps_for(array)[0], bits, name_of(x))
            unquantise(editor, quantiser, weight)
            return
        maker = x.producer()
        ends_a_layer = maker and only_reader(x) is quantiser and not format_of(x) and not is_dynamic(quantiser)
        floats = clips.restore(builder, x, held) if ends_a_layer else builder.op("Identity", x)
        namesake = x if ends_a_layer and x.name in self._names else quantiser.outputs[0]
        if floats is not namesake:
            editor.hand_over_name(namesake, floats)
        if floats is not x:
            builder.take_identity(builder.created[-1], maker if maker and ends_a_layer else quantiser)
        earlier = self._format_above(x)
        is_follower = earlier is not None and have_one_range(held, earlier)
        set_format(floats, replace(held, follows=earlier.follows or earlier) if earlier and is_follower else held)
        unquantise(editor, quantiser, floats)

    def _format_above(self, value: ir.Value) -> Format | None:
        """That of the tensor whose numbers this one merely moves."""
        while not format_of(value) and (node := value.producer()) and kind_of(node) & (MOVES_CODES | Kind.CLIP):
            value, parts = input_of(node), present_inputs(node) if Kind.JOIN in kind_of(node) else ()
            if not all(have_one_range(format_of(value), format_of(each)) for each in parts):
                return None
        return format_of(value)


def _widen_halves(editor: Editor) -> None:
    for graph in graphs_of(editor.model):
        for weight in graph.initializers.values():
            if weight.const_value is not None and (dtype := weight.const_value.dtype) in _HALVES:
                array = readable(weight.const_value).numpy().astype(np.float32)
                weight.const_value = ir.Tensor(array, name=weight.name)
                set_type(weight, ir.DataType.FLOAT)
                set_rounding(weight, float_rounding(dtype.numpy(), array))
        for value in graph.inputs:
            _widen_value(value, element_type(value))
        for node in graph:
            _widen_node(node)


def _widen_node(node: ir.Node) -> None:
    for name, attr in list(node.attributes.items()):
        if name in ("to", "dtype") and attr.value in _HALVES:
            node.attributes[name] = ir.AttrInt64(name, ir.DataType.FLOAT)
        elif attr.type is ir.AttributeType.TENSOR and attr.value is not None and attr.value.dtype in _HALVES:
            node.attributes[name] = ir.AttrTensor(name, ir.Tensor(attr.value.numpy().astype(np.float32)))
    # Nothing tells the types of a runtime's own ops, which mostly keep their input's.
    given = next((held for value in present_inputs(node) if (held := format_of(value)) and held.is_float), None)
    for value in node.outputs:
        is_unknown = value.type is None and given is not None and not kind_of(node) & (Kind.MEASURE | Kind.CAST)
        _widen_value(value, ir.DataType.from_numpy(given.dtype) if is_unknown and given else element_type(value))


def _widen_value(value: ir.Value, dtype: ir.DataType | None) -> None:
    if dtype is not None and dtype in _HALVES:
        set_type(value, None if value.type is None else ir.DataType.FLOAT)
        held_in = value.name if dtype == ir.DataType.FLOAT16 else None
        set_format(value, format_of(value) or Format(dtype.numpy(), held_in))
