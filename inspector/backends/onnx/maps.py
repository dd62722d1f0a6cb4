"""Map types, such as a classifier's ZipMap gives. `onnx_ir` has none, so in a graph each is an opaque type."""

from collections.abc import Iterable, Iterator

import onnx
from google.protobuf import text_format

from inspector.backends.onnx.protos import Body

_DOMAIN = "inspector.map"


def hide_maps(bodies: Iterable[Body]) -> None:
    for kind in _innermost_types(bodies):
        if kind.HasField("map_type"):
            text = text_format.MessageToString(kind.map_type, as_one_line=True)
            kind.opaque_type.domain, kind.opaque_type.name = _DOMAIN, text


def restore_maps(bodies: Iterable[Body]) -> None:
    for kind in _innermost_types(bodies):
        if kind.opaque_type.domain == _DOMAIN:
            kind.map_type.CopyFrom(text_format.Parse(kind.opaque_type.name, onnx.TypeProto.Map()))


def _innermost_types(bodies: Iterable[Body]) -> Iterator[onnx.TypeProto]:
    for body in bodies:
        ends = (*body.input, *body.output) if isinstance(body, onnx.GraphProto) else ()
        for value in (*ends, *body.value_info):
            kind = value.type
            while (field := kind.WhichOneof("value")) in ("sequence_type", "optional_type"):
                kind = getattr(kind, field).elem_type
            yield kind
