"""Layers go to float16, each as a site of its own. The model's inputs and outputs stay float32."""

from collections.abc import Collection
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.functions import schema_for
from inspector.graph.nodes import element_type, graph_of, input_of, is_op, name_of, subgraphs
from inspector.graph.onnx_ops import QUANTISERS, RANDOM
from inspector.graph.origins import origin_of, set_origin, sources_of
from inspector.graph.precision import LARGEST_HALF, Half, half_of, largest_finite, set_half
from inspector.graph.shapes import set_type
from inspector.passes.base import Findings, Match, Pass, refuse

NAME = "half-precision"
FLOAT, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
_STAY_WIDE = QUANTISERS | RANDOM | {"Cast", "CastLike", "ConstantOfShape"}

_Narrowed = dict[ir.Value, ir.Value]
"""Each float32 tensor's float16 twin, so that its readers share one."""


def _find(half: Half, ops: Collection[str], scope: Scope) -> Findings:
    """A layer that chooses or compares has no sites: rounding would change more than its last digits."""
    narrowed = _Narrowed()
    choosers = {name for node in scope.nodes("TopK", "NonMaxSuppression") for name in sources_of(node)}
    for node in (node for node in scope.model.graph if choosers.isdisjoint(sources_of(node))):
        indices = [] if half_of(node) or (ops and node.op_type not in ops) else _inputs_to_narrow(scope, node)
        weights = {
            index: array for index in indices if (array := scope.constants.get(input_of(node, index))) is not None
        }
        if len(weights) == len(indices) or (half == "weights" and not weights):
            continue
        reasons = (_why_too_wide(name_of(input_of(node, index)), array) for index, array in weights.items())
        if reason := next(filter(None, reasons), None):
            yield refuse(node, reason)
        elif half == "weights":
            yield Match([node], "Its weights are rounded to float16.", partial(_round_weights, node, weights))
        else:
            yield Match([node], f"{node.op_type} runs in float16.", partial(_narrow, node, indices, narrowed))


def _inputs_to_narrow(scope: Scope, node: ir.Node) -> list[int]:
    schema = None if node.op_type in _STAY_WIDE else schema_for(node, scope.opset)
    if schema is None or subgraphs(node) or any(element_type(value) != FLOAT for value in node.outputs):
        return []
    takes_half = {
        each.type_param_str for each in schema.type_constraints if "tensor(float16)" in each.allowed_type_strs
    }
    if not schema.inputs or schema.outputs[0].type_str not in takes_half:
        return []
    return [
        index
        for index, value in enumerate(node.inputs)
        if value is not None and element_type(value) == FLOAT
        if schema.inputs[min(index, len(schema.inputs) - 1)].type_str in takes_half
    ]


def _why_too_wide(name: str, array: np.ndarray) -> str | None:
    largest = largest_finite(array)
    if largest > LARGEST_HALF:
        return f"the weight {name} reaches {largest:.3g}, which overflows float16 ({LARGEST_HALF:.0f})"
    if largest and not np.float16(largest):
        return f"the weight {name} is {largest:.3g} at most, which is zero in float16"
    return None


def _round_weights(node: ir.Node, weights: dict[int, np.ndarray], editor: Editor) -> None:
    for index, array in weights.items():
        editor.set_input(node, index, array.astype(np.float16).astype(np.float32))
    set_half(node, "weights")


def _narrow(node: ir.Node, indices: list[int], narrowed: _Narrowed, editor: Editor) -> None:
    builder = Builder(editor, node)
    for index in indices:
        wide = input_of(node, index)
        cast = wide.producer()
        if cast is not None and is_op(cast, "Cast") and half_of(cast) and element_type(input_of(cast)) == HALF:
            narrowed[wide] = input_of(cast)
        elif wide not in narrowed and (array := editor.constants.get(wide)) is not None:
            narrowed[wide] = editor.weight(graph_of(node), array.astype(np.float16), f"{wide.name}/float16")
        elif wide not in narrowed:
            narrowed[wide] = builder.cast(wide, HALF)
        editor.set_input(node, index, narrowed[wide])
    for output in node.outputs:
        builder.created.append(_widen(node, output, editor))
    for each in (node, *builder.created):
        set_half(each, "everything")


def _widen(node: ir.Node, output: ir.Value, editor: Editor) -> ir.Node:
    """For the readers that stay float32. It goes again if there are none."""
    wide = ir.Value(name=editor.value_names.claim(f"{output.name}/float32"), type=output.type, shape=output.shape)
    if output.is_graph_output():
        editor.hand_over_name(output, wide)
    set_origin(wide, origin_of(output))
    output.replace_all_uses_with(wide, replace_graph_outputs=True)
    set_type(output, HALF)
    name = editor.node_names.claim(f"{node.name}/Cast")
    cast = ir.Node("", "Cast", [output], [ir.AttrInt64("to", FLOAT)], outputs=[wide], name=name)
    graph_of(node).insert_after(node, cast)
    editor.release(wide)
    return cast


def half_precision(half: Half, ops: Collection[str] = ()) -> Pass:
    """With `ops`, only those have sites."""
    what = "Rounds the weights of the ticked layers to" if half == "weights" else "Runs the ticked layers in"
    summary = f"{what} float16. Compare layers shows what that costs each one, and what overflows."
    return Pass(NAME, "Half precision", summary, partial(_find, half, ops), "Kept in float32")
