"""Pair the inputs and outputs of two models, which may be renamed or in the other layout."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import onnx_ir as ir

from inspector.compare.feeds import default_shapes
from inspector.compare.pairing.pairs import Counterpart, set_counterparts
from inspector.compare.pairing.twins import Twin, Twins, usual_orders
from inspector.errors import InspectorError
from inspector.graph.nodes import Dims, dims, name_of, numpy_type, shape_text
from inspector.graph.origins import origin_of, set_origin
from inspector.graph.permutations import Perm, permute
from inspector.workers.tensor_files import load_tensor


def _plain(value: ir.Value) -> str:
    return name_of(value).removesuffix(":0")


def _fitting_orders(source: tuple[int, ...], declared: Dims | None) -> list[Perm | None]:
    def fits(order: Perm | None) -> bool:
        shape = permute(source, order) if order else source
        return all(isinstance(a, str) or a == b for a, b in zip(declared or (), shape, strict=True))

    if declared is None:
        return [None]
    return list(filter(fits, usual_orders(len(source)))) if len(declared) == len(source) else []


def _in_other_layout(value: ir.Value) -> bool:
    """With dynamic sizes both layouts can fit, but a Conv that reads the input directly wants channels first."""
    return any(reader.op_type == "Conv" for reader in value.consumers())


def shapes_that_suit(source: ir.Graph, converted: ir.Graph) -> dict[str, tuple[int, ...]]:
    """A conversion often fixes sizes that its source leaves open, and random data must suit both."""
    shapes, defaults = {}, default_shapes(converted)
    pairs = zip(source.inputs, converted.inputs, strict=True) if len(source.inputs) == len(converted.inputs) else ()
    for value, in_order in pairs:
        other = next((each for each in converted.inputs if _plain(each) == _plain(value)), in_order)
        shape = defaults.get(name_of(other))
        own, theirs = dims(value) or (), dims(other) or ()
        if shape is not None and len(own) == len(theirs) and not _fitting_orders(shape, own):
            sides = zip(own, theirs, shape, strict=True)  # each may fix other dimensions
            shape = tuple(a if isinstance(a, int) and isinstance(b, str) else size for a, b, size in sides)
        if shape is not None and (orders := _fitting_orders(shape, dims(value))):
            shapes[name_of(value)] = permute(shape, orders[0]) if orders[0] else shape
    return shapes


def likeliest_order(twins: Twins, source: ir.Value, value: ir.Value) -> Perm | None:
    """For a pair that the user pins. Where the shapes allow both, a TensorFlow source is taken to be channels-last."""
    orders = _fitting_orders(twins.array(source).shape, dims(value))
    is_moved = len(orders) > 1 and orders[0] is None and twins.reference.source.is_channels_last
    return orders[int(is_moved)] if orders else None


def input_pairings(twins: Twins, graph: ir.Graph) -> Iterator[dict[ir.Value, Twin]]:
    """The likeliest first. Up to three renamed inputs that look alike may also have changed places."""
    paired = _pair_inputs(twins, graph)
    yield paired
    alike: dict[object, list[ir.Value]] = {}
    for value, twin in paired.items():
        if _plain(value) != _plain(twin.source):
            array = twins.array(twin.source, twin.axes)
            alike.setdefault((array.shape, array.dtype), []).append(value)
    for group in (group for group in alike.values() if len(group) <= 3):
        for order in list(itertools.permutations(group))[1:]:
            yield paired | {value: paired[other] for value, other in zip(group, order, strict=True)}


def _pair_inputs(twins: Twins, graph: ir.Graph) -> dict[ir.Value, Twin]:
    """By name, then in order among those whose shape and kind of dtype fit."""
    source = twins.reference.source
    free, paired = list(source.model.graph.inputs), {}
    named = {_plain(value) for value in free}
    for value in sorted(graph.inputs, key=lambda each: _plain(each) not in named):
        for other in [each for each in free if _plain(each) == _plain(value)] or free:
            array, dtype = twins.array(other), numpy_type(value)
            orders = _fitting_orders(array.shape, dims(value))
            if orders and (dtype is None or (dtype.kind == "f") == (array.dtype.kind == "f")):
                is_moved = len(orders) > 1 and source.is_channels_last and _in_other_layout(value)
                paired[value] = Twin(other, orders[1 if is_moved and orders[0] is None else 0])
                free.remove(other)
                break
        else:
            offered = ", ".join(
                f"{each.name} {shape_text(twins.array(each).shape)}" for each in source.model.graph.inputs
            )
            raise InspectorError(
                f"its input {value.name} {shape_text(dims(value))} fits none of the source's: {offered}."
            )
    return paired


def pair_outputs(
    twins: Twins, graph: ir.Graph, found: Mapping[ir.Value, Twin], results: Mapping[ir.Value, Path]
) -> dict[ir.Value, Twin]:
    """By name, then by value, then by shape, then by position. The layout counts unless the shape tells of another."""
    free, paired = list(twins.reference.source.model.graph.outputs), dict[ir.Value, Twin]()

    def orders(value: ir.Value, other: ir.Value) -> list[Perm | None]:
        is_known = other.name in twins.reference.files and value in results
        return _fitting_orders(twins.array(other).shape, load_tensor(results[value]).shape) if is_known else []

    def has_same_numbers(value: ir.Value, other: ir.Value) -> bool:
        twin = found.get(value)
        if (twin is None and value not in results) or other.name not in twins.reference.files:
            return False
        numbers = twins.array(twin.source) if twin else load_tensor(results[value])
        return twins.best(numbers, [other], [None], any_order=True) is not None

    for fits in (lambda a, b: _plain(a) == _plain(b), has_same_numbers, orders, lambda a, b: True):
        for value in (value for value in graph.outputs if value not in paired):
            if (other := next((each for each in free if fits(value, each)), None)) is not None:
                is_guess = (
                    len(graph.outputs) > 1 and _plain(value) != _plain(other) and not has_same_numbers(value, other)
                )
                paired[value] = Twin(other, next(iter(orders(value, other)), None), is_unsure=is_guess)
                free.remove(other)
    return paired


def mark_pairs(
    graph: ir.Graph, found: Mapping[ir.Value, Twin], inputs: Mapping[ir.Value, Twin], outputs: Mapping[ir.Value, Twin]
) -> None:
    """Give a conversion the origins that our own steps have, so that it is verified as they are."""
    for value in (*graph.inputs, *(value for node in graph for value in node.outputs)):
        twin = found.get(value)
        if value in outputs and not value.uses() and value not in inputs:
            twin = outputs[value]  # one row for an output, and by the stricter pairing
        origin = origin_of(twin.source) if twin else None
        set_origin(value, replace(origin, axes=twin.axes, is_unsure=twin.is_unsure) if origin and twin else None)
    for node in graph:
        node.meta["sources"] = tuple(origin.node for value in node.outputs if (origin := origin_of(value)))
    ends = [{name_of(v): Counterpart(name_of(t.source), t.axes) for v, t in side.items()} for side in (inputs, outputs)]
    set_counterparts(graph, ends[0], ends[1])
