"""What a lowering rule works with: one source node, and a builder for what replaces it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.formats import rounding_of, set_rounding
from inspector.graph.nodes import Dims, attribute, dims, graph_of, is_read, name_of, rank, static_size
from inspector.graph.permutations import Perm, channels_first, inverse

INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)

Size = int | ir.Value
"""A size that is known now, or a one-element int64 vector that holds it at run time."""

KernelCache = dict[tuple[ir.Value, Perm], ir.Value]


class Lowering(Builder):
    """What a rule works with: the source node, its inputs, and a builder of ONNX nodes."""

    def __init__(self, editor: Editor, node: ir.Node, inputs: list[ir.Value], kernels: KernelCache) -> None:
        super().__init__(editor, node)
        self.source, self.inputs, self._kernels = node, inputs, kernels

    def attr(self, name: str, default: Any = None) -> Any:
        value = attribute(self.source, name, default)
        if value is None:
            raise Refused(f"its attribute {name} is missing")
        return value

    def wants(self, index: int) -> bool:
        """Whether anything reads this output."""
        return index < len(self.source.outputs) and is_read(self.source.outputs[index])

    def constant(self, index: int, what: str) -> np.ndarray:
        array = self.constants.get(self.inputs[index])
        if array is None:
            raise Refused(f"its {what} is computed at run time, and ONNX needs a constant")
        return array

    def ints(self, index: int, what: str) -> list[int]:
        return [int(item) for item in self.constant(index, what).flat]

    def rank(self, value: ir.Value) -> int:
        known = rank(value)
        if known is None:
            raise Refused(f"the rank of {value.name} is unknown; give its shape with --input or --feed")
        return known

    def static_shape(self, value: ir.Value, what: str) -> list[int]:
        shape = dims(value)
        if shape is None or static_size(shape) is None:
            raise Refused(f"the shape of its {what} is unknown")
        return [int(size) for size in shape]

    def shape(self, value: ir.Value) -> Dims:
        self.rank(value)
        return dims(value) or ()

    def int64(self, value: ir.Value) -> ir.Value:
        """ONNX takes sizes and axes as int64."""
        array = self.constants.get(value)
        if array is None:
            return self.cast(value, ir.DataType.INT64)
        return self.weight(array.astype(np.int64), f"{self.source.name}/indices")

    def as_vector(self, value: ir.Value) -> ir.Value:
        """A scalar or a vector of integers, as an int64 vector."""
        if rank(value) == 1:
            return self.int64(value)
        known = self.constants.ints(value)
        return self.op("Reshape", self.int64(value), [-1]) if known is None else self.vector(known)

    def weight(self, array: np.ndarray, name: str) -> ir.Value:
        return self.editor.weight(graph_of(self.source), array, name)

    def size(self, value: ir.Value, axis: int) -> Size:
        shape = dims(value)
        dim = None if shape is None else shape[axis]
        return dim if isinstance(dim, int) else self.op("Gather", self.op("Shape", value), [axis])

    def scalar(self, size: Size) -> Any:
        return size if isinstance(size, int) else self.op("Squeeze", size, axes=[0])

    def vector(self, sizes: Sequence[Size]) -> ir.Value:
        if all(isinstance(size, int) for size in sizes):
            return self.weight(np.array(sizes, np.int64), f"{self.source.name}/sizes")
        return self.op("Concat", *([size] if isinstance(size, int) else size for size in sizes), axis=0)

    def count_to(self, size: Size) -> ir.Value:
        return self.op("Range", 0, self.scalar(size), 1)

    def reordered(self, kernel: ir.Value, perm: Perm) -> ir.Value:
        """A constant is reordered at once, and stays shared if it was."""
        array = self.constants.get(kernel)
        if array is None:
            return self.transpose(kernel, perm)
        if (kernel, perm) not in self._kernels:
            self._kernels[kernel, perm] = self.weight(array.transpose(perm), name_of(kernel).removesuffix(":0"))
            if (rounding := rounding_of(kernel)) and (steps := rounding.steps):
                moved = replace(rounding, steps=lambda: np.broadcast_to(steps(), array.shape).transpose(perm))
                set_rounding(self._kernels[kernel, perm], moved)
        return self._kernels[kernel, perm]

    def matrices_transposed(self, value: ir.Value, rank: int) -> ir.Value:
        return self.reordered(value, (*range(rank - 2), rank - 1, rank - 2))

    def to_channels_first(self, value: ir.Value, rank: int, is_channels_last: bool = True) -> ir.Value:
        return self.transpose(value, channels_first(rank)) if is_channels_last else value

    def to_channels_last(self, value: ir.Value, rank: int, is_channels_last: bool = True) -> ir.Value:
        return self.transpose(value, inverse(channels_first(rank))) if is_channels_last else value
