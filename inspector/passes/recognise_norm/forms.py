"""Which of ONNX's norms it is, by the axes that it averages over and those that its weights lie along."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor
from inspector.graph.fused import add_op
from inspector.graph.nodes import Dims, dims, input_of, is_op, only_reader, present_inputs, produced_by, static_size
from inspector.graph.origins import set_origin, transposed_origin
from inspector.graph.permutations import Perm, channels_first, inverse
from inspector.passes.base import counted
from inspector.passes.recognise_norm.algebra import Algebra
from inspector.passes.recognising import nodes_from, take_place


@dataclass(frozen=True)
class Norm:
    """A norm as ONNX has it, on `x` transposed by `perm`."""

    op_type: str
    x: ir.Value
    perm: Perm
    gamma: np.ndarray
    beta: np.ndarray
    attributes: dict[str, Any]
    nodes: list[ir.Node]

    @property
    def is_centred(self) -> bool:
        return self.op_type != "RMSNormalization"

    def __str__(self) -> str:
        size, groups = self.gamma.size, self.attributes.get("num_groups", 0)
        what = {
            "LayerNormalization": f"a layer norm over {counted(size, 'feature')}",
            "RMSNormalization": f"an RMS norm over {counted(size, 'feature')}",
            "InstanceNormalization": f"an instance norm of {counted(size, 'channel')}",
            "GroupNormalization": f"a group norm of {counted(size, 'channel')} in {counted(groups, 'group')}",
        }[self.op_type]
        return f"{what}, with epsilon {self.attributes['epsilon']:.3g}"


def norm_at(algebra: Algebra, end: ir.Value, constants: Constants) -> Norm | None:
    """Raises `Refused` for a norm that ONNX has no op for."""
    if (found := algebra.as_norm(end)) is None:
        return None
    (gamma, beta), x, axes = found, algebra.root, algebra.axes
    shape, nodes = dims(x) or (), nodes_from(x, end, algebra.known)
    along = {axis for each in found for axis, size in enumerate(each.shape) if size > 1}
    others = [axis for axis in range(len(shape)) if axis not in axes]
    norm = Norm("", x, (*others, *axes), gamma, beta, {"epsilon": algebra.epsilon}, nodes)
    if algebra.is_centred and (grouped := _group_norm(norm, axes, along, constants)):
        return grouped
    is_by_channel = algebra.is_centred and len(others) == 2 and others[0] == 0 and along <= {others[1]}
    if is_by_channel and (along or len(axes) > 1):
        return _with_weights(replace(norm, op_type="InstanceNormalization"), shape, others[1:])
    if not along <= set(axes) or (beta.any() and not algebra.is_centred):
        return None  # the last ops are not part of it
    op_type = "LayerNormalization" if algebra.is_centred else "RMSNormalization"
    return _with_weights(replace(norm, op_type=op_type, attributes=norm.attributes | {"axis": -len(axes)}), shape, axes)


def _with_weights(norm: Norm, shape: Dims, axes: Any) -> Norm:
    """With one weight for each place along these axes."""
    sizes = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    if static_size(sizes) is None:
        raise Refused("the number of its features is not fixed, and ONNX's norms need a weight for each")
    full = [int(size) for size in sizes]
    gamma, beta = (
        np.broadcast_to(each, full).reshape([full[axis] for axis in axes]) for each in (norm.gamma, norm.beta)
    )
    return replace(norm, gamma=gamma, beta=beta)


def _group_norm(inner: Norm, axes: tuple[int, ...], along: set[int], constants: Constants) -> Norm | None:
    """The channels are split into groups before it, and joined again after it."""
    split, join = produced_by(inner.x, "Reshape"), only_reader(inner.nodes[0].outputs[0])
    if split is None or join is None or not is_op(join, "Reshape"):
        return None
    x, view = input_of(split), dims(inner.x) or ()
    shape, kept = dims(x) or (), [axis for axis in range(len(view)) if axis not in axes]
    if len(shape) < 3 or shape != dims(join.outputs[0]) or len(kept) != 2 or kept[0] or view[0] != shape[0]:
        return None
    at, groups = kept[1], view[kept[1]]
    channels = shape[at] if at < len(shape) and shape[:at] == view[:at] else None
    if not isinstance(channels, int) or not isinstance(groups, int) or channels % groups:
        return None
    has_members = view[at + 1] == channels // groups if at + 1 < len(view) else False
    if not along <= ({at, at + 1} if has_members else {at}):
        return None
    sizes = (groups, channels // groups)
    gamma, beta = (
        np.broadcast_to(each.reshape(each.shape[at], -1), sizes).ravel() for each in (inner.gamma, inner.beta)
    )
    attributes, nodes = inner.attributes | {"num_groups": groups}, [join, *inner.nodes]
    norm = Norm("GroupNormalization", x, channels_first(len(shape), at), gamma, beta, attributes, nodes)
    return _with_what_follows(norm, at, constants)


def _with_what_follows(norm: Norm, axis: int, constants: Constants) -> Norm:
    """Products and sums with one number for each channel."""
    while (node := only_reader(norm.nodes[0].outputs[0])) and is_op(node, "Mul", "Add"):
        (other,) = (each for each in present_inputs(node) if each.producer() is not norm.nodes[0])
        numbers, wanted = constants.get(other), (norm.gamma.size, *[1] * (len(norm.perm) - 1 - axis))
        if numbers is None or numbers.size != norm.gamma.size or numbers.shape[-len(wanted) :] != wanted:
            break
        if numbers.ndim > len(norm.perm):
            break
        factor, shift = (numbers.ravel(), 0) if node.op_type == "Mul" else (1, numbers.ravel())
        norm = replace(norm, gamma=norm.gamma * factor, beta=norm.beta * factor + shift, nodes=[node, *norm.nodes])
    return norm


def rewrite(norm: Norm, editor: Editor) -> None:
    builder, x = Builder(editor, norm.nodes[0]), editor.current(norm.x)
    weights = [builder.like(x, each).copy() for each in (norm.gamma, norm.beta)[: 1 + norm.is_centred]]
    node = add_op(builder, norm.op_type, builder.transpose(x, norm.perm), *weights, **norm.attributes)
    set_origin(node.outputs[0], transposed_origin(norm.nodes[0].outputs[0], norm.perm))
    take_place(builder, node, builder.transpose(node.outputs[0], inverse(norm.perm)), norm.nodes, str(norm))
