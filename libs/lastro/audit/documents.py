"""The JSON files that leave the bank, read so strictly that each can mean only one thing."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from lastro.audit.errors import BadEvidence

MAX_FILE_BYTES = 512 * 2**20

Hex = Annotated[str, msgspec.Meta(pattern=r"\A(?:[0-9a-f]{2})*\Z")]
Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Name = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-z-]{1,64}\Z")]
Text = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00\ud800-\udfff]*\Z")]
Count = Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
Cents = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Time = Annotated[datetime, msgspec.Meta(tz=True)]

T = TypeVar("T")


class Document(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """Unknown fields are refused: nothing would check them, yet a reader might believe them."""

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=2) + b"\n"


def microseconds(moment: datetime) -> int:
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def read_file(path: Path) -> bytes:
    if path.stat().st_size <= MAX_FILE_BYTES:
        with path.open("rb") as file:  # A pipe states no size.
            if len(content := file.read(MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES:
                return content
    raise BadEvidence(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB")


def parse(content: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(json.loads(content, object_pairs_hook=_once_each), kind)
    except RecursionError:
        raise BadEvidence(f"not a valid {kind.__name__.lower()}: it is nested too deeply") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise BadEvidence(f"not a valid {kind.__name__.lower()}: {error}") from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"the field {name!r} is given twice")
        fields[name] = value
    return fields
