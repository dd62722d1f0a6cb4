"""Which values are known without running the model, and what they hold. Nothing here changes the graph."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph import kernels, shape_values
from inspector.graph.external import readable
from inspector.graph.nodes import (
    attribute,
    dims,
    input_of,
    is_op,
    numpy_type,
    optional_input,
    present_inputs,
    rank,
    static_size,
    subgraphs,
)
from inspector.graph.onnx_ops import QUANTISERS, RANDOM, input_positions

MAX_EVALUATED_ELEMENTS = 2**28

# Evaluating a quantiser would undo the quantisation that the model's author chose.
_NEVER_CONSTANT = RANDOM | QUANTISERS | {"Dropout"}


class Constants:
    """Evaluates constant subgraphs and shape arithmetic on demand, and remembers the results."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self._is_constant: dict[ir.Value, bool] = {}
        self._arrays: dict[ir.Value, np.ndarray | None] = {}
        self._partials: dict[ir.Value, np.ndarray] = {}

    def is_constant(self, value: ir.Value) -> bool:
        if value not in self._is_constant:
            _resolve(value, self._is_constant, self._needed_to_classify, self._classify)
        return self._is_constant[value]

    def get(self, value: ir.Value | None) -> np.ndarray | None:
        """A constant's numbers. They may be shared with other steps: never write into them."""
        if value is None or not self.is_constant(value):
            return None
        if value not in self._arrays:
            _resolve(value, self._arrays, present_inputs, self._evaluate)
        return self._arrays[value]

    def ints(self, value: ir.Value | None) -> list[int] | None:
        array = self.get(value)
        return None if array is None else [int(item) for item in array.flat]

    def scalar(self, value: ir.Value | None) -> Any:
        """The number in a constant that has one element, else None."""
        if value is None or static_size(dims(value)) not in (1, None):
            return None
        array = self.get(value)
        return array.item() if array is not None and array.size == 1 else None

    def entries(self, value: ir.Value) -> list[Any] | None:
        """A short vector as far as it is known: numbers, symbols of dimensions, and None."""
        array = self._partial(value)
        return None if array is None else array.ravel().tolist()

    def argument(self, node: ir.Node, name: str) -> list[int] | None:
        """Integers given as an attribute or an input, whichever the opset has: [] if absent, None if computed."""
        index = input_positions(node.op_type, self.opset).get(name)
        if index is None:
            return list(attribute(node, name, ()))
        value = optional_input(node, index)
        return [] if value is None else self.ints(value)

    def pad_amounts(self, pad: ir.Node) -> list[int] | None:
        """A Pad's beginnings, then its ends, for every axis."""
        amounts, axes, count = self.argument(pad, "pads"), self.argument(pad, "axes"), rank(input_of(pad))
        if amounts is None or axes == []:
            return amounts
        if axes is None or count is None:
            return None
        full = [0] * (2 * count)
        for index, axis in enumerate(axes):
            full[axis % count], full[axis % count + count] = amounts[index], amounts[index + len(axes)]
        return full

    def clip_bounds(self, clip: ir.Node) -> tuple[float | None, float | None]:
        """A Clip's minimum and maximum, whichever way the opset gives them: infinite if absent, None if computed."""

        def bound(index: int, name: str, default: float) -> float | None:
            value = optional_input(clip, index)
            return attribute(clip, name, default) if value is None else self.scalar(value)

        return bound(1, "min", -math.inf), bound(2, "max", math.inf)

    def _partial(self, value: ir.Value) -> np.ndarray | None:
        if not self.is_constant(value):
            return self._partials[value] if value in self._partials else shape_values.unknown(value)
        if (static_size(dims(value)) or 0) > shape_values.MAX_ENTRIES:
            return None
        array = self.get(value)
        return array.astype(object) if array is not None and array.dtype.kind in "bi" else None

    def _needed_to_classify(self, node: ir.Node) -> list[ir.Value]:
        return [] if node.domain or node.op_type in ("Shape", "Size") else present_inputs(node)

    def _classify(self, value: ir.Value) -> None:
        node = value.producer()
        if node is None:
            self._is_constant[value] = value.const_value is not None and not value.is_graph_input()
            return
        constant, partials = False, None
        if is_op(node, "Shape", "Size"):
            measured = shape_values.of_shape(node)
            partials = None if measured is None else [measured]
        elif not node.domain and node.op_type not in _NEVER_CONSTANT:
            constant = all(self._is_constant[each] for each in present_inputs(node)) and not subgraphs(node)
            if not constant and node.op_type in shape_values.OPS:
                partials = self._follow_shape_arithmetic(node)
        self._is_constant.update(dict.fromkeys(node.outputs, constant))
        for output, partial in zip(node.outputs, partials or (), strict=False):
            if all(map(shape_values.is_known, partial.flat)):
                self._is_constant[output] = True
                self._arrays[output] = partial.astype(_shape_result_type(node, output))
            else:
                self._partials[output] = partial

    def _follow_shape_arithmetic(self, node: ir.Node) -> list[np.ndarray] | None:
        inputs = present_inputs(node)
        if node.op_type != "Concat" and not any(each in self._partials for each in inputs):
            return None
        known = {}
        for each in inputs:
            known[each] = self._partial(each)
            if known[each] is None:
                return None
        try:
            return shape_values.evaluate(node, [None if each is None else known[each] for each in node.inputs])
        except (ValueError, IndexError, TypeError):
            return None  # an invalid node, which running the model will report

    def _evaluate(self, value: ir.Value) -> None:
        node = value.producer()
        if node is None:
            self._arrays[value] = None if value.const_value is None else readable(value.const_value).numpy()
            return
        results: list[Any] = []
        fits = all((static_size(dims(output)) or 0) <= MAX_EVALUATED_ELEMENTS for output in node.outputs)
        if fits and all(self._arrays[each] is not None for each in present_inputs(node)):
            arguments = [None if each is None else self._arrays[each] for each in node.inputs]
            try:
                results = kernels.evaluate(node, arguments, self.opset)
            except Exception:  # the reference evaluator raises all kinds; the node then simply stays
                results = []
        for index, output in enumerate(node.outputs):
            result, dtype = results[index] if index < len(results) else None, numpy_type(output)
            self._arrays[output] = result if result is None or dtype is None else result.astype(dtype, copy=False)


def _shape_result_type(node: ir.Node, output: ir.Value) -> Any:
    """Shape inference asks for values before it has typed them."""
    if (dtype := numpy_type(output)) is not None:
        return dtype
    if node.op_type == "Cast":
        return ir.DataType(attribute(node, "to")).numpy()
    if node.op_type in ("Shape", "Size", "Equal"):
        return bool if node.op_type == "Equal" else np.int64
    return numpy_type(present_inputs(node)[-1 if node.op_type == "Where" else 0]) or np.int64


def _resolve(
    value: ir.Value,
    done: dict[ir.Value, Any],
    needs: Callable[[ir.Node], list[ir.Value]],
    compute: Callable[[ir.Value], None],
) -> None:
    """Compute `value` after what it needs. Graphs are far deeper than Python's stack."""
    pending = [value]
    while pending:
        current = pending[-1]
        if current in done:
            pending.pop()
            continue
        node = current.producer()
        missing = [each for each in needs(node) if each not in done] if node is not None else []
        if missing:
            pending += missing
        else:
            compute(pending.pop())
