"""What commands print: JSON for programs, or a few aligned lines for people."""

import json
import re
import sys
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from datetime import datetime
from enum import IntEnum
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from lastro.brasilia import BRASILIA
from lastro.money import format_reais

wants_json = ContextVar("wants_json", default=False)


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    """It was refused, or a check failed."""
    WRONG_USE = 2
    UNREACHABLE = 3
    """Nothing was sent."""
    OUTCOME_UNKNOWN = 4


def emit(result: object, *lines: str) -> None:
    """Print a command's result: as JSON, or as `lines`, or else field by field."""
    if wants_json.get():
        print(json.dumps(plain(result), indent=2), flush=True)
    else:
        print(*map(printable, lines or outline(plain(result))), sep="\n", flush=True)


def tell(*lines: str) -> None:
    """Progress and warnings, which are no part of the result."""
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def plain(value: Any) -> Any:
    """Messages as JSON values: every field, integers as numbers, enums without their prefix."""
    if isinstance(value, Message):
        if value.DESCRIPTOR.full_name.startswith("google."):
            return MessageToDict(value, preserving_proto_field_name=True)
        return {field.name: _field(value, field) for field in value.DESCRIPTOR.fields}
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, str | int | float | None):
        return value
    return [plain(item) for item in value] if isinstance(value, Iterable) else str(value)


def table(rows: Iterable[Any], *columns: str) -> list[str]:
    """These fields of each row, under their names. Amounts are aligned to the right."""
    body = [
        [printable(_format_value(name, row[name])) for name in columns] for row in map(plain, rows)
    ]
    if not body:
        return ["(none)"]
    lines = [[_label(name).upper() for name in columns], *body]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def align(cells: list[str]) -> str:
        padded = (
            cell.rjust(width) if name.endswith("_cents") else cell.ljust(width)
            for name, cell, width in zip(columns, cells, widths, strict=True)
        )
        return "  ".join(padded).rstrip()

    return [align(cells) for cells in lines]


def outline(fields: Mapping[str, Any]) -> list[str]:
    """A line for each field that has a value, with nested ones indented under their name."""
    width = max((len(_label(name)) for name in fields), default=0)
    lines = []
    for name, value in fields.items():
        if value is None or value is False or value in ("", [], {}):
            continue
        if isinstance(value, dict):
            lines += [_label(name), *(f"  {line}" for line in outline(value))]
        elif isinstance(value, list) and isinstance(value[0], dict):
            lines += [_label(name), *(f"  {line}" for line in table(value, *value[0]))]
        else:
            lines.append(f"{_label(name):{width}}  {_format_value(name, value)}")
    return lines


def _format_value(name: str, value: Any) -> str:
    """One plain value, as it reads in Brazil."""
    if value is None:
        return ""
    if name.endswith("_cents"):
        return format_reais(value)
    if name.endswith("_time") and value:
        return f"{datetime.fromisoformat(value).astimezone(BRASILIA):%d/%m/%Y %H:%M:%S}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def printable(text: str) -> str:
    """Someone's text must not move the cursor or forge a line."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _label(name: str) -> str:
    return name.removesuffix("_cents").replace("_", " ")


def _field(message: Message, field: Any) -> Any:
    if field.has_presence and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if (enum := field.enum_type) is None:
        return plain(value)
    prefix = re.sub(r"(?<!^)(?=[A-Z])", "_", enum.name).upper() + "_"
    # A value that is newer than this program has no name here, and is shown as its number.
    names = {each.number: each.name.removeprefix(prefix) for each in enum.values}
    return [names.get(n, n) for n in value] if field.is_repeated else names.get(value, value)
