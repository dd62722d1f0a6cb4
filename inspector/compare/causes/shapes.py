"""A size that the source leaves open, and the conversion has fixed at that of its example input."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.fault import Fault
from inspector.compare.causes.registry import Attempts, Fix, layer_cause
from inspector.compare.excerpts import compute_ours
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Editor
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import dependencies, is_op, name_of, present_inputs, shape_text, static_shape, upstream
from inspector.graph.origins import origin_of

_MOST_COMPUTED = 8


@layer_cause()
def baked_shape(fault: Fault) -> Attempts:
    source = fault.setting.trial.reference.source
    is_open = static_shape(source.tensors[fault.pair.source]) is None and None in map(static_shape, source.graph.inputs)
    if fault.is_misshapen and is_open:
        yield from _reshapes(fault)
        yield from _constants(fault)


def _reshapes(fault: Fault) -> Attempts:
    """Each alone. Then all of them alike, as those of queries, keys and values must be."""
    nodes = [node for node in fault.nearby if is_op(node, "Reshape")]
    fixed = {node: sizes for node in nodes if (sizes := fault.setting.scope.constants.ints(node.inputs[1]))}
    options = [{node: other} for node, sizes in fixed.items() for other in _freed(sizes)]
    for axes in ((0,), (1,), (0, 1)):
        options.append({node: _copying(sizes, axes) for node, sizes in fixed.items() if _copying(sizes, axes) != sizes})
    for shapes in (each for index, each in enumerate(options) if each and each not in options[:index]):
        first, others = next(iter(shapes)), len(shapes) - 1
        baked = dict.fromkeys(str(old) for old, new in zip(fixed[first], shapes[first], strict=True) if old != new)
        sentence = f"{first.name} reshapes to {fixed[first]}, and so fixes at {' and '.join(baked)} what the source "
        sentence += "leaves open" + f". So {'does 1' if others == 1 else f'do {others}'} more beside it" * bool(others)
        change = partial(_set_shapes, {name_of(node): shape for node, shape in shapes.items()})
        yield fault.taking_in(shapes), Fix("baked-shape", name_of(first), sentence, change)


def _copying(sizes: list[int], axes: tuple[int, ...]) -> list[int]:
    """A 0 takes the input's size. The last axis holds features, and stays."""
    return [0 if axis in axes and size > 0 and axis < len(sizes) - 1 else size for axis, size in enumerate(sizes)]


def _freed(sizes: list[int]) -> Iterator[list[int]]:
    for axis in range(len(sizes)) if -1 not in sizes else ():
        yield [-1 if index == axis else size for index, size in enumerate(sizes)]
    yield from (other for axes in ((0,), (1,), (0, 1)) if (other := _copying(sizes, axes)) != sizes)


def _set_shapes(shapes: Mapping[str, list[int]], editor: Editor, _: ir.Node) -> None:
    for node in [node for node in editor.model.graph if node.name in shapes]:
        editor.set_input(node, 1, np.array(shapes[name_of(node)], np.int64), "shape")
        editor.set_attributes(node, allowzero=None)
    editor.shapes_are_stale = True


def _constants(fault: Fault) -> Attempts:
    """Positions and causal masks: the source works them out from a size, and the conversion stores them."""
    constants, computed = fault.setting.scope.constants, list(_computed_from_sizes(fault))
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
    trial, facts = fault.setting.trial, fault.setting.facts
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
