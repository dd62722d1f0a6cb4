"""A norm with another epsilon than the source's, whether it is one op or spelled out."""

import math
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.registry import Change, Proposals, Suspect, cause, new_attributes
from inspector.compare.reports.numbers import short_number
from inspector.graph.constants import Constants
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import attribute, is_op

_DEFAULT = 1e-5


def _epsilon(constants: Constants, node: ir.Node) -> tuple[float, int | None] | None:
    """With the input that holds it, if it is added to a variance whose root is then taken."""
    if Kind.NORM in kind_of(node) and not is_op(node, "LRN", "LpNormalization", "MeanVarianceNormalization"):
        return attribute(node, "epsilon", _DEFAULT), None
    if is_op(node, "Add", "Max") and any(is_op(each, "Sqrt", "Pow") for each in node.outputs[0].consumers()):
        for index, value in enumerate(node.inputs):
            if isinstance(number := constants.scalar(value), float):
                return number, index
    return None


def _source_epsilons(suspect: Suspect) -> Iterator[float]:
    constants, nodes = suspect.facts.lowered
    for value in suspect.candidates:
        if (node := nodes.get(value)) is not None and (found := _epsilon(constants, node)):
            yield found[0]


@cause("epsilon")
def epsilon(suspect: Suspect) -> Proposals:
    if found := _epsilon(suspect.scope.constants, suspect.node):
        used, index = found
        for right in dict.fromkeys(_source_epsilons(suspect)):
            if not math.isclose(used, right, rel_tol=1e-3):
                sentence = f"Its epsilon is {short_number(used)}; the source has {short_number(right)}"
                yield sentence, new_attributes(epsilon=right) if index is None else _new_scalar(index, right)


def _new_scalar(index: int, number: float) -> Change:
    return lambda editor, node: editor.set_input(
        node, index, np.full_like(editor.constants.get(node.inputs[index]), number), "epsilon"
    )
