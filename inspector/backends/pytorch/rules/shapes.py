"""Ops that change a tensor's shape or the order of its axes, or that repeat or pad it."""

from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.pytorch.kinds import per_rank
from inspector.backends.pytorch.rules.dialect import (
    Axes,
    Integer,
    Number,
    axes_of,
    axis_of,
    rule,
    size_of,
    typed,
    vector,
)
from inspector.errors import Refused
from inspector.graph.nodes import static_size
from inspector.lowering.context import INT64_MAX, INT64_MIN, Lowering, Size

Sizes = Sequence[Integer]


def sizes_of(b: Lowering, x: ir.Value) -> list[Size]:
    return [b.size(x, axis) for axis in range(b.rank(x))]


def reshaped(b: Lowering, x: ir.Value, sizes: Sequence[Size]) -> ir.Value:
    return b.op("Reshape", x, b.vector(sizes), allowzero=1 if 0 in sizes else None)


@rule("sym_size", "Shape, Gather")
def size(b: Lowering, x: ir.Value, dim: int) -> ir.Value:
    return b.op("Gather", b.op("Shape", x), dim)


@rule("sym_numel", "Size")
def count(b: Lowering, x: ir.Value) -> ir.Value:
    return b.op("Size", x)


@rule("view _unsafe_view reshape view_as reshape_as", "Reshape")
def reshape(
    b: Lowering, x: ir.Value, size: Sizes | None = None, shape: Sizes | None = None, other: ir.Value | None = None
) -> ir.Value:
    if other is not None:
        return reshaped(b, x, sizes_of(b, other))
    if (wanted := shape if size is None else size) is None:
        raise Refused("it reads its bytes as another type")
    return reshaped(b, x, [size_of(b, each) for each in wanted])


@rule("flatten", "Flatten or Reshape")
def flatten(b: Lowering, x: ir.Value, start_dim: int = 0, end_dim: int = -1) -> ir.Value:
    first, last = axis_of(b, x, start_dim), axis_of(b, x, end_dim)
    if (first, last) == (1, b.rank(x) - 1):
        return b.op("Flatten", x)
    after = [b.size(x, axis) for axis in range(last + 1, b.rank(x))]
    return b.op("Reshape", x, b.vector([*[0] * first, static_size(b.shape(x)[first : last + 1]) or -1, *after]))


@rule("unflatten", "Reshape")
def unflatten(b: Lowering, x: ir.Value, dim: int, sizes: Sizes) -> ir.Value:
    axis = axis_of(b, x, dim)
    after = [b.size(x, each) for each in range(axis + 1, b.rank(x))]
    return b.op("Reshape", x, b.vector([*[0] * axis, *(size_of(b, each) for each in sizes), *after]))


@rule("unsqueeze", "Unsqueeze")
def unsqueeze(b: Lowering, x: ir.Value, dim: int) -> ir.Value:
    return b.op("Unsqueeze", x, axes=[dim % (b.rank(x) + 1)])


@rule("squeeze", "Squeeze")
def squeeze(b: Lowering, x: ir.Value, dim: Axes = None) -> ir.Value:
    """The export took a dynamic size to be more than 1, so it stays."""
    axes = [axis for axis in axes_of(b, x, dim) if b.shape(x)[axis] == 1]
    return b.op("Squeeze", x, axes=axes) if axes and dim != [] else x


@rule("permute numpy_T t", "Transpose")
def permute(b: Lowering, x: ir.Value, dims: Sequence[int] = ()) -> ir.Value:
    return b.transpose(x, axes_of(b, x, dims) if dims else range(b.rank(x))[::-1])


@rule("transpose swapaxes swapdims mT", "Transpose")
def swap(
    b: Lowering, x: ir.Value, dim0: int = -2, dim1: int = -1, axis0: int | None = None, axis1: int | None = None
) -> ir.Value:
    order, first, second = list(range(b.rank(x))), dim0 if axis0 is None else axis0, dim1 if axis1 is None else axis1
    if order:
        order[first], order[second] = order[second], order[first]
    return b.transpose(x, order)


@rule("movedim moveaxis", "Transpose")
def move(b: Lowering, x: ir.Value, source: Axes, destination: Axes) -> ir.Value:
    moved = dict(zip(axes_of(b, x, destination), axes_of(b, x, source), strict=True))
    rest = (axis for axis in range(b.rank(x)) if axis not in moved.values())
    return b.transpose(x, [moved[axis] if axis in moved else next(rest) for axis in range(b.rank(x))])


@rule("pixel_shuffle", "DepthToSpace")
def pixel_shuffle(b: Lowering, x: ir.Value, upscale_factor: int) -> ir.Value:
    return b.op("DepthToSpace", x, blocksize=upscale_factor, mode="CRD")


@rule("pixel_unshuffle", "Reshape, Transpose, Reshape")
def pixel_unshuffle(b: Lowering, x: ir.Value, downscale_factor: int) -> ir.Value:
    (batch, channels, *sizes), factor = sizes_of(b, x), downscale_factor
    height, width = (size // factor if isinstance(size, int) else b.op("Div", size, factor) for size in sizes)
    blocks = b.transpose(reshaped(b, x, [batch, channels, height, factor, width, factor]), (0, 1, 3, 5, 2, 4))
    return reshaped(b, blocks, [batch, -1, height, width])


@rule("expand expand_as broadcast_to", "Expand")
def expand(b: Lowering, x: ir.Value, size: Sizes = (), other: ir.Value | None = None) -> ir.Value:
    return b.op("Expand", x, b.op("Shape", other) if other else vector(b, [1 if each == -1 else each for each in size]))


@rule("broadcast_tensors", "Expand")
def broadcast(b: Lowering, tensors: list[ir.Value]) -> list[ir.Value]:
    whole = tensors[0]
    for each in tensors[1:]:
        whole = b.op("Expand", whole, b.op("Shape", each))
    return [b.op("Expand", each, b.op("Shape", whole)) for each in tensors]


@rule("meshgrid", "Reshape, Expand")
def mesh(b: Lowering, tensors: list[ir.Value], indexing: str = "ij") -> list[ir.Value]:
    axes = list(range(len(tensors)))
    axes[:2] = axes[:2][:: -1 if indexing == "xy" else 1]
    return broadcast(
        b,
        [
            b.op("Reshape", each, [-1 if n == axis else 1 for n in sorted(axes)])
            for each, axis in zip(tensors, axes, strict=True)
        ],
    )


@rule("repeat tile", "Tile")
def repeat(b: Lowering, x: ir.Value, repeats: Sizes = (), dims: Sizes = ()) -> ir.Value:
    extra = len(counts := repeats or dims) - b.rank(x)
    return b.op(
        "Tile", b.op("Unsqueeze", x, axes=range(extra)) if extra > 0 else x, vector(b, [*[1] * -extra, *counts])
    )


@rule("cat concat concatenate", "Concat")
def join(b: Lowering, tensors: list[ir.Value], dim: int = 0) -> ir.Value:
    kept = [each for each in tensors if b.shape(each) != (0,)] or tensors  # an empty vector fits any rank
    return b.op("Concat", *(typed(b, each) for each in kept), axis=axis_of(b, kept[0], dim)) if kept[1:] else kept[0]


@rule("stack", "Unsqueeze, Concat")
def stack(b: Lowering, tensors: list[ir.Value], dim: int = 0) -> ir.Value:
    return join(b, [unsqueeze(b, each, dim) for each in tensors], dim)


@rule("flip", "Slice")
def flip(b: Lowering, x: ir.Value, dims: Sequence[int]) -> ir.Value:
    back = [-1] * len(dims)
    return b.op("Slice", x, back, [INT64_MIN] * len(dims), axes_of(b, x, dims), back) if dims else x


@rule("roll", "Slice, Concat")
def roll(b: Lowering, x: ir.Value, shifts: Sizes, dims: Sequence[int] = ()) -> ir.Value:
    if not dims:
        return reshaped(b, roll(b, b.op("Reshape", x, [-1]), shifts, [0]), sizes_of(b, x))
    for shift, axis in zip(shifts, axes_of(b, x, dims), strict=True):
        cut = b.op("Mod", b.op("Neg", vector(b, [shift])), b.vector([b.size(x, axis)]))
        x = b.op("Concat", b.op("Slice", x, cut, [INT64_MAX], [axis]), b.op("Slice", x, [0], cut, [axis]), axis=axis)
    return x


@rule(
    f"pad constant_pad_nd {per_rank('reflection_pad{}d', 'replication_pad{}d')}",
    "Pad; Slice and Concat if it is circular",
)
def pad(b: Lowering, x: ir.Value, pad: Sizes = (), mode: str = "", value: Number = 0, padding: Sizes = ()) -> ir.Value:
    amounts, mode = [*(pad or padding), *[0] * (2 * b.rank(x))][: 2 * b.rank(x)], mode or b.source.op_type
    before, after = amounts[-2::-2], amounts[::-2]
    if mode == "circular":
        for axis, (first, last) in enumerate(zip(before, after, strict=True)):
            if not isinstance(first, int) or not isinstance(last, int) or min(first, last) < 0:
                raise Refused("its circular padding is negative, or computed at run time")
            ends = [b.op("Slice", x, [-first], [INT64_MAX], [axis])] if first else []
            x = join(b, [*ends, x, *([b.op("Slice", x, [0], [last], [axis])] if last else [])], axis)
        return x
    if kind := {"refl": "reflect", "repl": "edge"}.get(mode[:4]):
        return b.op("Pad", x, vector(b, [*before, *after]), mode=kind)
    return b.op("Pad", x, vector(b, [*before, *after]), typed(b, value) if value else None)


@rule("tril triu", "Trilu")
def triangle(b: Lowering, x: ir.Value, diagonal: Integer = 0) -> ir.Value:
    x = x if x.dtype and x.dtype.is_floating_point() else b.cast(x, ir.DataType.INT64)
    return b.op("Trilu", x, diagonal, upper=int(b.source.op_type == "triu"))
