"""An NNIR graph while it is being put together: its names, its four-axis shapes and its weights."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir import format as nnir
from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.nodes import element_type, name_of, type_text
from inspector.names import Names
from inspector.passes.legalise.spelling import sizes

_PREFIX = "t_"
"""Keeps a name clear of C++'s keywords, the generator's variables and Windows' device names."""
_LONGEST_NAME = 96


def four_axes(shape: Sequence[int]) -> tuple[int, ...]:
    """Trailing ones are added, and axes past the fourth are merged into it."""
    return (*(*shape, 1, 1, 1)[:3], math.prod(shape[3:]))


class Draft:
    """An NNIR graph in the making, with the step's tensor that each of its own holds."""

    def __init__(self, constants: Constants) -> None:
        self.constants, self.graph = constants, nnir.Graph()
        self.weights: dict[str, np.ndarray] = {}
        self.names: dict[ir.Value, str] = {}
        """Of the step's tensors that the file computes or is given."""
        self.notes: list[str] = []
        self._folded_names = Names()
        self._forms: dict[tuple[Any, ...], str] = {}

    def declare(self, kind: str, label: str, shape: Sequence[int]) -> str:
        wanted = _PREFIX + "_".join(re.findall(r"[A-Za-z0-9]+", label))[-_LONGEST_NAME:].strip("_")
        wanted = wanted.rstrip("_") if wanted != _PREFIX else f"{_PREFIX}unnamed"
        name = wanted + self._folded_names.claim(wanted.lower())[len(wanted) :]
        self.graph.tensors[name] = nnir.Tensor(kind, name, tuple(shape))
        return name

    def place(self, value: ir.Value, shape: Sequence[int] | None = None) -> str:
        """Declare one of the step's tensors."""
        kind = "input" if value.is_graph_input() else "output" if value.is_graph_output() else "local"
        self.names[value] = self.declare(kind, name_of(value), shape or shape_of(value))
        return self.names[value]

    def array(self, value: ir.Value, role: str) -> np.ndarray:
        array = self.constants.get(value)
        if array is None:
            raise Refused(f"NNIR needs its {role} to be constant")
        return array

    def weight(self, value: ir.Value, array: np.ndarray, *form: Any) -> str:
        """A constant, arranged as `array`. Its readers share it if they ask for the same shape and `form`."""
        key = (value, array.shape, *form)
        if key not in self._forms:
            self._forms[key] = self.declare("initializer", name_of(value), array.shape)
            self.weights[self._forms[key]] = array
        return self._forms[key]

    def row(self, value: ir.Value, role: str) -> str:
        """A constant with one number for each channel."""
        return self.weight(value, self.array(value, role).reshape(1, -1))

    def read(self, value: ir.Value, shape: Sequence[int] | None = None) -> str:
        own = shape_of(value)
        shape = tuple(shape or own)
        if (array := self.constants.get(value)) is not None:
            return self.weight(value, array.reshape(shape))
        name = self.names.get(value) or self.place(value)  # its producer was refused
        if shape != own and (value, shape) not in self._forms:
            self._forms[value, shape] = self.declare("local", f"{value.name} reshaped", shape)
            self.add("reshape", [name], [self._forms[value, shape]], shape=shape)
        return name if shape == own else self._forms[value, shape]

    def write(self, op: str, inputs: list[str], value: ir.Value, via: Sequence[int] = (), **attributes: Any) -> None:
        """`via` is the shape that the op gives, if it has to be reshaped into the value's."""
        if via and tuple(via) != shape_of(value):
            inner = self.declare("local", f"{value.name} {op}", via)
            self.add(op, inputs, [inner], **attributes)
            op, inputs, attributes = "reshape", [inner], {"shape": shape_of(value)}
        self.add(op, inputs, [self.place(value)], **attributes)

    def add(self, op: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        self.graph.nodes.append(nnir.Node(op, inputs, outputs, attributes))


def shape_of(value: ir.Value) -> tuple[int, ...]:
    if element_type(value) != ir.DataType.FLOAT:
        raise Refused(f"{value.name} is {type_text(value)}, and the NNIR target takes float32 only")
    if 0 in sizes(value):
        raise Refused(f"{value.name} is empty")
    return four_axes(sizes(value))
