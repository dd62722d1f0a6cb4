"""Reading and writing at places that a tensor gives."""

from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.pytorch.rules.arithmetic import scaled, where
from inspector.backends.pytorch.rules.dialect import Integer, Number, axis_of, rule, typed
from inspector.backends.pytorch.rules.shapes import broadcast
from inspector.errors import Refused
from inspector.graph.permutations import inverse
from inspector.lowering.context import Lowering

Indices = Sequence[ir.Value | None]
_REDUCTIONS = {"": None, "add": "add", "sum": "add", "multiply": "mul", "prod": "mul", "amax": "max", "amin": "min"}


@rule("embedding", "Gather")
def embedding(
    b: Lowering, weight: ir.Value, indices: ir.Value, padding_idx: int = -1, scale_grad_by_freq: bool = False
) -> ir.Value:
    return b.op("Gather", weight, indices)


@rule("index_select", "Gather")
def pick(b: Lowering, x: ir.Value, dim: int, index: ir.Value) -> ir.Value:
    return b.op("Gather", x, index if b.rank(index) else b.as_vector(index), axis=axis_of(b, x, dim))


@rule("gather", "GatherElements")
def gather(b: Lowering, x: ir.Value, dim: int, index: ir.Value) -> ir.Value:
    return b.op("GatherElements", x, index, axis=axis_of(b, x, dim))


@rule("scatter scatter_add scatter_reduce", "ScatterElements")
def scatter(
    b: Lowering,
    x: ir.Value,
    dim: int,
    index: ir.Value,
    src: ir.Value | None = None,
    value: Number = 0,
    reduce: str = "",
    include_self: bool = True,
) -> ir.Value:
    reduce = "add" if b.source.op_type == "scatter_add" else reduce
    if reduce not in _REDUCTIONS or not include_self:
        raise Refused("ONNX has no such reduction")
    if src is None:
        src = b.op("Expand", typed(b, value), b.op("Shape", index))
    elif b.shape(src) != b.shape(index):
        src = b.op("Slice", src, [0] * b.rank(index), b.op("Shape", index))
    return b.op("ScatterElements", x, index, src, axis=axis_of(b, x, dim), reduction=_REDUCTIONS[reduce])


@rule("nonzero", "NonZero, Transpose")
def nonzero(b: Lowering, x: ir.Value) -> ir.Value:
    return b.transpose(b.op("NonZero", b.cast(x, ir.DataType.BOOL)), (1, 0))


@rule("nonzero_numpy", "NonZero, Gather")
def nonzero_by_axis(b: Lowering, x: ir.Value) -> list[ir.Value]:
    places = b.op("NonZero", b.cast(x, ir.DataType.BOOL))
    return [b.op("Gather", places, axis) for axis in range(b.rank(x))]


@rule("masked_select", "Compress")
def masked_select(b: Lowering, x: ir.Value, mask: ir.Value) -> ir.Value:
    x, mask = broadcast(b, [x, mask])
    return b.op("Compress", x, b.op("Reshape", mask, [-1]))


def _by_axis(b: Lowering, indices: Indices) -> dict[int, ir.Value]:
    """A mask stands for the places where it holds, on each of its axes."""
    listed: list[ir.Value | None] = []
    for each in indices:
        is_mask = each is not None and each.dtype in (ir.DataType.BOOL, ir.DataType.UINT8)
        listed += nonzero_by_axis(b, each) if each and is_mask else [each and b.cast(each, ir.DataType.INT64)]
    return {axis: each for axis, each in enumerate(listed) if each is not None}


class _Places:
    """Indices as GatherND and ScatterND take them, for a tensor whose indexed axes come first."""

    def __init__(self, b: Lowering, x: ir.Value, by_axis: dict[int, ir.Value]) -> None:
        axes = list(by_axis)
        self.order = (*axes, *(axis for axis in range(b.rank(x)) if axis not in axes))
        self.places = b.op(
            "Concat", *(b.op("Unsqueeze", each, axes=[-1]) for each in broadcast(b, list(by_axis.values()))), axis=-1
        )
        own = max(map(b.rank, by_axis.values()))
        before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0  # adjacent indices stay where they are
        self.result_order = (*range(own, own + before), *range(own), *range(own + before, own + b.rank(x) - len(axes)))


@rule("index", "Gather; GatherND for several indices")
def index(b: Lowering, x: ir.Value, indices: Indices) -> ir.Value:
    if len(by_axis := _by_axis(b, indices)) == 1:
        return b.op("Gather", x, *by_axis.values(), axis=next(iter(by_axis)))
    found = _Places(b, x, by_axis)
    return b.transpose(b.op("GatherND", b.transpose(x, found.order), found.places), found.result_order)


@rule("index_put", "ScatterND; Where for a mask and one value")
def index_put(b: Lowering, x: ir.Value, indices: Indices, values: ir.Value, accumulate: bool = False) -> ir.Value:
    mask, values = indices[0], typed(b, values)
    if (
        mask is not None
        and mask.dtype == ir.DataType.BOOL
        and len(indices) == 1
        and not b.rank(values)
        and not accumulate
    ):
        lacking = range(b.rank(mask), b.rank(x))
        return where(b, b.op("Unsqueeze", mask, axes=lacking) if lacking else mask, values, x)
    found = _Places(b, x, _by_axis(b, indices))
    x = b.transpose(x, found.order)
    sizes = b.op(
        "Concat", b.op("Shape", found.places, end=-1), b.op("Shape", x, start=b.shape(found.places)[-1]), axis=0
    )
    values = b.op("Expand", values, b.op("Gather", sizes, list(found.result_order)))
    values = b.transpose(values, inverse(found.result_order))
    written = b.op("ScatterND", x, found.places, values, reduction="add" if accumulate else None)
    return b.transpose(written, inverse(found.order))


@rule("index_copy index_add", "ScatterND")
def index_copy(b: Lowering, x: ir.Value, dim: int, index: ir.Value, source: ir.Value, alpha: Number = 1) -> ir.Value:
    return index_put(
        b, x, [*[None] * axis_of(b, x, dim), index], scaled(b, source, alpha), b.source.op_type == "index_add"
    )


@rule("index_fill", "ScatterND")
def index_fill(b: Lowering, x: ir.Value, dim: int, index: ir.Value, value: Number) -> ir.Value:
    return index_put(b, x, [*[None] * axis_of(b, x, dim), index], typed(b, value))


@rule("repeat_interleave", "Range, Div, Gather")
def repeat_each(
    b: Lowering, x: ir.Value, repeats: Integer, dim: int | None = None, output_size: Integer = 0
) -> ir.Value:
    if isinstance(repeats, ir.Value) and b.rank(repeats):
        raise Refused("each element has a count of its own")
    x, axis = (b.op("Reshape", x, [-1]), 0) if dim is None else (x, axis_of(b, x, dim))
    places = b.op("Range", 0, b.op("Mul", b.scalar(b.size(x, axis)), repeats), 1)
    return b.op("Gather", x, b.op("Div", places, repeats), axis=axis)


@rule("diff", "Slice, Sub")
def differences(
    b: Lowering, x: ir.Value, n: int = 1, dim: int = -1, prepend: ir.Value | None = None, append: ir.Value | None = None
) -> ir.Value:
    x = b.op("Concat", *(typed(b, each) for each in (prepend, x, append) if each is not None), axis=dim)
    for _ in range(n):
        later, earlier = b.op("Slice", x, [1], b.vector([b.size(x, dim)]), [dim]), b.op("Slice", x, [0], [-1], [dim])
        x = b.op("Xor" if x.dtype == ir.DataType.BOOL else "Sub", later, earlier)
    return x


@rule("one_hot", "Equal, Cast")
def one_hot(b: Lowering, x: ir.Value, num_classes: Integer = -1) -> ir.Value:
    count = b.op("Add", b.op("ReduceMax", x, keepdims=0), 1) if num_classes == -1 else num_classes
    return b.op("Equal", b.op("Unsqueeze", x, axes=[-1]), b.op("Range", 0, count, 1))
