"""Arithmetic whose result would take a constant's layout.

MNN's runtime gives a result the layout of the operand with the most axes, or of the first among equals. Its converter
counts on that of the computed operand, which may be packed. So the constant must never be the one that leads.
"""

import itertools

import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import Flaw
from inspector.graph.builder import Builder
from inspector.graph.editor import Scope
from inspector.graph.nodes import present_inputs, rank
from inspector.graph.onnx_ops import names
from inspector.passes.legalise.spelling import settings_of

ARITHMETIC = names("Add Sub Mul Div Pow Mod Max Min Sum Mean Equal Greater GreaterOrEqual Less LessOrEqual")


def leading_constant(scope: Scope, node: ir.Node) -> Flaw | None:
    operands = present_inputs(node)
    ranks = [count for count in map(rank, operands) if count is not None]
    is_constant = list(map(scope.constants.is_constant, operands))
    if len(ranks) < len(operands) or all(is_constant) or max(ranks) < 2 or not is_constant[ranks.index(max(ranks))]:
        return None
    arrays = {index: array for index, each in enumerate(operands) if (array := scope.constants.get(each)) is not None}
    lead = max((index for index in range(len(operands)) if not is_constant[index]), key=ranks.__getitem__)
    if len(arrays) < sum(is_constant) or ranks[lead] < 2:  # a vector is never packed
        return None
    slim = {at: each.reshape(list(itertools.dropwhile((1).__eq__, each.shape))) for at, each in arrays.items()}
    needed = max(ranks[lead], *(array.ndim + (index < lead) for index, array in slim.items()))

    def rewrite(builder: Builder, node: ir.Node) -> ir.Value:
        inputs = [slim.get(index, value) for index, value in enumerate(present_inputs(node))]
        inputs[lead] = _with_rank(builder, present_inputs(node)[lead], ranks[lead], needed)
        return _with_rank(builder, builder.op(node.op_type, *inputs, **settings_of(node)), needed, max(ranks))

    return Flaw("MNN would give the result a constant's layout", "The computed operand gets the most axes.", rewrite)


def _with_rank(builder: Builder, value: ir.Value, has: int, wanted: int) -> ir.Value:
    if has == wanted:
        return value
    return builder.op("Unsqueeze" if has < wanted else "Squeeze", value, axes=list(range(abs(wanted - has))))
