"""The wiring of a .mnn file, and edits that leave the rest of its bytes where they are.

MNN's own JSON form keeps six decimals of each weight, so a trip through it would give another model.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inspector.backends.mnn.format.schema import OP_TYPES
from inspector.backends.mnn.format.tables import Table
from inspector.errors import InspectorError
from inspector.names import Names

BROKEN = (struct.error, IndexError, KeyError, TypeError, ValueError)
"""What reading a damaged file raises."""


@dataclass(frozen=True, eq=False)
class Op:
    """One op's wiring, and where in the file that is written."""

    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    table: Table
    settings: Table | None
    input_slots: tuple[int, ...]

    @property
    def only_repacks(self) -> bool:
        """Whether it changes how the channels are packed, and leaves the axes in their order."""
        settings = self.settings if self.type == "ConvertTensor" else None
        return settings is not None and (settings["source"] == "NHWC") == (settings["dest"] == "NHWC")


class Net:
    """Ops are in running order. A tensor name that the file repeats is made unique."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            self.root = root = Table(data, 0, "Net")
            self.tensors = list(map(Names().claim, root["tensors"]))
            self.ops = list(map(self._read_op, root["ops"]))
            self.outputs: list[str] = root["outputs"] or self._unread()
            self.inputs = {op.outputs[0]: op.settings for op in self.ops if op.type == "Input" and op.settings}
            if any(op["side_file"] for graph in (root, *root["subgraphs"]) for op in graph["ops"]):
                raise InspectorError("one of its ops names another file.")
        except BROKEN as error:
            raise InspectorError("it is not an MNN model, or it is damaged.") from error
        self.producers = {name: op for op in self.ops for name in op.outputs}
        if not self.outputs:
            raise InspectorError("it is not an MNN model, or it has no outputs.")

    def _read_op(self, op: Table) -> Op:
        read = {slot: index for slot, index in zip(op.slots("inputs"), op["inputs"], strict=True) if index >= 0}
        inputs, outputs = (tuple(self.tensors[index] for index in each) for each in (read.values(), op["outputs"]))
        return Op(OP_TYPES.get(op["type"], f"Op{op['type']}"), inputs, outputs, op, op["settings"], tuple(read))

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
        _point(data, self.root.pointer("tensors"), start)
        data += struct.pack("<I", len(names)) + bytes(4 * len(names))
        for index, text in enumerate(name.encode() for name in names):
            _point(data, start + 4 + 4 * index, len(data))
            data += _padded(struct.pack("<I", len(text)) + text + b"\0")
        return data, fed

    def with_ops_from(self, other: bytes, positions: Mapping[int, int]) -> bytearray:
        """By its index, each of these ops is replaced by the table at a position in `other`, which is appended."""
        data, slots = _padded(self.data), self.root.slots("ops")
        for index, position in positions.items():
            _point(data, slots[index], len(data) + position)
        return data + other


def held_as(dtype: str | int) -> str:
    """MNN computes every float as float32, and most integers as int32."""
    return "float32" if "float" in str(dtype) else str(dtype) if dtype in ("uint8", "int8") else "int32"


def _padded(data: bytes) -> bytearray:
    return bytearray(data) + bytes(-len(data) % 8)


def _point(data: bytearray, pointer: int, place: int) -> None:
    struct.pack_into("<I", data, pointer, place - pointer)
