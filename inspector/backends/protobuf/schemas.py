"""Protobuf message classes from a few lines of field numbers, so that reading a file needs no framework."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def message_classes(package: str, messages: dict[str, str], enums: dict[str, dict[str, int]]) -> dict[str, Any]:
    """Each message is written as "1 name type, 2 name type[], 3 name type=default".

    Fields that are left out are skipped on reading.
    """
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="editions")
    # As proto2, except that a string which is not UTF-8 fails the parse instead of arriving as bytes.
    file.edition, features = descriptor_pb2.EDITION_2023, file.options.features
    features.enum_type, features.repeated_field_encoding = features.CLOSED, features.EXPANDED
    for name, members in enums.items():
        enum = file.message_type.add(name=name).enum_type.add(name=name)  # so that two may share a member's name
        for member, number in members.items():
            enum.value.add(name=member, number=number)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number_text, field_name, declared in map(str.split, fields.split(",")):
            declared, _, default = declared.partition("=")
            kind = declared.removesuffix("[]")
            label = _Field.LABEL_OPTIONAL if kind == declared else _Field.LABEL_REPEATED
            field = message.field.add(name=field_name, number=int(number_text), label=label)
            if default:
                field.default_value = default
            if kind in messages or kind in enums:
                field.type_name = f".{package}.{kind}.{kind}" if kind in enums else f".{package}.{kind}"
                field.type = _Field.TYPE_ENUM if kind in enums else _Field.TYPE_MESSAGE
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{name}")) for name in messages}
