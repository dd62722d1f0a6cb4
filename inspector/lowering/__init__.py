"""Source ops become ONNX ops."""

from collections.abc import Iterable

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.editor import Editor
from inspector.graph.nodes import attribute, input_of, is_op, is_read, name_of, subgraphs
from inspector.graph.onnx_ops import CHANNELS_FIRST, names, schema_of
from inspector.graph.origins import set_origin, transposed_origin
from inspector.graph.permutations import inverse
from inspector.graph.shapes import ShapeError
from inspector.lowering.context import KernelCache, Lowering
from inspector.lowering.dialects import DIALECTS, Rule

OPSET = 18
LACKING = "lacking"
"""The domain of the layers that a file's own runtime does not have."""

_RUNTIME_DOMAINS = ("com.microsoft", "com.microsoft.nchwc")
_RUNTIME_OPS = names(
    "Affine Crop DynamicSlice ImageScaler LayerNormalization MeanVarianceNormalization ParametricSoftplus Scale "
    "ScaledTanh SimplifiedLayerNormalization ThresholdedRelu"
)
"""ONNX Runtime has these in ONNX's own domain, in opsets that lack them."""


def rule_for(node: ir.Node) -> Rule | None:
    return DIALECTS[node.domain].rules.get(node.op_type) if node.domain in DIALECTS else None


def is_channels_last(domains: Iterable[str]) -> bool:
    """Whether the images of one of these dialects usually are."""
    return any(DIALECTS[domain].is_channels_last for domain in domains if domain in DIALECTS)


def is_foreign(node: ir.Node, model: ir.Model) -> bool:
    """Whether an op is unknown to ONNX Runtime: a source op that is not lowered yet, or somebody's custom op."""
    if node.domain in DIALECTS:
        return True
    if node.domain in _RUNTIME_DOMAINS or node.op_identifier() in model.functions:
        return False
    if not node.domain and node.op_type in _RUNTIME_OPS:
        return False
    return schema_of(node.op_type, model.opset_imports.get(node.domain, 1), node.domain) is None


def why_no_rule(node: ir.Node) -> str:
    if node.domain in DIALECTS:
        return DIALECTS[node.domain].why_no_rule(node.op_type)
    if node.domain == LACKING:
        return f"the file's own runtime has no {node.op_type}"
    if node.domain:
        return f"{node.op_type} is a custom op of the domain {node.domain}"
    return f"{node.op_type} is not an op of this ONNX opset"


def lower_node(editor: Editor, node: ir.Node, kernels: KernelCache) -> None:
    """Replace one node. On `Refused` the graph is as it was."""
    rule = rule_for(node)
    if rule is None:
        raise Refused(why_no_rule(node))
    builder = Lowering(editor, node, DIALECTS[node.domain].inputs(node), kernels)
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
    heavy = [each for each in working if subgraphs(each)] or [
        each for each in working if each.op_type in CHANNELS_FIRST
    ]
    if working:
        builder.take_identity(heavy[0] if heavy else working[-1], node)
    for each in created:
        editor.release(each.outputs[0])
    editor.remove(node)
