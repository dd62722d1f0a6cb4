"""From a Softmax, find the product before it and the product after it."""

import itertools
import math
from dataclasses import dataclass

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, dims, input_of, is_op, present_inputs, produced_by, rank
from inspector.graph.onnx_ops import RESHAPES
from inspector.passes.fuse_attention.masks import SWAMPS_SCORES, Masking, Term
from inspector.passes.fuse_attention.views import Axes, View, scaling
from inspector.passes.recognising import number

_MOST_STEPS = 8
_IN_THE_WAY = {"Tanh": "its scores are capped by a Tanh", "Cast": "its softmax works in another type than its products"}
_IN_THE_WAY |= dict.fromkeys(RESHAPES, "its scores are reshaped between the product and the softmax")


@dataclass(frozen=True)
class Core:
    """softmax(scale · queries · keysᵀ + mask) · values, with each as the products take it."""

    queries: View
    keys: View
    values: View
    result: View
    scale: float
    masking: Masking
    is_guarded: bool
    """Whether a query with every key masked gives zeros."""
    nodes: list[ir.Node]
    """The last first."""


def core_at(softmax: ir.Node, constants: Constants) -> Core | None:
    """None if it is no attention. Raises `Refused` for one that ONNX's op cannot compute."""
    above, below = _way_up(input_of(softmax), constants, _MOST_STEPS), _way_down(softmax, constants)
    if not above or not below:
        return None
    if reason := next((_IN_THE_WAY[node.op_type] for node in (*above, *below) if node.op_type in _IN_THE_WAY), None):
        raise Refused(reason)
    count, weights = rank(softmax.outputs[0]), (below[-2] if len(below) > 1 else softmax).outputs[0]
    if count not in (3, 4) or any(
        rank(each) != count for node in (above[-1], below[-1]) for each in present_inputs(node)
    ):
        raise Refused("its queries, keys and values do not all have three axes, or all four")
    if attribute(softmax, "axis", -1 if constants.opset >= 13 else 1) % count != count - 1:
        raise Refused("its softmax is not over the last axis, that of the keys")
    scale, terms = _scale_and_terms(above, constants)
    if scale <= 0:
        raise Refused("its scale is not positive")
    if zeroing := next((node for node in below if is_op(node, "Mul")), None):
        terms = _with_zeroing(terms, zeroing)
    _require_fitting_masks(input_of(softmax), above[-1], terms)
    masking = Masking.of(terms, input_of(softmax), constants)
    views = *_operands(above[-1], count), *_values_and_result(below[-1], weights, count)
    return Core(*views, scale, masking, len(below) > 1, [*below[::-1], softmax, *above])


def _is_product(node: ir.Node | None, constants: Constants) -> bool:
    """Of two tensors. With weights, it would be a dense layer."""
    if node is None or not is_op(node, "MatMul", "Einsum") or len(node.inputs) != 2:
        return False
    return not any(map(constants.is_constant, present_inputs(node)))


def _way_up(value: ir.Value, constants: Constants, steps: int) -> list[ir.Node]:
    """The nodes that the scores pass, back to their product. Of two ways, the shorter."""
    node = value.producer()
    if node is None or node.domain or not steps:
        return []
    if _is_product(node, constants):
        return [node]
    if scaled := scaling(constants, node):
        options = [scaled[0]]
    else:
        inputs = present_inputs(node)
        options = {"Add": inputs, "Where": inputs[1:]}.get(node.op_type, inputs[:1] * (node.op_type in _IN_THE_WAY))
    way = min(filter(None, (_way_up(each, constants, steps - 1) for each in options)), key=len, default=[])
    return [node, *way] if way else []


def _way_down(softmax: ir.Node, constants: Constants) -> list[ir.Node]:
    """To the product with the values, past what gives zeros for a query with every key masked."""
    weights, way = softmax.outputs[0], list[ir.Node]()
    for node in weights.consumers():
        test = produced_by(node.inputs[0], "IsNaN") if is_op(node, "Where") else None
        if test and test.inputs[0] is node.inputs[2] is weights and number(constants, node.inputs[1], weights) == 0:
            way = [test, node]
        elif is_op(node, "Mul", "Cast", *RESHAPES):
            way = [node]
    for candidate in ([], way):
        readers = (candidate[-1] if candidate else softmax).outputs[0].consumers()
        if product := next((each for each in readers if _is_product(each, constants)), None):
            return [*candidate, product]
    return []


def _scale_and_terms(way: list[ir.Node], constants: Constants) -> tuple[float, list[Term]]:
    scale, terms = 1.0, list[Term]()
    for node, before in itertools.pairwise(way):
        others = [each for each in present_inputs(node) if each is not before.outputs[0]]
        if scaled := scaling(constants, node):
            scale *= scaled[1]
        elif node.op_type == "Add" and others:
            terms.insert(0, Term(others[0], scale))
        elif node.op_type == "Where" and (fill := number(constants, others[-1], before.outputs[0])) is not None:
            terms.insert(0, Term(others[0], fill=fill * scale, is_negated=node.inputs[2] is before.outputs[0]))
        else:
            raise Refused(f"{node.name} does more to the scores than to scale or mask them")
    return scale, terms


def _with_zeroing(terms: list[Term], product: ir.Node) -> list[Term]:
    """Keras multiplies the softmax by the mask again, which is what a boolean mask does."""
    conditions = [input_of(cast) for each in product.inputs if (cast := produced_by(each, "Cast"))]
    last = terms[-1] if terms else None
    if last is None or last.value not in conditions or last.is_negated or (last.fill or 0) > SWAMPS_SCORES:
        raise Refused(f"{product.name} changes the weights after the softmax")
    return [*terms[:-1], last._replace(fill=-math.inf)]


def _require_fitting_masks(scores: ir.Value, first: ir.Node, terms: list[Term]) -> None:
    """A sum broadcasts either operand, and ONNX's op only the mask."""
    sizes = zip(dims(first.outputs[0]) or (), dims(scores) or (), strict=False)
    if rank(first.outputs[0]) != rank(scores) or any(before == 1 != after for before, after in sizes):
        raise Refused("its mask is larger than its scores")
    if any(rank(term.value) is None for term in terms):
        raise Refused("the rank of its mask is unknown")


def _equation(product: ir.Node, count: int) -> tuple[str, str, str]:
    if product.op_type == "MatMul":
        leading = "ab"[: count - 2]
        return f"{leading}ij", f"{leading}jk", f"{leading}ik"
    operands, _, result = attribute(product, "equation").replace(" ", "").partition("->")
    left, right = operands.split(",")
    if any(len(set(each)) != count or len(each) != count or "." in each for each in (left, right, result)):
        raise Refused(f"the equation of {product.name} is not that of an attention")
    return left, right, result


def _named(product: ir.Node, labels: str, scores: str, own: str) -> Axes:
    """`own` is the label of the tensor's positions. The one that the scores lack is that of its features."""
    names = dict(zip(scores[:-2], "BH", strict=False)) | {own: "S"}
    axes = tuple(names.get(label, "?" if label in scores else "D") for label in labels)
    if sorted(axes) != sorted([*names.values(), "D"]):
        raise Refused(f"the equation of {product.name} is not that of an attention")
    return axes


def _operands(product: ir.Node, count: int) -> tuple[View, View]:
    *labels, scores = _equation(product, count)
    at = int(scores[-1] in labels[0])
    if set(labels[0]) - set(scores) != set(labels[1]) - set(scores):
        raise Refused(f"the equation of {product.name} is not that of an attention")
    queries = View.of(input_of(product, at), _named(product, labels[at], scores, scores[-2]))
    return queries, View.of(input_of(product, 1 - at), _named(product, labels[1 - at], scores, scores[-1]))


def _values_and_result(product: ir.Node, weights: ir.Value, count: int) -> tuple[View, View]:
    *labels, result = _equation(product, count)
    at = int(product.inputs[1] is weights)
    scores = labels[at]
    if product.inputs[1 - at] is weights or set(labels[1 - at]) - set(scores) != set(result) - set(scores):
        raise Refused(f"the equation of {product.name} is not that of an attention")
    values = View.of(input_of(product, 1 - at), _named(product, labels[1 - at], scores, scores[-1]))
    return values, View.of(product.outputs[0], _named(product, result, scores, scores[-2]))
