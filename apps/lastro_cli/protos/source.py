"""From a compiled proto2 file back to its source.

It prints only the kinds of declaration that protovalidate's schema has. A test compiles the result
and compares it with the original, so a new kind cannot go missing unnoticed.
"""

import json
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import groupby
from typing import Any

from google.protobuf import descriptor_pb2 as pb
from google.protobuf import text_format
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

_Field = pb.FieldDescriptorProto


def source_of(file: pb.FileDescriptorProto) -> str:
    return "".join(f"{line}\n" for line in _Printer(file).lines())


class _Printer:
    def __init__(self, file: pb.FileDescriptorProto) -> None:
        self._file = file
        # The file's options use its own extensions, which only a pool that holds it can read.
        self._pool = DescriptorPool()
        for path in file.dependency:
            module = import_module(path.removesuffix(".proto").replace("/", ".") + "_pb2")
            self._pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
        self._pool.Add(file)

    def lines(self) -> Iterator[str]:
        file = self._file
        yield 'syntax = "proto2";'
        yield f"package {file.package};"
        yield from (f'import "{path}";' for path in file.dependency)
        yield from (f"option {option};" for option in self._options(file.options))
        for extendee, fields in groupby(file.extension, lambda field: field.extendee):
            yield from _block(f"extend {extendee}", map(self._field, fields))
        for message in file.message_type:
            yield from _block(f"message {message.name}", self._message_body(message))
        for enum in file.enum_type:
            yield from _block(f"enum {enum.name}", _enum_body(enum))

    def _message_body(self, message: pb.DescriptorProto) -> Iterator[str]:
        for oneof_index, fields in groupby(message.field, _oneof_index):
            lines = map(self._field, fields)
            if oneof_index is None:
                yield from lines
            else:
                yield from _block(f"oneof {message.oneof_decl[oneof_index].name}", lines)
        # A message's compiled ranges exclude their end, unlike an enum's.
        yield from (f"extensions {r.start} to {r.end - 1};" for r in message.extension_range)
        yield from (f"reserved {r.start} to {r.end - 1};" for r in message.reserved_range)
        yield from (f'reserved "{name}";' for name in message.reserved_name)

    def _field(self, field: _Field) -> str:
        kind = field.type_name or _Field.Type.Name(field.type).removeprefix("TYPE_").lower()
        line = f"{kind} {field.name} = {field.number}"
        if _oneof_index(field) is None:
            line = f"{_Field.Label.Name(field.label).removeprefix('LABEL_').lower()} {line}"
        options = ", ".join(self._options(field.options))
        return f"{line} [{options}];" if options else f"{line};"

    def _options(self, options: Message) -> Iterator[str]:
        kind = GetMessageClass(self._pool.FindMessageTypeByName(options.DESCRIPTOR.full_name))
        for option, value in kind.FromString(options.SerializeToString()).ListFields():
            name = f"(.{option.full_name})" if option.is_extension else option.name
            yield f"{name} = {_literal(value)}"


def _oneof_index(field: _Field) -> int | None:
    return field.oneof_index if field.HasField("oneof_index") else None


def _enum_body(enum: pb.EnumDescriptorProto) -> Iterator[str]:
    yield from (f"{value.name} = {value.number};" for value in enum.value)
    yield from (f"reserved {r.start} to {r.end};" for r in enum.reserved_range)
    yield from (f'reserved "{name}";' for name in enum.reserved_name)


def _literal(value: Any) -> str:
    if isinstance(value, Message):
        return f"{{ {text_format.MessageToString(value, as_one_line=True)} }}"
    return json.dumps(value)


def _block(heading: str, body: Iterable[str]) -> Iterator[str]:
    yield f"{heading} {{"
    yield from (f"  {line}" for line in body)
    yield "}"
