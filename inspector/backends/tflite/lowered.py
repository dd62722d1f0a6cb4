"""A .tflite conversion in ONNX's ops. In float, that is where causes are tried. In reduced precision, it is the float
twin: each weight is dequantised, and each tensor is marked with the range that LiteRT holds it in."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import ml_dtypes
import numpy as np
import onnx_ir as ir

from inspector.backends.onnx.precision.originals import restore_originals
from inspector.backends.onnx.precision.quantisers import MOVES_CODES, have_one_range
from inspector.backends.onnx.runtime import runner_of
from inspector.backends.subject import Subject
from inspector.backends.tflite.rules.dialect import DOMAIN, real_numbers
from inspector.graph.boundary import tensors_by_name
from inspector.graph.cloning import clone_model
from inspector.graph.editor import Editor, Scope
from inspector.graph.formats import Format, float_rounding, format_of, integer_rounding, set_format, set_rounding
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import all_graphs, all_nodes, input_of, is_op, name_of, present_inputs
from inspector.graph.shapes import set_type
from inspector.passes import lower
from inspector.passes.base import run_pass
from inspector.progress import Progress

_MOST_BITS = 32
_PRESCRIBED = ("L2_NORMALIZATION", "LOGISTIC", "SOFTMAX", "TANH")
_NARROWEST = 2.1e-6
"""The converter widens a range to this if it saw only zeros and their rounding."""


def in_onnx_ops(subject: Subject, stages: Callable[[], Sequence[ir.Model]], progress: Progress) -> Subject:
    """`stages` gives the source in ONNX's ops. The result has a `real` runner if the file gave up precision."""
    editor, formats = Editor(Scope(clone_model(subject.model, progress))), _formats(subject.model.graph)
    is_rounded = _widen(editor)
    editor.finish()
    model, own = run_pass(lower.PASS, editor.model, (), progress).model, tensors_by_name(subject.model.graph)
    tensors, nodes = tensors_by_name(model.graph), {node.name: node for node in model.graph}
    for name, value in tensors.items():
        set_format(value, formats.get(name))
        maker, drawn = value.producer(), own[name].producer() if name in own else None
        if maker and drawn and drawn.name in nodes and value is maker.outputs[0] and name == drawn.outputs[0].name:
            maker.name, nodes[drawn.name].name = drawn.name, maker.name  # a row names the node that is drawn
    if is_rounded:
        restore_originals(model.graph, stages())
    pins: dict[str, str | None] = {name: None for name in tensors if name not in own}
    pins |= {name: origin for name, origin in (subject.pins or {}).items() if name in tensors}
    real = subject.runner if is_rounded or formats else None
    return replace(
        subject, model=model, runner=runner_of(model), pins=pins, domain=None, real=real, run_edited=runner_of
    )


def _formats(graph: ir.Graph) -> dict[str, Format]:
    """A tensor whose codes are only moved about follows the one before it, which answers for the range."""
    formats = {name_of(value): held for value in graph.inputs if (held := format_of(value))}
    for node in graph:
        data = present_inputs(node)[: None if Kind.JOIN in kind_of(node) else 1]
        for value, held in ((value, held) for value in node.outputs if (held := format_of(value))):
            held = replace(
                held, is_prescribed=node.op_type in _PRESCRIBED or float(np.ptp(held.range or (0, 1))) < _NARROWEST
            )
            earlier = [formats.get(name_of(each)) for each in data]
            is_moved = kind_of(node) & MOVES_CODES and all(have_one_range(held, each) for each in earlier)
            first = earlier[0] if is_moved and earlier else None
            formats[name_of(value)] = replace(held, follows=first.follows or first) if first else held
    return formats


def _widen(editor: Editor) -> bool:
    """Returns whether any weight was rounded."""
    is_rounded = False
    for graph in all_graphs(editor.model.graph):
        for value in tensors_by_name(graph).values():
            held, array = format_of(value), None if value.const_value is None else value.const_value.numpy()
            if array is not None and (held or array.dtype == np.float16):
                _widen_weight(value, array, held)
                is_rounded = True
            elif held:
                set_type(value, ir.DataType.FLOAT)
            set_format(value, None)
    for node in list(all_nodes(editor.model.graph)):
        node.meta.pop("formats", None)
        node.meta.pop("rounding", None)
        is_inner = is_op(node, "DEQUANTIZE", domain=DOMAIN) and not node.outputs[0].is_graph_output()
        if is_inner and (weight := input_of(node)).is_initializer():
            editor.replace(node.outputs[0], weight)
    return is_rounded


def _widen_weight(value: ir.Value, array: np.ndarray, held: Format | None) -> None:
    floats = array.astype(np.float32) if held is None else real_numbers(array, held)
    if held is None:
        set_rounding(value, float_rounding(array.dtype, floats))
    else:
        bits = min(ml_dtypes.iinfo(held.dtype).bits, _MOST_BITS)
        set_rounding(value, integer_rounding(bits, lambda: held.steps_for(array)[0]))
    value.const_value = ir.Tensor(floats, name=value.name)
    set_type(value, ir.DataType.FLOAT)
