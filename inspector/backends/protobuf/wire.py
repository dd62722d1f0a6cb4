"""Protobuf in pieces. Parsing or serialising a whole model in one call holds the GIL, and so stalls the window."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError, Message

from inspector.progress import Progress

PIECE_BYTES = 2**20

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def parse_into(message: Message, data: bytes | memoryview, progress: Progress) -> None:
    """As `MergeFromString`, a few fields at a time."""
    view, done = memoryview(data), 0
    for number, start, content, end in _fields(view):
        if end - done < PIECE_BYTES:
            continue
        progress.check()
        field = message.DESCRIPTOR.fields_by_number.get(number)
        if end - content >= PIECE_BYTES and field is not None and field.message_type and not field.is_repeated:
            message.MergeFromString(bytes(view[done:start]))
            parse_into(getattr(message, field.name), view[content:end], progress)
        else:
            message.MergeFromString(bytes(view[done:end]))
        done = end
    message.MergeFromString(bytes(view[done:]))


def field_header(number: int, length: int) -> bytes:
    """What goes before the `length` bytes of a nested message or a bytes field."""
    return _encode_varint(number << 3 | _LENGTH_DELIMITED) + _encode_varint(length)


def _fields(view: memoryview) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and where it starts, its content starts and it ends. Anything odd is left to protobuf."""
    start = 0
    while start < len(view):
        key, content = _decode_varint(view, start)
        if key & 7 == _LENGTH_DELIMITED:
            length, content = _decode_varint(view, content)
            end = content + length
        elif key & 7 == _VARINT:
            end = _decode_varint(view, content)[1]
        elif key & 7 in _FIXED_SIZES:
            end = content + _FIXED_SIZES[key & 7]
        else:
            return
        if end > len(view):
            return
        yield key >> 3, start, content, end
        start = end


def _decode_varint(view: memoryview, start: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(view[start : start + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise DecodeError("a number is cut short")


def _encode_varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encode_varint(number >> 7)
