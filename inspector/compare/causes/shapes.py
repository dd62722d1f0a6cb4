"""A size that the source leaves open, and the conversion has fixed at that of its example input."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.fault import Fault
from inspector.compare.causes.registry import Attempts, Fix, layer_cause
from inspector.compare.excerpts import compute_ours
from inspector.graph.builder import Builder
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Editor
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import (
    dependencies,
    input_of,
    is_op,
    name_of,
    present_inputs,
    shape_text,
    static_shape,
    upstream,
)
from inspector.graph.origins import origin_of

_MOST_COMPUTED = 8
_LEADING = ((0,), (1,), (0, 1))

Sizes = list[int | None]
"""None for one that is computed."""


@layer_cause()
def baked_shape(fault: Fault) -> Attempts:
    source = fault.context.trial.reference.source
    is_open = static_shape(source.tensors[fault.pair.source]) is None and None in map(static_shape, source.graph.inputs)
    if fault.is_misshapen and is_open:
        yield from _reshapes(fault)
        yield from _constants(fault)


def _reshapes(fault: Fault) -> Attempts:
    """Each alone. Then all of them alike, as those of queries, keys and values must be."""
    entries = {
        node: fault.context.scope.constants.entries(input_of(node, 1))
        for node in fault.nearby
        if is_op(node, "Reshape")
    }
    fixed = {node: [size if isinstance(size, int) else None for size in each] for node, each in entries.items() if each}
    options = [{node: other} for node, sizes in fixed.items() for other in _freed(sizes)]
    for axes in _LEADING:
        options.append({node: _copying(sizes, axes) for node, sizes in fixed.items() if _copying(sizes, axes) != sizes})
    for shapes in (each for index, each in enumerate(options) if each and each not in options[:index]):
        first, others = next(iter(shapes)), len(shapes) - 1
        baked = " and ".join(str(old) for old, new in zip(fixed[first], shapes[first], strict=True) if old != new)
        shape = ", ".join("?" if size is None else str(size) for size in fixed[first])
        sentence = f"{first.name} reshapes to [{shape}], and so fixes at {baked} what the source leaves open"
        sentence += f", as {'does 1' if others == 1 else f'do {others}'} more beside it" * bool(others)
        change = partial(_set_shapes, {name_of(node): sizes for node, sizes in shapes.items()})
        yield fault.taking_in(shapes), Fix("baked-shape", name_of(first), sentence, change)


def _copying(sizes: Sizes, axes: tuple[int, ...]) -> Sizes:
    """A 0 takes the input's size. The last axis holds features, and stays."""
    return [
        0 if axis in axes and (size or 0) > 0 and axis < len(sizes) - 1 else size for axis, size in enumerate(sizes)
    ]


def _freed(sizes: Sizes) -> Iterator[Sizes]:
    for axis in (axis for axis, size in enumerate(sizes) if size and -1 not in sizes):
        yield [-1 if index == axis else size for index, size in enumerate(sizes)]
    yield from (other for axes in _LEADING if (other := _copying(sizes, axes)) != sizes)


def _set_shapes(shapes: Mapping[str, Sizes], editor: Editor, _: ir.Node) -> None:
    for node in [node for node in editor.model.graph if node.name in shapes]:
        sizes = shapes[name_of(node)]
        numbers, are_computed = (
            np.array([size or 0 for size in sizes], np.int64),
            np.array([size is None for size in sizes]),
        )
        shape = (
            Builder(editor, node).op("Where", are_computed, input_of(node, 1), numbers) if None in sizes else numbers
        )
        editor.set_input(node, 1, shape, "shape")
        editor.set_attributes(node, allowzero=None)
    editor.shapes_are_stale = True


def _constants(fault: Fault) -> Attempts:
    """Positions and causal masks: the source works them out from a size, and the conversion stores them."""
    constants, computed = fault.context.scope.constants, list(_computed_from_sizes(fault))
    for node in fault.nodes:
        for index, stored in enumerate(map(constants.get, node.inputs)):
            for array in computed if stored is not None else ():
                if stored is not None and array.ndim == stored.ndim and array.dtype.kind == stored.dtype.kind:
                    has, right = (_text(each, array.shape == stored.shape) for each in (stored, array))
                    sentence = f"{node.name} reads a constant {has}; the source works it out from a size, here {right}"
                    change = partial(_set_constant, index, array.astype(stored.dtype))
                    yield fault, Fix("baked-shape", name_of(node), sentence, change, is_for_this_sample=True)


def _text(array: np.ndarray, by_value: bool) -> str:
    return str(array.tolist()) if by_value and array.size <= _MOST_COMPUTED else f"of {shape_text(array.shape)}"


def _computed_from_sizes(fault: Fault) -> Iterator[np.ndarray]:
    trial, facts = fault.context.trial, fault.context.facts
    model, own = facts.lowered_stage.model, facts.counterparts(fault.source_nodes)
    varying = data_dependent(model)
    read = (value for each in own if each.node.graph is model.graph for value in present_inputs(each.node))
    starts = {value for value in varying if (origin := origin_of(value)) and origin.tensor in trial.reference.files}
    for value in [each for each in dict.fromkeys(read) if each not in varying and _reads_a_size(each)][:_MOST_COMPUTED]:
        if (array := compute_ours(trial, model, value, starts)) is not None:
            yield array


def _reads_a_size(value: ir.Value) -> bool:
    measures = (node for node in upstream([value]) if Kind.MEASURE in kind_of(node))
    return any(static_shape(each) is None for node in measures for each in dependencies(node))


def _set_constant(index: int, array: np.ndarray, editor: Editor, node: ir.Node) -> None:
    editor.set_input(node, index, array)
