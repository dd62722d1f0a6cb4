"""Sizes for the dimensions that a model leaves open."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.boundary import declared_shapes
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import all_nodes, dims, is_float, name_of

Shapes = dict[str, tuple[int, ...]]
FixedSizes = Mapping[str, Sequence[int | None]]
"""By input, the sizes that must be kept though the source leaves them open."""


class Sizes(NamedTuple):
    """What to give the open dimensions of each input, in their order."""

    batch: int
    sides: tuple[int, ...]
    """Of floats, which are mostly images and sounds."""
    lengths: tuple[int, ...]
    """Of integers, which are mostly tokens."""


USUAL = Sizes(1, (64, 96, 128, 160), (64, 96, 128, 160))  # sides that differ, and survive five halvings
SHORT = Sizes(1, (64, 96, 128, 160), (7, 5))  # a table of positions may end before 64
ALIKE = Sizes(1, (64,), (64,))  # inputs may have to share a size, and not say so
SMALL = Sizes(1, (8,), (8,))
OTHER = Sizes(3, (96, 64, 32), (12, 9))
OTHER_ALIKE = Sizes(3, (32,), (12,))
ODD = Sizes(2, (71, 45, 37), (7, 5))


def shapes_at(graph: ir.Graph, sizes: Sizes = USUAL, fixed: FixedSizes | None = None) -> Shapes:
    """For the inputs whose rank is known. Dimensions that are named alike get one size."""
    chosen: dict[object, int] = {}
    for value in graph.inputs:
        for (key, _), size in zip(_dimensions(graph, value), (fixed or {}).get(name_of(value), ()), strict=False):
            if size is not None:
                chosen.setdefault(key, size)
    shapes = {}
    for value in sorted((each for each in graph.inputs if dims(each) is not None), key=is_float):
        usual, shape = itertools.cycle(sizes.sides if is_float(value) else sizes.lengths), []
        own = (fixed or {}).get(name_of(value), ())
        for axis, (key, is_batch) in enumerate(_dimensions(graph, value)):
            size = key if isinstance(key, int) else chosen.setdefault(key, sizes.batch if is_batch else next(usual))
            shape.append((own[axis] if axis < len(own) else None) or size)
        shapes[name_of(value)] = tuple(shape)
    return {name: shapes[name] for name in map(name_of, graph.inputs) if name in shapes}


def _dimensions(graph: ir.Graph, value: ir.Value) -> list[tuple[object, bool]]:
    """Each as its size or what it is known by, and whether it is the batch."""
    shape, names, found = (
        dims(value) or (),
        list(declared_shapes(graph).get(name_of(value), ())),
        list[tuple[object, bool]](),
    )
    is_picture = list(shape[2:]) == [3] and not any(isinstance(dim, int) for dim in shape[:2]) and _resizes(graph)
    for axis, dim in enumerate(shape):
        name = names[axis] if axis < len(names) and isinstance(names[axis], str) else None
        key = (name, names[:axis].count(name)) if name else (value.name, axis)  # exporters also repeat one name
        is_batch = (axis == 0 and len(shape) > 1 and not is_picture) or "batch" in str(name).lower()
        found.append((dim if isinstance(dim, int) else key, is_batch))
    return found


def _resizes(graph: ir.Graph) -> bool:
    return any(Kind.RESAMPLING in kind_of(node) for node in all_nodes(graph))


def sizes_text(graph: ir.Graph, tried: Iterable[Mapping[str, Sequence[int]]]) -> list[str]:
    """Such as "batch 1 and 3" and "length 7 and 12", for the dimensions that are open."""
    found: dict[str, set[tuple[int, ...]]] = {}
    for shapes in tried:
        for value in (value for value in graph.inputs if value.name in shapes):
            sized = zip(_dimensions(graph, value), shapes[name_of(value)], strict=False)
            open_sizes = [(is_batch, size) for (key, is_batch), size in sized if not isinstance(key, int)]
            found.setdefault("batch", set()).update((size,) for is_batch, size in open_sizes if is_batch)
            if rest := tuple(size for is_batch, size in open_sizes if not is_batch):
                found.setdefault("length" if len(rest) == 1 else "size", set()).add(rest)
    return [f"{title} {_listed(sorted(sizes))}" for title, sizes in found.items() if sizes]


def _listed(sizes: list[tuple[int, ...]]) -> str:
    *first, last = ("×".join(map(str, each)) for each in sizes)
    if len(first) > 3:
        return f"{first[0]} to {last}"
    return f"{', '.join(first)} and {last}" if first else last
