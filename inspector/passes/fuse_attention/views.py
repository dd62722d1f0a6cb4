"""One set of queries, keys, values or results, as each of the tensors that hold it on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import onnx_ir as ir

from inspector.graph.constants import Constants
from inspector.graph.nodes import Dim, attribute, dims, input_of, is_op, only_reader, produced_by, static_size
from inspector.graph.onnx_ops import RESHAPES
from inspector.graph.permutations import inverse, permute
from inspector.passes.recognising import number

Axes = tuple[str, ...]
"""What each axis runs over: B the batch, H the heads, S the sequence, D a head's features, or several of these."""

BY_HEAD, BY_POSITION, PACKED = tuple("BHSD"), tuple("BSHD"), ("B", "S", "HD")


@dataclass(frozen=True)
class View:
    """A tensor with its axes named."""

    value: ir.Value
    axes: Axes
    sizes: dict[str, Dim]
    scale: float = 1.0
    """What it is multiplied by on its way to the product."""
    nodes: tuple[ir.Node, ...] = ()
    """Those on that way, from the product on."""

    @classmethod
    def of(cls, value: ir.Value, axes: Axes) -> "View":
        """A product of three axes has one head."""
        sizes = dict(zip(axes, dims(value) or (), strict=True))
        return cls(value, axes if "H" in sizes else tuple(each.replace("D", "HD") for each in axes), {"H": 1} | sizes)

    def then(self, node: ir.Node, value: ir.Value, axes: Axes) -> "View":
        """An axis that a reshape has proven to be another's may have a size or a symbol of its own."""
        own = {axis: size for axis, size in zip(axes, dims(value) or (), strict=True) if len(axis) == 1}
        fixed = {axis: size for axis, size in self.sizes.items() if isinstance(size, int)}
        return replace(self, value=value, axes=axes, sizes=self.sizes | own | fixed, nodes=(*self.nodes, node))


def scaling(constants: Constants, node: ir.Node | None) -> tuple[ir.Value, float] | None:
    """The tensor that a node multiplies by a number, and the number."""
    if node is None or not is_op(node, "Mul", "Div"):
        return None
    for index in (0, 1) if node.op_type == "Mul" else (0,):
        if factor := number(constants, input_of(node, 1 - index), input_of(node, index)):
            return input_of(node, index), factor if node.op_type == "Mul" else 1 / factor
    return None


def views_above(view: View | None, constants: Constants, is_scaled: bool, is_shared: bool) -> Iterator[View]:
    """With `is_scaled`, back through products with a number. With `is_shared`, through the repeating of heads."""
    while view is not None:
        yield view
        node = view.value.producer()
        if node is None or node.domain or not node.inputs:
            return
        if is_scaled and (scaled := scaling(constants, node)) and scaled[1] > 0:
            view = replace(view.then(node, scaled[0], view.axes), scale=view.scale * scaled[1])
        else:
            view = (_unrepeated(view, node) if is_shared else None) or _across(view, node, input_of(node))


def views_below(view: View | None) -> Iterator[View]:
    while view is not None:
        yield view
        node = only_reader(view.value)
        view = _across(view, node, node.outputs[0]) if node and node.inputs[0] is view.value else None


def _across(view: View, node: ir.Node, other: ir.Value) -> View | None:
    """On the other side of a Transpose or a reshape."""
    if (shape := dims(other)) is None:
        return None
    if is_op(node, "Transpose"):
        perm = tuple(attribute(node, "perm", range(len(shape))[::-1]))
        return view.then(node, other, permute(view.axes, perm if other.producer() is node else inverse(perm)))
    axes = _regrouped(view, list(shape)) if is_op(node, *RESHAPES) else None
    return view.then(node, other, axes) if axes else None


def _regrouped(view: View, shape: list[Dim]) -> Axes | None:
    """Sizes are matched from both ends. One axis that is left over takes the rest."""
    letters, ends = "".join(view.axes), dict[int, list[str]]()
    for end in (-1, 0):
        ends[end] = []
        while len(shape) > 1:
            parts = (letters[-count:] if end else letters[:count] for count in range(1, len(letters)))
            if (part := next((each for each in parts if _size(view, each) == shape[end]), None)) is None:
                break
            letters = letters.removesuffix(part) if end else letters.removeprefix(part)
            ends[end].append(part)
            shape.pop(end)
    return (*ends[0], letters, *ends[-1][::-1]) if len(shape) == 1 else None


def _size(view: View, letters: str) -> Dim | None:
    return view.sizes[letters] if len(letters) == 1 else static_size(view.sizes[each] for each in letters)


def _unrepeated(view: View, last: ir.Node) -> View | None:
    """Grouped queries: each head is given a new axis after it, stretched along that, and merged with it."""
    if "H" not in view.axes:
        return None
    at, shape = view.axes.index("H"), dims(view.value) or ()
    stretch = produced_by(input_of(last), "Expand", "Tile") if is_op(last, "Reshape") else None
    first = stretch and produced_by(input_of(stretch), "Unsqueeze", "Reshape")
    if stretch is None or first is None:
        return None
    given, spread, wide = (dims(each) or () for each in (input_of(first), first.outputs[0], stretch.outputs[0]))
    if len(given) != len(shape) or spread != (*given[: at + 1], 1, *given[at + 1 :]) or len(wide) != len(spread):
        return None
    if not isinstance(shape[at], int) or wide[at] != given[at] or static_size(wide[at : at + 2]) != shape[at]:
        return None
    others = ((each[:at] + each[at + skipped :]) for each, skipped in ((given, 1), (wide, 2), (shape, 1)))
    if any(len({size for size in sizes if isinstance(size, int)}) > 1 for sizes in zip(*others, strict=True)):
        return None
    sizes = view.sizes | {axis: size for axis, size in zip(view.axes, given, strict=True) if len(axis) == 1}
    return replace(view, value=input_of(first), sizes=sizes, nodes=(*view.nodes, last, stretch, first))
