"""The wiring of a .mnn file, which is a FlatBuffer, and edits that leave the rest of its bytes where they are.

MNN's own JSON form keeps six decimals of each weight, so a trip through it would give another model.
"""

import math
import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from inspector.errors import InspectorError
from inspector.names import Names

# The positions of the fields that we read, by table.
_NET_OPS, _NET_OUTPUTS, _NET_TENSORS, _NET_SUBGRAPHS = 3, 4, 7, 10
_SUBGRAPH_OPS = 4
_OP_INPUTS, _OP_SETTINGS, _OP_OUTPUTS, _OP_TYPE, _OP_EXTERNAL_PATH = 0, 2, 4, 5, 7
_INPUT_DIMS, _INPUT_DTYPE, _INPUT_LAYOUT = 0, 1, 2
_CONVOLUTION_WEIGHTS, _CONVOLUTION_PACKED, _CONVOLUTION_EXTERNAL = 1, 3, 6
_CONVOLUTION_COMMON, _COMMON_RELU, _COMMON_RELU6 = 0, 12, 13
_BINARY_KIND, _BINARY_ACTIVATION = 0, 2
_RELU_SLOPE, _CLIP_LOW, _CLIP_HIGH = 0, 0, 1
_PACKED_KIND = 2
_REPACK_FROM, _REPACK_TO = 0, 1

_BINARY, _RELU, _CLIP, _REPACK = 7, 69, 70, 129
_EXTREMES = {8: "Min", 9: "Max"}

_CONVOLUTIONS = {12: "Conv", 13: "Conv", 17: "ConvTranspose", 18: "ConvTranspose"}
_OP_TYPES = _CONVOLUTIONS | {33: "Gemm", 39: "MatMul", 106: "MatMul", 66: "Shape", 80: "Shape", 82: "Size", 34: "Input"}
_OP_TYPES |= dict.fromkeys((26, 28, 73, 90, 107), "Reshape") | {_RELU: "Relu", _CLIP: "Clip"}
_DTYPES = {1: "float32", 2: "float32", 4: "uint8", 6: "int8", 19: "float32"}  # it holds all others as int32

Storage = Literal["float32", "float16", "int8"]
_PACKINGS: dict[int, Storage] = {1: "int8", 2: "int8", 3: "float16", 4: "int8"}


class Layout(IntEnum):
    """How MNN orders a tensor's axes. NC4HW4 packs the channels in fours."""

    NCHW = 0
    NHWC = 1
    NC4HW4 = 2


class Input(NamedTuple):
    dims: tuple[int, ...]
    """Negative where the size is open."""
    dtype: str
    layout: Layout


class _Fields:
    """One table of the FlatBuffer."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self._data, self.table = data, Table(data, Table(data, 0).Indirect(pointer))

    def _offset(self, field: int) -> int:
        return self.table.Offset(4 + 2 * field)

    def pointer(self, field: int) -> int:
        return self.table.Pos + self._offset(field)

    def number(self, field: int, default: int = 0, kind: type = number_types.Int32Flags) -> int:
        return self.table.GetSlot(4 + 2 * field, default, kind)

    def real(self, field: int, default: float = 0) -> float:
        return self.table.GetSlot(4 + 2 * field, default, number_types.Float32Flags)

    def child(self, field: int) -> "_Fields | None":
        return _Fields(self._data, self.pointer(field)) if self._offset(field) else None

    def slots(self, field: int) -> range:
        """Where the four-byte items of a vector are."""
        if not (offset := self._offset(field)):
            return range(0)
        start = self.table.Vector(offset)
        return range(start, start + 4 * self.table.VectorLen(offset), 4)

    def array(self, field: int, dtype: str = "<i4") -> np.ndarray:
        slots = self.slots(field)
        return np.frombuffer(self._data, dtype, len(slots), slots.start)

    def texts(self, field: int) -> list[str]:
        return [self.table.String(slot).decode(errors="replace") for slot in self.slots(field)]


@dataclass(frozen=True)
class Op:
    """One op's wiring, and where in the file that is written."""

    type: str | None
    """The ONNX op that is most like it, for the few types that pairing tells apart."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    storage: Storage
    weights: np.ndarray | None
    """Of a convolution that holds them as float32."""
    input_slots: tuple[int, ...]
    bounds: tuple[float, float] | None
    """What its Relu or Clip, which may be fused into it, holds the result between."""


class Net:
    """Ops are in running order. A tensor name that the file repeats is made unique."""

    def __init__(self, data: bytes) -> None:
        self.data, self.inputs, self.has_side_file = data, dict[str, Input](), False
        try:
            self._root = root = _Fields(data, 0)
            unique = Names()
            self.tensors = [unique.claim(name) for name in root.texts(_NET_TENSORS)]
            self.ops = [self._read_op(_Fields(data, slot)) for slot in root.slots(_NET_OPS)]
            self.outputs = root.texts(_NET_OUTPUTS) or self._unread()
            inner = [slot for each in root.slots(_NET_SUBGRAPHS) for slot in _Fields(data, each).slots(_SUBGRAPH_OPS)]
            if any(_Fields(data, slot).slots(_OP_EXTERNAL_PATH) for slot in (*root.slots(_NET_OPS), *inner)):
                raise InspectorError("one of its ops names another file.")
        except (struct.error, IndexError, TypeError, ValueError) as error:
            raise InspectorError("it is not an MNN model, or it is damaged.") from error
        self.producers = {name: op for op in self.ops for name in op.outputs}
        if not self.outputs:
            raise InspectorError("it is not an MNN model, or it has no outputs.")

    def _read_op(self, op: _Fields) -> Op:
        number, settings = op.number(_OP_TYPE), op.child(_OP_SETTINGS)
        slots = zip(op.slots(_OP_INPUTS), op.array(_OP_INPUTS), strict=True)
        read = {slot: index for slot, index in slots if index >= 0}
        inputs = tuple(self.tensors[index] for index in read.values())
        outputs = tuple(self.tensors[index] for index in op.array(_OP_OUTPUTS))
        kind, weights = _OP_TYPES.get(number), None
        storage: Storage = "float32"
        if kind == "Input" and settings:
            layout = Layout(settings.number(_INPUT_LAYOUT, Layout.NC4HW4, number_types.Int8Flags))
            dtype = _DTYPES.get(settings.number(_INPUT_DTYPE, 1), "int32")
            self.inputs[outputs[0]] = Input(tuple(settings.array(_INPUT_DIMS).tolist()), dtype, layout)
        elif number == _REPACK and settings:
            layouts = [settings.number(field, kind=number_types.Int8Flags) for field in (_REPACK_FROM, _REPACK_TO)]
            kind = "Transpose" if Layout.NHWC in layouts else "Identity"
        elif number == _BINARY and settings:
            kind = _EXTREMES.get(settings.number(_BINARY_KIND))
        elif number in _CONVOLUTIONS and settings:
            self.has_side_file |= bool(settings.slots(_CONVOLUTION_EXTERNAL))
            if packed := settings.child(_CONVOLUTION_PACKED):
                storage = _PACKINGS.get(packed.number(_PACKED_KIND), "float32")
            elif settings.slots(_CONVOLUTION_WEIGHTS):
                weights = settings.array(_CONVOLUTION_WEIGHTS, "<f4")
        return Op(kind, inputs, outputs, storage, weights, tuple(read), _bounds(number, settings))

    def _unread(self) -> list[str]:
        read = {name for op in self.ops for name in op.inputs}
        return [name for op in self.ops if op.inputs for name in op.outputs if name not in read]

    def with_cuts(self, cuts: Sequence[str]) -> tuple[bytearray, dict[str, str]]:
        """The readers of each of these tensors read a new one, which nothing computes. Also gives the new names."""
        unique = Names()
        unique.taken.update(self.tensors)
        fed = {name: unique.claim(f"{name} (fed)") for name in cuts}
        numbers = {name: len(self.tensors) + index for index, name in enumerate(fed)}
        data = _padded(self.data)
        for op in self.ops:
            for name, slot in zip(op.inputs, op.input_slots, strict=True):
                if name in numbers:
                    struct.pack_into("<i", data, slot, numbers[name])
        # Offsets only point forward, so a longer list of names can go at the end.
        names, start = [*self.tensors, *fed.values()], len(data)
        _point(data, self._root.pointer(_NET_TENSORS), start)
        data += struct.pack("<I", len(names)) + bytes(4 * len(names))
        for index, text in enumerate(name.encode() for name in names):
            _point(data, start + 4 + 4 * index, len(data))
            data += _padded(struct.pack("<I", len(text)) + text + b"\0")
        return data, fed

    def with_ops_of(self, other: "Net", indices: Collection[int]) -> bytearray:
        """These ops come from another file of the same graph. The result holds all the bytes of both."""
        data, ours, theirs = _padded(self.data), self._root.slots(_NET_OPS), other._root.slots(_NET_OPS)
        for index in indices:
            _point(data, ours[index], len(data) + _Fields(other.data, theirs[index]).table.Pos)
        return data + other.data


def _bounds(number: int, settings: _Fields | None) -> tuple[float, float] | None:
    relu, relu6 = (0, math.inf), (0, 6)
    if number == _CLIP:
        return (settings.real(_CLIP_LOW), settings.real(_CLIP_HIGH, 6)) if settings else relu6
    if number == _RELU:
        return None if settings and settings.real(_RELU_SLOPE) else relu
    if number == _BINARY and settings:
        return relu if settings.number(_BINARY_ACTIVATION) == 1 else None
    if number in _CONVOLUTIONS and settings and (common := settings.child(_CONVOLUTION_COMMON)):
        if common.number(_COMMON_RELU6, kind=number_types.Int8Flags):
            return relu6
        return relu if common.number(_COMMON_RELU, kind=number_types.Int8Flags) else None
    return None


def _padded(data: bytes) -> bytearray:
    return bytearray(data) + bytes(-len(data) % 8)


def _point(data: bytearray, pointer: int, place: int) -> None:
    struct.pack_into("<I", data, pointer, place - pointer)
