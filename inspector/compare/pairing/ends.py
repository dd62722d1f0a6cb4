"""Pair the inputs and outputs of two models, which may be renamed or in the other layout."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import onnx_ir as ir

from inspector.compare.pairing.lookup import Lookup, usual_orders
from inspector.compare.pairing.pairs import Pairing
from inspector.compare.reference import Source
from inspector.errors import InspectorError
from inspector.graph.formats import format_of
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import Dim, dependencies, dims, is_float, name_of, shape_text, upstream
from inspector.graph.origins import Origin
from inspector.graph.permutations import Perm, channels_first, inverse, permute
from inspector.lowering import is_channels_last
from inspector.workers.sketch import Sketch

Shape = Sequence[Dim] | None


def _plain(name: str | None) -> str:
    return (name or "").removesuffix(":0")


def fitting_orders(source: Shape, converted: Shape) -> list[Perm | None]:
    def fits(order: Perm | None) -> bool:
        sizes = zip(permute(source or (), order) if order else source or (), converted or (), strict=True)
        return all(isinstance(a, str) or isinstance(b, str) or a == b for a, b in sizes)

    if source is None or converted is None:
        return [None]
    return list(filter(fits, usual_orders(len(source)))) if len(source) == len(converted) else []


def fixed_sizes(source: Source, graph: ir.Graph, inputs: Mapping[str, Origin]) -> dict[str, list[int | None]]:
    """A conversion often fixes sizes that its source leaves open, and our samples must suit both."""
    fixed: dict[str, list[int | None]] = {}
    for value in graph.inputs:
        if (origin := inputs.get(name_of(value))) and (shape := dims(value)):
            own = dims(source.tensors[origin.tensor]) or ()
            shape = permute(shape, inverse(origin.axes)) if origin.axes else shape
            sizes = [b if isinstance(a, str) and isinstance(b, int) else None for a, b in zip(own, shape, strict=False)]
            fixed |= {origin.tensor: sizes} if any(sizes) else {}
    return fixed


def pair_inputs(source: Source, graph: ir.Graph, shapes: Mapping[str, Shape] | None = None) -> dict[str, Origin]:
    """By name, then in order among those whose shape and kind of dtype fit. One that no output needs may be extra."""
    shapes = shapes or {name_of(value): dims(value) for value in source.graph.inputs}
    free, paired = list(source.graph.inputs), {}
    named = {_plain(value.name) for value in free}
    used = {value for node in upstream(graph.outputs) for value in dependencies(node)}.union(graph.outputs)
    for value in sorted(graph.inputs, key=lambda each: (_plain(each.name) not in named, each not in used)):
        for other in [each for each in free if _plain(each.name) == _plain(value.name)] or free:
            orders = fitting_orders(shapes[name_of(other)], dims(value))
            if orders and (
                value.type is None or is_float(value) == is_float(other) or (format_of(value) and is_float(other))
            ):
                paired[name_of(value)] = Origin(name_of(other), _likeliest_order(source, value, orders))
                free.remove(other)
                break
        else:
            if value in used:
                offered = ", ".join(f"{name} {shape_text(shapes[name])}" for name in map(name_of, source.graph.inputs))
                own = f"{value.name} {shape_text(dims(value))}"
                raise InspectorError(f"its input {own} fits none of the source's: {offered}.")
    return paired


def _likeliest_order(source: Source, value: ir.Value, orders: list[Perm | None]) -> Perm | None:
    """With dynamic sizes several layouts can fit, but a convolution that reads the input wants its framework's."""
    domains = [reader.domain for reader in value.consumers() if Kind.CONVOLUTION in kind_of(reader)]
    if not domains or is_channels_last(domains) == source.file.is_channels_last:
        return orders[0]
    moved = channels_first(len(dims(value) or ()))
    moved = moved if source.file.is_channels_last else inverse(moved)
    return moved if moved in orders else orders[0]


def input_pairings(lookup: Lookup, graph: ir.Graph) -> Iterator[dict[str, Origin]]:
    """The likeliest first. Up to three renamed inputs that look alike may also have changed places."""
    reference = lookup.reference
    yield (paired := pair_inputs(reference.source, graph, reference.shapes))
    alike: dict[object, list[str]] = {}
    for name, origin in paired.items():
        if _plain(name) != _plain(origin.tensor):
            alike.setdefault((lookup.shape(origin), reference.dtypes[origin.tensor]), []).append(name)
    for group in (group for group in alike.values() if len(group) <= 3):
        for order in list(itertools.permutations(group))[1:]:
            yield paired | {name: paired[other] for name, other in zip(group, order, strict=True)}


def pair_outputs(
    lookup: Lookup, graph: ir.Graph, found: Mapping[ir.Value, Origin], sketches: Mapping[ir.Value, Sketch], limit: float
) -> dict[str, Origin]:
    """By name, then by value, then by shape, then by position. The layout counts unless the shape tells of another."""
    shapes = lookup.reference.shapes
    free, paired = list(dict.fromkeys(map(name_of, lookup.reference.source.graph.outputs))), dict[str, Origin]()

    def is_namesake(value: ir.Value, other: str) -> bool:
        return _plain(value.name) == _plain(other)

    def has_same_numbers(value: ir.Value, other: str) -> bool:
        sketch = lookup.sketch(found[value].tensor) if value in found else sketches.get(value)
        origins = lookup.arrangements(other, sketch.shape) if sketch and other in shapes else ()
        return sketch is not None and any(lookup.distance(sketch, each) <= limit for each in origins)

    def orders(value: ir.Value, other: str) -> list[Perm | None]:
        shape = sketches[value].shape if value in sketches else lookup.shape(found[value]) if value in found else None
        return fitting_orders(shapes[other], shape) if other in shapes and shape is not None else []

    for fits in (is_namesake, has_same_numbers, orders, lambda a, b: True):
        for value in (value for value in graph.outputs if value.name not in paired):
            if (other := next((each for each in free if fits(value, each)), None)) is not None:
                is_guess = (
                    len(graph.outputs) > 1 and not is_namesake(value, other) and not has_same_numbers(value, other)
                )
                paired[name_of(value)] = Origin(other, next(iter(orders(value, other)), None), is_unsure=is_guess)
                free.remove(other)
    return paired


def moved_ends(source: ir.Graph, converted: ir.Graph, pairing: Pairing) -> list[tuple[str, bool]]:
    """The inputs and outputs that neither their names nor their places lead to, each with whether that is a doubt.

    It is one in a file that numbers its ends, since the caller has nothing else to go by.
    """
    inputs = {name: origin.tensor for name, origin in pairing.inputs.items()}
    outputs = {pair.converted: pair.source for pair in pairing.pairs if pair.is_output and pair.node is not None}
    found, is_numbered = [], converted.meta.get("has_numbered_ends", False)
    for side, paired, ours, theirs in (
        ("input", inputs, source.inputs, converted.inputs),
        ("output", outputs, source.outputs, converted.outputs),
    ):
        own = [value.name for value in ours if side == "output" or value.name in paired.values()]
        for place, name in enumerate(map(name_of, theirs)):
            if name in paired and _plain(paired[name]) not in name and own[place : place + 1] != [paired[name]]:
                found.append((f"its {side} {name} stands for the source's {paired[name]}", is_numbered))
    return found
