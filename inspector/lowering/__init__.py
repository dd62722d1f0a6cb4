"""Source ops become ONNX ops."""

import contextlib
from collections.abc import Iterable

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.types import DOMAIN as TENSORFLOW
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, input_of, is_op, is_read, name_of, upstream
from inspector.graph.op_kinds import CHANNELS_FIRST, schema_of
from inspector.graph.origins import set_origin, transposed_origin
from inspector.graph.permutations import inverse
from inspector.graph.shapes import ShapeError
from inspector.lowering.context import KernelCache, Lowering
from inspector.lowering.registry import DOMAINS, RULES, Rule

OPSET = 18

_RUNTIME_DOMAINS = ("com.microsoft",)


def rule_for(node: ir.Node) -> Rule | None:
    return RULES.get((node.domain, node.op_type))


def is_foreign(node: ir.Node, model: ir.Model) -> bool:
    """Whether an op is unknown to ONNX Runtime: a source op that is not lowered yet, or somebody's custom op."""
    if node.domain in DOMAINS:
        return True
    if node.domain in _RUNTIME_DOMAINS or node.op_identifier() in model.functions:
        return False
    return schema_of(node.op_type, model.opset_imports.get(node.domain, 1), node.domain) is None


def why_no_rule(node: ir.Node) -> str:
    if node.domain in DOMAINS:
        return DOMAINS[node.domain].why_no_rule(node.op_type)
    if node.domain:
        return f"{node.op_type} is a custom op of the domain {node.domain}"
    return f"{node.op_type} is not an op of this ONNX opset"


def lower_node(editor: Editor, node: ir.Node, kernels: KernelCache) -> None:
    """Replace one node. On `Refused` the graph is as it was."""
    rule = rule_for(node)
    if rule is None:
        raise Refused(why_no_rule(node))
    builder = Lowering(editor, node, DOMAINS[node.domain].inputs(node), kernels)
    try:
        lowered = rule.lower(builder)
        results = [lowered] if isinstance(lowered, ir.Value) else list(lowered)
        results += [None] * (len(node.outputs) - len(results))
        for index, (output, result) in enumerate(zip(node.outputs, results, strict=False)):
            if result is None and is_read(output):
                raise Refused(f"its output {index} has no counterpart in ONNX")
            if result is not None and result.producer() not in builder.created:
                results[index] = builder.op("Identity", result)
    except (Refused, ShapeError, IndexError, ValueError) as error:
        builder.undo()
        if isinstance(error, Refused):
            raise
        raise Refused(f"its inputs or attributes do not fit the op: {error}") from error
    _take_place(builder, results)


def _take_place(builder: Lowering, results: list[ir.Value | None]) -> None:
    editor, node, created = builder.editor, builder.source, builder.created
    for output, result in zip(node.outputs, results, strict=False):
        if result is None:
            continue
        if result.shape is not None:
            output.shape = result.shape
        editor.stand_in(output, result)
        transpose = result.producer()
        if transpose is not None and is_op(transpose, "Transpose") and input_of(transpose).producer() in created:
            inner = input_of(transpose)
            set_origin(inner, transposed_origin(result, inverse(attribute(transpose, "perm"))))
            inner.name = editor.value_names.claim(name_of(node))
    working = [each for each in created if each.op_type != "Transpose"] or created
    heavy = [each for each in working if each.op_type in CHANNELS_FIRST]
    if working:
        builder.take_identity(heavy[0] if heavy else working[-1], node)
    for each in created:
        editor.release(each.outputs[0])
    editor.remove(node)


def evaluate(model: ir.Model, names: Iterable[str]) -> dict[str, np.ndarray]:
    """The constant ones among these tensors, in a graph that may not be lowered yet."""
    editor, wanted, kernels = Editor(Scope(model.clone())), set(names), KernelCache()
    graph = editor.model.graph
    values = [*graph.initializers.values(), *(value for node in graph for value in node.outputs)]
    graph.outputs[:] = [value for value in values if value.name in wanted]
    needed = upstream(graph.outputs)
    for node in [node for node in graph if node in needed]:
        if is_op(node, "Switch", domain=TENSORFLOW):  # whichever output is live holds its input
            for output in node.outputs:
                editor.replace(output, input_of(node))
        else:
            with contextlib.suppress(Refused):
                lower_node(editor, node, kernels)
    return {name_of(value): array for value in graph.outputs if (array := editor.constants.get(value)) is not None}
