"""Arithmetic that is written once for NumPy, and becomes nodes where a number is known only at run time."""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder

_OPS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.minimum: "Min",
    np.maximum: "Max",
    np.floor: "Floor",
    np.ceil: "Ceil",
}


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """A float32 tensor of the graph. A ufunc on it adds a node."""

    def __init__(self, builder: Builder, value: ir.Value) -> None:
        self._builder, self.value = builder, builder.cast(value, ir.DataType.FLOAT)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "Traced":
        inputs = (each.value if isinstance(each, Traced) else np.asarray(each, np.float32) for each in operands)
        return Traced(self._builder, self._builder.op(_OPS[ufunc], *inputs))


def operand(builder: Builder, numbers: Any, dtype: ir.DataType) -> ir.Value | np.ndarray:
    """Numbers or a `Traced`, as an input for a node."""
    return builder.cast(numbers.value, dtype) if isinstance(numbers, Traced) else np.asarray(numbers, dtype.numpy())
