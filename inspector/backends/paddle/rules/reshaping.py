"""Ops that rearrange, join, repeat and pad."""

import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import (
    integers,
    is_channels_last,
    number,
    optional,
    setting,
    size_vector,
    sizes,
    slot,
)
from inspector.errors import Refused
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import attribute, rank, static_size
from inspector.graph.onnx_ops import names
from inspector.lowering.context import Lowering

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "edge": "edge"}
_ANY_RANK = Kind.ACTIVATION | Kind.SOFTMAX | Kind.CAST | Kind.COPY
_ENTRYWISE = names(
    "abs acos asin atan ceil cos cosh erf exp floor log pow reciprocal rsqrt scale sign sin sinh sqrt square tan where"
)
_BROADCASTING = names(
    "add subtract multiply divide maximum minimum equal not_equal greater_than greater_equal less_than less_equal "
    "elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_max elementwise_min elementwise_pow"
)


@rule("reshape reshape2", "Reshape")
def reshape(b: Lowering) -> ir.Value:
    return b.op("Reshape", b.inputs[0], size_vector(b, "ShapeTensor Shape shape"))


@rule("flatten flatten2 flatten_contiguous_range", "Flatten or Reshape")
def flatten(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    if "start_axis" not in b.source.attributes:
        return b.op("Flatten", x, axis=b.attr("axis", 1))
    shape = b.shape(x)
    if not shape:
        return b.op("Reshape", x, [1])
    start, stop = b.attr("start_axis") % len(shape), b.attr("stop_axis") % len(shape) + 1
    if (start, stop) == (1, len(shape)):
        return b.op("Flatten", x, axis=1)
    rest = [b.size(x, axis) for axis in range(stop, len(shape))]
    return b.op("Reshape", x, b.vector([*[0] * start, static_size(shape[start:stop]) or -1, *rest]))


@rule("squeeze squeeze2", "Squeeze; Reshape where an axis is dynamic, since it goes only if it is 1")
def squeeze(b: Lowering) -> ir.Value:
    x, axes = b.inputs[0], integers(b, "Axis axes")
    if not axes:
        return b.op("Squeeze", x)
    shape = b.shape(x)  # Paddle passes over an axis that is longer than 1
    axes = sorted({axis % len(shape) for axis in axes if shape[axis] == 1 or isinstance(shape[axis], str)})
    if all(shape[axis] == 1 for axis in axes) or _needs_its_rank(b.source.outputs[0]):
        return b.op("Squeeze", x, axes=axes) if axes else x
    own = b.op("Shape", x)
    stays = b.op("Not", b.op("Equal", own, [1 if axis in axes else -1 for axis in range(len(shape))]))
    return b.op("Reshape", x, b.op("Compress", own, stays, axis=0))


def _needs_its_rank(value: ir.Value) -> bool:
    """Whether an op further on was written for the rank that the program declares."""
    pending, seen = [value], set[ir.Node]()
    while pending:
        for node in set(pending.pop().consumers()) - seen:
            seen.add(node)
            if node.op_type not in ("reshape", "reshape2"):
                if not _takes_any_rank(node):
                    return True
                pending += node.outputs
    return False


def _takes_any_rank(node: ir.Node) -> bool:
    if node.op_type in _BROADCASTING:
        return attribute(node, "axis", -1) == -1
    return node.op_type in _ENTRYWISE or (node.op_type != "prelu" and bool(kind_of(node) & _ANY_RANK))


@rule("unsqueeze unsqueeze2", "Unsqueeze")
def unsqueeze(b: Lowering) -> ir.Value:
    is_new = [False] * b.rank(b.inputs[0])
    for axis in integers(b, "AxesTensorList AxesTensor Axis axes"):  # each counts in the result so far
        is_new.insert(axis % (len(is_new) + 1), True)
    return b.op("Unsqueeze", b.inputs[0], axes=[axis for axis, new in enumerate(is_new) if new])


@rule("transpose transpose2", "Transpose")
def transpose(b: Lowering) -> ir.Value:
    perm = integers(b, "perm axis")
    return b.op("Transpose", b.inputs[0], perm=[axis % len(perm) for axis in perm])


@rule("concat", "Concat")
def concat(b: Lowering) -> ir.Value:
    # Before Paddle had scalars, one element of a shape was a vector.
    parts = [b.op("Reshape", each, [1]) if rank(each) == 0 else each for each in slot(b, "X")]
    return b.op("Concat", *parts, axis=setting(b, "AxisTensor Axis axis", 0))


@rule("stack", "Unsqueeze and Concat")
def stack(b: Lowering) -> ir.Value:
    axis = b.attr("axis", 0)
    return b.op("Concat", *(b.op("Unsqueeze", each, axes=[axis]) for each in b.inputs), axis=axis)


@rule("tile", "Tile")
def tile(b: Lowering) -> ir.Value:
    x = b.inputs[0]
    times = sizes(b, "RepeatTimes ExpandTimes repeat_times_tensor expand_times_tensor repeat_times expand_times")
    if len(times) > b.rank(x):
        x = b.op("Unsqueeze", x, axes=list(range(len(times) - b.rank(x))))
    return b.op("Tile", x, b.vector([*[1] * (b.rank(x) - len(times)), *times]))


@rule("expand expand_v2", "Expand; ProgramDesc's expand repeats, and becomes Tile")
def expand(b: Lowering) -> ir.Value:
    if "expand_times" in b.source.attributes:
        return tile(b)
    target = sizes(b, "Shape expand_shapes_tensor shape")  # -1 keeps a size, as 1 does in ONNX
    return b.op("Expand", b.inputs[0], b.vector([abs(n) if isinstance(n, int) else b.op("Abs", n) for n in target]))


@rule("expand_as expand_as_v2", "Expand")
def expand_as(b: Lowering) -> ir.Value:
    model = optional(b, "Y")
    return b.op("Expand", b.inputs[0], size_vector(b, "target_shape") if model is None else b.op("Shape", model))


@rule("shuffle_channel channel_shuffle", "Reshape, Transpose and Reshape")
def shuffle_channels(b: Lowering) -> ir.Value:
    last = is_channels_last(b)
    x = b.to_channels_first(b.inputs[0], 4, last)
    grouped = b.op("Reshape", x, b.vector([0, setting(b, "group groups"), -1, b.size(x, 2), b.size(x, 3)]))
    y = b.op("Reshape", b.op("Transpose", grouped, perm=[0, 2, 1, 3, 4]), b.op("Shape", x))
    return b.to_channels_last(y, 4, last)


@rule("pixel_shuffle", "DepthToSpace")
def pixel_shuffle(b: Lowering) -> ir.Value:
    last = is_channels_last(b)
    y = b.op("DepthToSpace", b.to_channels_first(b.inputs[0], 4, last), blocksize=b.attr("upscale_factor"), mode="CRD")
    return b.to_channels_last(y, 4, last)


@rule("pad pad2d pad3d", "Pad")
def pad(b: Lowering) -> ir.Value:
    x, amounts, mode = b.inputs[0], sizes(b, "Paddings paddings"), b.attr("mode", "constant")
    if mode not in _PAD_MODES:
        raise Refused(f"ONNX's Pad has no {mode} mode in this opset")
    sides = [amounts[::2], amounts[1::2]]
    if b.source.op_type == "pad3d":  # it starts with the last axis
        sides = [side[::-1] for side in sides]
    if b.source.op_type != "pad":
        sides = [[0, *side, 0] if is_channels_last(b) else [0, 0, *side] for side in sides]
    fill = number(b, x, "pad_value value", 0) if mode == "constant" else None
    return b.op("Pad", x, b.vector(sides[0] + sides[1]), fill, mode=_PAD_MODES[mode])
