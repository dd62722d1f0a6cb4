"""Split, and the slices and gathers that Split and Concat can do between them."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.target.builder import CHANNEL, NetBuilder, order_in, shape_of
from inspector.backends.mace.target.net import Shape, Tensor, View
from inspector.backends.mace.target.registry import rule
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_of
from inspector.graph.permutations import permute

_MOST_PIECES = 512
_WIDTH, _WIDTH_LAST = 2, (0, 1, 3, 2)


def _resized(shape: Shape, place: int, size: int) -> Shape:
    return (*shape[:place], size, *shape[place + 1 :])


def _split(b: NetBuilder, image: Tensor, place: int, sizes: Sequence[int]) -> list[View]:
    is_even = len(set(sizes)) == 1
    if len(sizes) == 1:
        return [View.of(image)]
    if b.net.is_gpu and place == CHANNEL and not is_even:  # its kernel would split evenly all the same
        turned = b.arranged(View(image, _WIDTH_LAST), permute(image.shape, _WIDTH_LAST))
        return [View(part.tensor, _WIDTH_LAST) for part in _split(b, turned, _WIDTH, sizes)]
    listed = None if is_even else b.weight(np.array(sizes, np.int32), "sizes")
    shapes = [_resized(image.shape, place, size) for size in sizes]
    return list(map(View.of, b.emit("Split", [image, listed], shapes, axis=place)))


@rule("Split")
def split(b: NetBuilder, node: ir.Node) -> list[View]:
    x = input_of(node)
    axis = attribute(node, "axis", 0) % len(shape_of(x))
    frame, sizes = b.frame(x, holding=[axis]), [shape_of(value)[axis] for value in node.outputs]
    parts = _split(b, b.image(x, frame), frame.index(axis), sizes)
    return [View(tensor, permute(perm, order_in(frame))) for tensor, perm in parts]


def _taken(b: NetBuilder, image: Tensor, place: int, cells: Sequence[int]) -> View:
    """Cuts wherever a run of neighbouring cells starts or ends, and joins the pieces that the runs are made of."""
    jumps = [(last + 1, first) for last, first in itertools.pairwise(cells) if first != last + 1]
    cuts = sorted({0, cells[0], cells[-1] + 1, image.shape[place], *itertools.chain(*jumps)})
    if len(jumps) >= _MOST_PIECES:
        raise Refused(f"MACE would have to split its input and join more than {_MOST_PIECES} pieces")
    pieces = dict(zip(cuts, _split(b, image, place, np.diff(cuts).tolist()), strict=False))
    chosen = [pieces[cell] for cell in cells if cell in pieces]
    if len(chosen) == 1:
        return chosen[0]
    first, perm = chosen[0]
    shape = _resized(first.shape, perm[place], len(cells))
    return View(b.op("Concat", [each.tensor for each in chosen], shape, axis=perm[place]), perm)


def picked(b: NetBuilder, x: ir.Value, cells: Mapping[int, Sequence[int]]) -> View:
    shape = shape_of(x)
    cells = {axis: each for axis, each in cells.items() if list(each) != list(range(shape[axis]))}
    frame = b.frame(x, holding=list(cells))
    image, perm = View.of(b.image(x, frame))
    for axis, each in cells.items():
        image, turn = _taken(b, image, perm[frame.index(axis)], each)
        perm = permute(turn, perm)
    return View(image, permute(perm, order_in(frame)))


@rule("Slice")
def slice_(b: NetBuilder, node: ir.Node) -> View:
    shape, kept = shape_of(input_of(node)), shape_of(node.outputs[0])
    starts, axes, steps = (b.constants.argument(node, name) for name in ("starts", "axes", "steps"))
    if starts is None or axes is None or steps is None:
        raise Refused("its bounds are computed at run time")
    cells = {}
    for axis, start, step in zip(axes or range(len(starts)), starts, steps or itertools.repeat(1), strict=False):
        first = min(max(start + shape[axis] if start < 0 else start, 0), shape[axis] - 1)
        cells[axis % len(shape)] = range(first, first + kept[axis] * step, step)
    return picked(b, input_of(node), cells)


@rule("Gather")
def gather(b: NetBuilder, node: ir.Node) -> View:
    indices, shape = b.constant(node.inputs[1], "list of indices"), shape_of(input_of(node))
    axis = attribute(node, "axis", 0) % len(shape)
    return picked(b, input_of(node), {axis: [range(shape[axis])[index] for index in indices.flat]})
