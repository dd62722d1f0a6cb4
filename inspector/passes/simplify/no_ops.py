"""Nodes that, with the arguments they have, return an input unchanged."""

from functools import partial

import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope, can_bypass
from inspector.graph.nodes import all_nodes, attribute, dims, element_type, input_of, is_read, static_size
from inspector.graph.onnx_ops import RESHAPES
from inspector.passes.base import Findings, Match

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}


def find(scope: Scope) -> Findings:
    for node in all_nodes(scope.model.graph):
        index = None if node.domain or not node.inputs else _unchanged_input(scope.constants, node)
        if index is not None and is_read(node.outputs[0]) and can_bypass(node, index):
            yield Match([node], f"This {node.op_type} changes nothing.", partial(Editor.bypass, node=node, index=index))


def _unchanged_input(constants: Constants, node: ir.Node) -> int | None:
    op, result = node.op_type, node.outputs[0]

    def keeps_shape(index: int) -> bool:
        shape = dims(input_of(node, index))
        return shape is not None and "?" not in shape and shape == dims(result)

    if op in _NEUTRAL:
        for index in (0, 1) if op in ("Add", "Mul") else (0,):
            operand = input_of(node, 1 - index)
            is_small = (static_size(dims(operand)) or 0) <= 4096
            array = constants.get(operand) if is_small else None
            if array is not None and (array == _NEUTRAL[op]).all() and keeps_shape(index):
                return index
        return None
    if op == "Where":
        choice = constants.scalar(input_of(node))
        return None if choice is None or not keeps_shape(1 if choice else 2) else 1 if choice else 2
    if op == "Cast":
        return 0 if element_type(input_of(node)) == attribute(node, "to") else None
    if op == "Pad":
        pads = constants.argument(node, "pads")
        return 0 if pads is not None and not any(pads) else None
    if op == "Slice":
        steps = constants.argument(node, "steps")
        return 0 if steps is not None and set(steps) <= {1} and keeps_shape(0) else None
    if op in RESHAPES or op in ("Expand", "Tile"):
        return 0 if keeps_shape(0) else None
    is_single = len(node.inputs) == 1 and op in ("Identity", "Concat", "Sum", "Max", "Min")
    return 0 if is_single or (op == "Split" and len(node.outputs) == 1) else None
