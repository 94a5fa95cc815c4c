"""What many commands take, and their connection to the bank."""

import os
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lastro.dates import DateOrder
from lastro.errors import InvalidRequest
from lastro.money import parse_reais
from lastro.pasted import as_typed

if TYPE_CHECKING:
    from lastro.bank import Bank

CALLER = "cli"


def positive_cents(text: str) -> int:
    if (cents := parse_reais(text)) <= 0:
        problem = "negative" if cents else "zero"
        raise InvalidRequest(f"amount {text!r} is {problem}: it must be greater than zero")
    return cents


def account_number(text: str) -> str:
    """Only its digits. A check digit X becomes 0, as Pix writes it."""
    number = as_typed(text).upper()
    if not re.fullmatch(r"[0-9]+(\.[0-9]{3})*(( ?- ?| )[0-9X]|X)?", number):
        raise InvalidRequest("an account number is digits, such as 123456, 12.345-6 or 12345-X")
    return re.sub("[ .-]", "", number).replace("X", "0")


def enum_value(enum: Any, prefix: str, typed: str) -> Any:
    """A value of one of the contract's enums, from its name as people type it."""
    # Zero is every enum's UNSPECIFIED.
    names = [name.removeprefix(prefix) for name, number in enum.items() if number]
    if (name := typed.strip().upper().replace("-", "_")) not in names:
        raise InvalidRequest(f"{typed[:40]!r} is not one of: {', '.join(names).lower()}")
    return enum.Value(prefix + name)


Account = Annotated[
    str, typer.Argument(metavar="ACCOUNT", help="An account id, or ext: and an external id.")
]
Amount = Annotated[
    int,
    typer.Argument(
        metavar="AMOUNT", parser=positive_cents, help="In reais: 380, 380.50 or 1.234,56."
    ),
]
Line = Annotated[
    list[str],
    typer.Argument(metavar="LINE", help="The typed line or the barcode. It needs no quotes."),
]
RequestId = Annotated[
    str, typer.Option(help="Makes a retry safe: the same id never moves money twice.")
]
Description = Annotated[str, typer.Option(help="Shown on the statement.")]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option(help="How to read 03/02/2024, if the file does not show it.")
]
IgnoredColumns = Annotated[
    list[str] | None,
    typer.Option(metavar="TITLE", help="A column that changes no money. It may be repeated."),
]


def connect(person: str = "") -> "Bank":
    from lastro.bank import Bank

    return Bank(caller=CALLER, person=person, timeout_seconds=timeout_seconds())


def timeout_seconds() -> int:
    """The deadline of each call."""
    seconds = os.environ.get("LASTRO_TIMEOUT_SECONDS", "10")
    if not (seconds.isdecimal() and int(seconds)):
        raise InvalidRequest("LASTRO_TIMEOUT_SECONDS must be a whole number above zero")
    return int(seconds)
