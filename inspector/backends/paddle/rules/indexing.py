"""Ops that pick parts of a tensor."""

import onnx_ir as ir

from inspector.backends.paddle.rules.dialect import rule
from inspector.backends.paddle.rules.operands import integers, operand, setting, sizes
from inspector.lowering.context import INT64_MAX, INT64_MIN, Lowering


@rule("slice strided_slice", "Slice, and Squeeze for the axes that it drops")
def slice_(b: Lowering) -> ir.Value:
    starts, ends = (sizes(b, f"{name.title()}Tensor {name.title()}TensorList {name}") for name in ("starts", "ends"))
    steps = integers(b, "StridesTensor StridesTensorList strides")
    axes, dropped = integers(b, "axes"), integers(b, "decrease_axis")
    for index, axis in enumerate(axes):
        if axis in dropped and starts[index] == -1:  # x[-1] is written as -1:0
            ends[index] = INT64_MAX
    y = b.op("Slice", b.inputs[0], b.vector(starts), b.vector(ends), axes, steps or None)
    return b.op("Squeeze", y, axes=dropped) if dropped else y


@rule("split split_with_num", "Split")
def split(b: Lowering) -> list[ir.Value]:
    x, axis, count = b.inputs[0], setting(b, "AxisTensor Axis axis", 0), len(b.source.outputs)
    sections = sizes(b, "SectionsTensorList sections")
    if not sections:
        return list(b.node("Split", x, outputs=count, axis=axis, num_outputs=count).outputs)
    if -1 in sections:
        rest = b.size(x, axis)
        for size in (size for size in sections if size != -1):
            rest = rest - size if isinstance(rest, int) and isinstance(size, int) else b.op("Sub", rest, size)
        sections[sections.index(-1)] = rest
    return list(b.node("Split", x, b.vector(sections), outputs=count, axis=axis).outputs)


@rule("unbind unstack", "a Gather for each part")
def unstack(b: Lowering) -> list[ir.Value]:
    return [b.op("Gather", b.inputs[0], index, axis=b.attr("axis", 0)) for index in range(len(b.source.outputs))]


@rule("gather index_select", "Gather")
def gather(b: Lowering) -> ir.Value:
    indices = operand(b, "Index")
    if b.rank(indices) == 2:  # a column
        indices = b.op("Squeeze", indices, axes=[1])
    return b.op("Gather", b.inputs[0], indices, axis=setting(b, "Axis dim axis", 0))


@rule("gather_nd", "GatherND")
def gather_nd(b: Lowering) -> ir.Value:
    return b.op("GatherND", b.inputs[0], b.int64(operand(b, "Index")))


@rule("lookup_table_v2 embedding", "Gather, with zeros for the padding index")
def embedding(b: Lowering) -> ir.Value:
    ids, table, padding = operand(b, "Ids"), operand(b, "W"), b.attr("padding_idx", -1)
    rows = b.op("Gather", table, ids)
    if padding == -1:
        return rows
    is_padding = b.op("Unsqueeze", b.op("Equal", ids, b.like(ids, padding)), axes=[-1])
    return b.op("Where", is_padding, b.like(table, 0), rows)


@rule("flip", "Slice with a step of -1")
def flip(b: Lowering) -> ir.Value:
    axes = integers(b, "axis")
    return b.op("Slice", b.inputs[0], [-1] * len(axes), [INT64_MIN] * len(axes), axes, [-1] * len(axes))


@rule("roll", "two Slices and a Concat for each axis")
def roll(b: Lowering) -> ir.Value:
    x, axes = b.inputs[0], integers(b, "axis")
    y = x if axes else b.op("Reshape", x, [-1])
    for axis, shift in zip(axes or [0], sizes(b, "ShiftsTensor shifts"), strict=True):
        size = b.size(y, axis)
        if isinstance(size, int) and isinstance(shift, int):
            cut = b.vector([-shift % max(size, 1)])
        else:
            cut = b.op("Mod", b.op("Neg", b.vector([shift])), size)
        y = b.op("Concat", b.op("Slice", y, cut, [INT64_MAX], [axis]), b.op("Slice", y, [0], cut, [axis]), axis=axis)
    return y if axes else b.op("Reshape", y, b.op("Shape", x))
