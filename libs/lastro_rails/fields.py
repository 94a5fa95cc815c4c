"""The simple values that the central bank's systems share."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache

from lastro_rails.errors import Malformed


class TextFormat:
    """A pattern that the whole of a value must match."""

    def __init__(self, pattern: str) -> None:
        self.matches = re.compile(pattern).fullmatch
        self._pattern = pattern

    def check(self, value: str, name: str) -> None:
        if not self.matches(value):
            problem = f"does not match {self._pattern}" if value else "is missing"
            raise Malformed(f"{name} {problem}")

    def check_if_given(self, value: str, name: str) -> None:
        if value:
            self.check(value, name)


ISPB = TextFormat("[0-9A-Z]{8}")
TAX_ID = TextFormat("[0-9]{11}|[0-9A-Z]{12}[0-9]{2}")
CNPJ = TextFormat("[0-9A-Z]{12}[0-9]{2}")
BRANCH = TextFormat("[0-9]{1,4}")
ACCOUNT_NUMBER = TextFormat("[0-9A-Z]{1,20}")
CODE = TextFormat("[0-9A-Z]{4}")
"""Code lists grow with every catalogue, so an unknown code is kept, not refused."""

_AMOUNT = re.compile(r"\s*\+?(?=\.?[0-9])([0-9]{0,18})(?:\.([0-9]{0,2})0*)?\s*")


def check_amount(cents: int) -> None:
    if not 0 <= cents < 10**18:
        raise Malformed("an amount is negative, or has more than 18 digits")


def write_amount(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def read_amount(text: str, currency: str = "BRL") -> int:
    if (match := _AMOUNT.fullmatch(text)) is None:
        raise Malformed("an amount is missing, or is not a decimal with up to two places")
    if currency != "BRL":
        raise Malformed("an amount is not in BRL")
    return int(match[1] + (match[2] or "").ljust(2, "0"))


@lru_cache(maxsize=64)
def write_time(moment: datetime | None) -> str:
    """UTC with exactly three decimals. A batch repeats a few times over and over."""
    if moment is None:
        return ""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")[:23] + "Z"


def read_time(text: str, name: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Malformed(f"{name} is missing, or is not a date and time") from None
    if moment.tzinfo is None or not 1900 < moment.year < 9999:
        raise Malformed(f"{name} has no time zone, or an impossible year")
    return moment


def read_optional_time(text: str, name: str) -> datetime | None:
    return read_time(text, name) if text else None


def write_date(day: date | None) -> str:
    return day.isoformat() if day else ""


def read_optional_date(text: str, name: str) -> date | None:
    try:
        return date.fromisoformat(text.strip()[:10]) if text else None
    except ValueError:
        raise Malformed(f"{name} is not a date") from None
