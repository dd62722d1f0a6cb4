"""A message as a dictionary of the fields that are set, from text or from bytes.

Protobuf's own text parser drops unknown fields and rejects unknown enum values, and forks are full of both.
"""

from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from inspector.backends.caffe.format.schema import NO_EFFECT
from inspector.errors import InspectorError, first_line

Fields = dict[str, Any]
"""A repeated field is a list, a message is `Fields` again, and an enum value is its name."""

MAX_NESTING = 32
_CLOSERS = {"{": "}", "<": ">"}
_TRUTHS = {"true": True, "True": True, "t": True, 1: True, "false": False, "False": False, "f": False, 0: False}


def parse_text(text: str) -> Fields:
    """Every field is a list here, since no schema says which ones repeat."""
    try:
        return _parse_message(text_format.Tokenizer(text.split("\n")), "", 0)
    except text_format.ParseError as error:
        raise InspectorError(f"it is not a Caffe network in text form, at line {first_line(error)}") from error


def _parse_message(tokens: text_format.Tokenizer, closer: str, depth: int) -> Fields:
    if depth > MAX_NESTING:
        raise InspectorError(f"its braces nest more than {MAX_NESTING} deep.")
    fields: Fields = {}
    while not (tokens.TryConsume(closer) if closer else tokens.AtEnd()):
        if tokens.AtEnd():
            raise InspectorError("it ends inside a pair of braces, so it is cut short.")
        values = fields.setdefault(tokens.ConsumeIdentifier(), [])
        tokens.TryConsume(":")
        if tokens.TryConsume("["):
            while not tokens.TryConsume("]"):
                values.append(_parse_value(tokens, depth))
                tokens.TryConsume(",")
        else:
            values.append(_parse_value(tokens, depth))
        _ = tokens.TryConsume(",") or tokens.TryConsume(";")
    return fields


def _parse_value(tokens: text_format.Tokenizer, depth: int) -> Any:
    token = tokens.token
    if token in _CLOSERS:
        tokens.NextToken()
        return _parse_message(tokens, _CLOSERS[token], depth + 1)
    if token[:1] in ("'", '"'):
        return tokens.ConsumeString()
    if token[:1].isalpha() and token not in ("inf", "nan"):
        return tokens.ConsumeIdentifier()
    return tokens.ConsumeInteger() if token.lstrip("+-").isdecimal() else tokens.ConsumeFloat()


def typed(parsed: Fields, descriptor: Descriptor) -> tuple[Fields, Fields]:
    """The fields that the schema knows, in its types, and the others as they were parsed."""
    known, unknown = Fields(), Fields()
    for name, values in parsed.items():
        field = descriptor.fields_by_name.get(name)
        if field is None:
            unknown[name] = values
        elif _has_effect(field):
            if len(values) != 1 and not field.is_repeated:
                raise InspectorError(f"{name} is given {len(values)} times, and takes one value.")
            items = [_typed_value(value, field, unknown) for value in values]
            known[name] = items if field.is_repeated else items[0]
    return known, unknown


def _typed_value(value: Any, field: FieldDescriptor, unknown: Fields) -> Any:
    if field.message_type is not None and isinstance(value, dict):
        known, others = typed(value, field.message_type)
        unknown.update({f"{field.name}.{name}": values for name, values in others.items()})
        return known
    if field.enum_type is not None and isinstance(value, int | str):
        member = field.enum_type.values_by_number.get(value) if isinstance(value, int) else None
        return member.name if member else str(value)
    if field.type == field.TYPE_BOOL and isinstance(value, int | str) and value in _TRUTHS:
        return _TRUTHS[value]
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE) and isinstance(value, int | float):
        with np.errstate(over="ignore"):
            return float(np.float32(float(str(value))))
    if field.type == field.TYPE_STRING and isinstance(value, str):
        return value
    smallest = {field.TYPE_UINT32: 0, field.TYPE_INT32: -(2**31), field.TYPE_INT64: -(2**31)}.get(field.type)
    if smallest is not None and isinstance(value, int) and smallest <= value < 2**31:
        return value
    raise InspectorError(f"{field.name} cannot be {'a block' if isinstance(value, dict) else repr(value)}.")


def of_message(message: Message) -> Fields:
    fields = Fields()
    for field, value in message.ListFields():
        if _has_effect(field):
            is_data = field.is_repeated and field.name.endswith("data")
            items = (
                np.asarray(value) if is_data else [_plain(v, field) for v in (value if field.is_repeated else [value])]
            )
            fields[field.name] = items if field.is_repeated else items[0]
    return fields


def unknown_fields(message: Message) -> dict[int, Any]:
    found: Any = UnknownFieldSet(message)
    return {field.field_number: field.data for field in found}


def unread_fields(message: Message) -> list[int]:
    """The numbers of its unknown fields and of those with an unknown enum value, unless they have no effect."""
    known: Any = message.DESCRIPTOR.fields_by_number
    return [number for number in unknown_fields(message) if number not in known or _has_effect(known[number])]


def _plain(value: Any, field: FieldDescriptor) -> Any:
    if field.enum_type is not None:
        return field.enum_type.values_by_number[value].name
    return of_message(value) if field.message_type is not None else value


def _has_effect(field: FieldDescriptor) -> bool:
    kind = field.message_type or field.enum_type
    return kind is None or kind.name not in NO_EFFECT


def flattened(fields: Fields, prefix: str = "") -> Fields:
    """Nested messages as dotted names. A field that a repeated message sets several times becomes a list."""
    found: dict[str, list[Any]] = {}
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            inner = flattened(item, f"{prefix}{name}.") if isinstance(item, dict) else {prefix + name: item}
            for key, each in inner.items():
                found.setdefault(key, []).extend(each if isinstance(each, list) else [each])
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}
