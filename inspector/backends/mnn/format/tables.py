"""Read and write the tables of a FlatBuffer, by the schema's names for their fields."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

from inspector.backends.mnn.format.schema import SETTINGS, TABLES, Field

_WRITERS = {"i1": "Int8", "u1": "Uint8", "i4": "Int32", "f4": "Float32"}


class Table:
    """A field that is absent gives its default, an empty vector, or None."""

    def __init__(self, data: bytes, pointer: int, name: str) -> None:
        self._data, self.name = data, name
        self._table = flatbuffers.Table(data, flatbuffers.Table(data, 0).Indirect(pointer))
        self.position: int = self._table.Pos

    def __getitem__(self, name: str) -> Any:
        field = TABLES[self.name][name]
        if field.is_vector and field.type[1:].isdigit():
            slots = self.slots(name)
            return np.frombuffer(self._data, f"<{field.type}", len(slots), slots.start)
        if field.is_vector:
            return [self._at(slot, field) for slot in self.slots(name)]
        if field.type[1:].isdigit():
            dtype = np.dtype(f"<{field.type}")
            number = (
                np.frombuffer(self._data, dtype, 1, at)[0] if (at := self.pointer(name)) else dtype.type(field.default)
            )
            return field.words[number] if 0 <= number < len(field.words) else number.item()
        return self._at(at, field) if (at := self.pointer(name)) else None

    def fields(self) -> dict[str, Any]:
        return {name: self[name] for name in TABLES[self.name]}

    def pointer(self, name: str) -> int:
        """Where the field is, or 0."""
        offset = self._table.Offset(4 + 2 * TABLES[self.name][name].place)
        return offset and self.position + offset

    def slots(self, name: str) -> range:
        """Where the items of a vector are, if they take four bytes each."""
        if not (at := self.pointer(name)):
            return range(0)
        start = self._table.Vector(at - self.position)
        if (count := self._table.VectorLen(at - self.position)) > len(self._data) - start:
            raise IndexError(name)
        return range(start, start + 4 * count, 4)

    def _at(self, pointer: int, field: Field) -> "str | Table | None":
        if field.type == "text":
            return self._table.String(pointer).decode(errors="replace")
        name = SETTINGS.get(self["table"]) if field.type == "?" else field.type
        return Table(self._data, pointer, name) if name else None


def packed(table: str, fields: Mapping[str, Any]) -> bytes:
    """A FlatBuffer with this table as its root. A mapping among the fields is a table too."""
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, table, fields))
    return bytes(builder.Output())


def _write(builder: flatbuffers.Builder, table: str, fields: Mapping[str, Any]) -> int:
    schema, children = TABLES[table], {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            inner = SETTINGS[fields["table"]] if schema[name].type == "?" else schema[name].type
            children[name] = _write(builder, inner, value)
        elif schema[name].type == "text":
            children[name] = builder.CreateString(value)
        elif schema[name].is_vector and np.size(value):
            children[name] = builder.CreateNumpyVector(np.ravel(value).astype(f"<{schema[name].type}"))
    builder.StartObject(1 + max(field.place for field in schema.values()))
    for name, value in fields.items():
        field = schema[name]
        if name in children:
            builder.PrependUOffsetTRelativeSlot(field.place, children[name], 0)
        elif not field.is_vector:
            number = field.words.index(value) if isinstance(value, str) else value
            getattr(builder, f"Prepend{_WRITERS[field.type]}Slot")(field.place, number, field.default)
    return builder.EndObject()
