"""Ops that work in any axis order, and how to rewrite each for another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, dims, input_of, optional_input, rank, static_size
from inspector.graph.onnx_ops import BROADCASTING, REDUCTIONS, UNARY
from inspector.graph.permutations import Perm, inverse, permute


@dataclass(frozen=True, eq=False)
class Movable:
    """An op that works in any axis order, with the inputs that carry its data."""

    node: ir.Node
    data: tuple[int, ...]
    """The inputs that must be transposed along with the node. The others are constants or scalars."""
    retarget: Callable[[Editor, Perm], None]
    """Rewrites axes and constants for inputs that are transposed by the perm."""


def as_movable(scope: Scope, node: ir.Node) -> Movable | None:
    op, count = node.op_type, rank(node.outputs[0])
    if count is None or count < 2 or not node.inputs:
        return None
    if op in BROADCASTING or op == "Concat":
        return _several_inputs(scope, node, count)
    if rank(input_of(node)) != count or scope.constants.is_constant(input_of(node)):
        return None
    if op in UNARY:
        return Movable(node, (0,), lambda editor, perm: None)
    if op in REDUCTIONS or op == "Slice":
        return _listed_axes(scope, node)
    if op in ("Pad", "Tile"):
        return _per_axis_argument(scope, node, count)
    if (default := _default_axis(scope, node)) is not None:
        return Movable(node, (0,), lambda editor, perm: _move_axis(editor, node, perm, default))
    return None


def _default_axis(scope: Scope, node: ir.Node) -> int | None:
    """For ops that work along one axis."""
    op = node.op_type
    if op in ("Softmax", "LogSoftmax"):
        return -1 if scope.opset >= 13 else None  # earlier, they flattened everything from the axis on
    if op in ("QuantizeLinear", "DequantizeLinear"):
        return 1 if rank(input_of(node, 1)) in (0, 1) and not attribute(node, "block_size", 0) else None
    return 0 if op in ("Split", "ArgMax", "ArgMin", "Gather") else None


def _move_axis(editor: Editor, node: ir.Node, perm: Perm, default: int) -> None:
    if node.op_type.endswith("Linear") and static_size(dims(input_of(node, 1))) == 1:
        return
    editor.set_attributes(node, axis=inverse(perm)[attribute(node, "axis", default)])


def _several_inputs(scope: Scope, node: ir.Node, count: int) -> Movable | None:
    data, constant = [], []
    for index in range(len(node.inputs)):
        value = input_of(node, index)
        if node.op_type != "Concat" and static_size(dims(value)) == 1:
            continue
        if scope.constants.get(value) is not None:
            constant.append(index)
        elif rank(value) == count:
            data.append(index)
        else:
            return None

    def retarget(editor: Editor, perm: Perm) -> None:
        for index in constant:
            array = editor.constants.get(input_of(node, index))
            assert array is not None
            editor.set_input(node, index, np.expand_dims(array, tuple(range(count - array.ndim))).transpose(perm))
        if node.op_type == "Concat":
            _move_axis(editor, node, perm, 0)

    return Movable(node, tuple(data), retarget) if data else None


def _listed_axes(scope: Scope, node: ir.Node) -> Movable | None:
    def axes() -> list[int] | None:
        listed = scope.constants.argument(node, "axes")
        if listed == [] and node.op_type == "Slice":
            starts = optional_input(node, 1)
            length = len(attribute(node, "starts")) if starts is None else static_size(dims(starts))
            return None if length is None else list(range(length))
        return listed

    def retarget(editor: Editor, perm: Perm) -> None:
        if listed := axes():
            editor.set_argument(node, "axes", [inverse(perm)[axis] for axis in listed])

    return None if axes() is None else Movable(node, (0,), retarget)


def _per_axis_argument(scope: Scope, node: ir.Node, count: int) -> Movable | None:
    if scope.constants.argument(node, "axes") != []:
        return _listed_axes(scope, node)
    name = "pads" if node.op_type == "Pad" else "repeats"

    def retarget(editor: Editor, perm: Perm) -> None:
        amounts = editor.constants.argument(node, name) or []
        halves = [amounts[start : start + count] for start in range(0, len(amounts), count)]
        editor.set_argument(node, name, [amount for half in halves for amount in permute(half, perm)])

    return Movable(node, (0,), retarget) if scope.constants.argument(node, name) else None
