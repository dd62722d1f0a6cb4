"""Neighbours that can do a Transpose's work at no cost, or pass it on to a tensor of lower rank."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import Dims, attribute, dims, input_of, is_op, only_reader, produced_by, static_size
from inspector.graph.onnx_ops import REDUCTIONS
from inspector.graph.origins import set_origin
from inspector.graph.permutations import Perm, inverse, is_identity, moves_no_data, permute, without_axes
from inspector.graph.shapes import constant_reshape_target
from inspector.passes.fold_constants import set_target
from inspector.passes.transposes import trees

RANK_CHANGERS = REDUCTIONS | {"Squeeze", "Unsqueeze", "ArgMax", "ArgMin"}

Move = Callable[[Editor], None]


def find_move(scope: Scope, root: ir.Value, graph: ir.Graph) -> Move | None:
    shape = dims(root)
    for transpose in root.consumers():
        perm = trees.perm_of(transpose)
        if perm is None or shape is None or transpose.graph is not graph:
            continue
        result = transpose.outputs[0]
        for reader, index in result.uses():
            if index or reader.graph is not graph:
                continue
            adapt = reader_adapter(scope, reader, shape, perm)
            if adapt is None and only_reader(result) is reader and (axes := _dropped_axes(scope, reader, len(perm))):
                adapt = partial(_drop_axes_first, reader, axes, perm)
            if adapt is not None:
                return partial(_read_root, reader, root, adapt)
        if only_reader(root) is transpose and (adapt := _producer_adapter(scope, root, perm)):
            return partial(_write_transposed, root, graph, perm, adapt)
    return None


def _read_root(reader: ir.Node, root: ir.Value, adapt: Move, editor: Editor) -> None:
    editor.set_input(reader, 0, root)
    adapt(editor)


def _write_transposed(root: ir.Value, graph: ir.Graph, perm: Perm, adapt: Move, editor: Editor) -> None:
    adapt(editor)
    trees.turn_output(editor, root, perm)
    trees.tidy(root, graph, editor)


def reader_adapter(scope: Scope, reader: ir.Node, shape: Dims, perm: Perm) -> Move | None:
    """How a node that wants a tensor of `shape` transposed by `perm` could take it as it is."""
    if is_op(reader, "Size"):
        return lambda editor: None
    if is_op(reader, "Shape"):
        return partial(_measure_first, reader, perm)
    if (axes := _dropped_axes(scope, reader, len(perm))) and is_identity(without_axes(perm, axes)):
        return partial(_drop_axes_first, reader, axes, perm)
    if not is_op(reader, "Reshape", "Flatten"):
        return None
    result = dims(reader.outputs[0])
    target = constant_reshape_target(shape, result)
    if target is None or result is None:
        return None
    if moves_no_data(shape, perm):
        return partial(_reshape_to, reader, target)
    if len(result) == 2 and perm[0] == 0 and result[1] == static_size(shape[1:]) and _feeds_only_dense(scope, reader):
        return partial(_reorder_dense_weights, reader, target, shape, perm)
    return None


def writes_any_order(root: ir.Value, perm: Perm) -> list[int] | None:
    """The `shape` with which the Reshape that makes `root` would write it transposed by `perm`."""
    node, shape = produced_by(root, "Reshape"), dims(root)
    if node is None or shape is None or not moves_no_data(shape, perm):
        return None
    return constant_reshape_target(dims(input_of(node)), permute(shape, perm))


def _producer_adapter(scope: Scope, root: ir.Value, perm: Perm) -> Move | None:
    node = root.producer()
    if node is not None and (target := writes_any_order(root, perm)) is not None:
        return partial(set_target, node, target)
    if node is not None and is_op(node, "Unsqueeze") and (axes := scope.constants.argument(node, "axes")):
        return partial(_add_axes_last, node, sorted(inverse(perm)[axis] for axis in axes), perm)
    return None


def _dropped_axes(scope: Scope, node: ir.Node, count: int) -> list[int] | None:
    if not is_op(node, *RANK_CHANGERS) or node.op_type == "Unsqueeze":
        return None
    if node.op_type != "Squeeze" and attribute(node, "keepdims", 1):
        return None
    is_single = node.op_type.startswith("Arg")
    axes = [attribute(node, "axis", 0)] if is_single else scope.constants.argument(node, "axes")
    return axes and [axis % count for axis in axes]


def _drop_axes_first(node: ir.Node, axes: list[int], perm: Perm, editor: Editor) -> None:
    if node.op_type.startswith("Arg"):
        editor.set_attributes(node, axis=perm[axes[0]])
    else:
        editor.set_argument(node, "axes", sorted(perm[axis] for axis in axes))
    trees.turn_output(editor, node.outputs[0], inverse(without_axes(perm, axes)))


def _add_axes_last(node: ir.Node, axes: list[int], perm: Perm, editor: Editor) -> None:
    editor.set_input(node, 0, Builder(editor, node).transpose(input_of(node), without_axes(perm, axes)))
    editor.set_argument(node, "axes", axes)


def _measure_first(node: ir.Node, perm: Perm, editor: Editor) -> None:
    builder = Builder(editor, node)
    wanted = perm[attribute(node, "start", 0) : attribute(node, "end")]
    editor.stand_in(node.outputs[0], builder.op("Gather", builder.op("Shape", input_of(node)), wanted))


def _reshape_to(node: ir.Node, target: list[int], editor: Editor) -> None:
    node.op_type = "Reshape"
    editor.set_attributes(node, axis=None)
    set_target(node, target, editor)


def _feeds_only_dense(scope: Scope, flatten: ir.Node) -> bool:
    result = flatten.outputs[0]
    return not result.is_graph_output() and all(
        index == 0
        and is_op(reader, "MatMul", "Gemm")
        and not attribute(reader, "transA", 0)
        and len(dims(input_of(reader, 1)) or ()) == 2
        and scope.constants.get(input_of(reader, 1)) is not None
        for reader, index in result.uses()
    )


def _reorder_dense_weights(flatten: ir.Node, target: list[int], shape: Dims, perm: Perm, editor: Editor) -> None:
    sizes = [1, *map(int, shape[1:])]
    old_row_of = np.arange(np.prod(sizes)).reshape(permute(sizes, perm)).transpose(inverse(perm)).ravel()
    for dense in flatten.outputs[0].consumers():
        weights = editor.constants.get(input_of(dense, 1))
        assert weights is not None
        editor.set_input(dense, 1, weights.take(old_row_of, axis=attribute(dense, "transB", 0)))
    _reshape_to(flatten, target, editor)
    set_origin(flatten.outputs[0], None)  # its elements are now in another order than the source's
