"""Page tokens and cursors: opaque to callers, and checked when they come back."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Annotated, TypeVar

import msgspec

from lastro.errors import InvalidRequest

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000

T = TypeVar("T")
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]
"""In a token's type, these keep out what PostgreSQL could not take as a parameter."""


def page_size(asked: int) -> int:
    return min(asked or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)


def encode_token(value: object) -> str:
    return urlsafe_b64encode(msgspec.msgpack.encode(value)).decode()


def decode_token(token: str, kind: type[T], name: str = "page_token") -> T:
    try:
        value = msgspec.msgpack.decode(urlsafe_b64decode(token), type=kind)
        _check_times(value)
    except (ValueError, OverflowError, msgspec.DecodeError):
        raise InvalidRequest(f"{name} is not one that this method returned") from None
    return value


def _check_times(value: object) -> None:
    """One with no zone, or at the edge of the calendar, would fail on its way to PostgreSQL."""
    for part in value if isinstance(value, tuple) else ():
        if isinstance(part, datetime) and not (part.tzinfo and MINYEAR < part.year < MAXYEAR):
            raise ValueError("not a time that a row can have")
