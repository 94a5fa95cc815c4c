"""Controls the clearing house: what it has registered, and how each payment will go."""

from datetime import date
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from lastro_rails.boleto.clearing import Text
from lastro_sandbox.control import Call, Control

_Amount = Annotated[int, Meta(ge=0, lt=10**10)]


class Outage(StrEnum):
    NONE = "none"
    DOWN = "down"
    """Every call fails, and does nothing."""
    ERRORS = "errors"
    """Here and below, quotes are given and the other calls take effect, but the answer is lost."""
    GARBLED = "garbled"
    HANGING = "hanging"


class Fate(StrEnum):
    OK = "ok"
    REFUSED = "refused"
    """Quoted as payable, then refused."""
    FLAKY = "flaky"
    """Paid, and says so only when the order is repeated."""
    LATE = "late"
    """Paid, and says so only when asked to cancel."""
    LOST = "lost"
    """Never paid. The cancellation is confirmed."""
    SILENT = "silent"
    """Paid, and only the daily file says so."""
    MUTE = "mute"
    """Never paid, and nothing is ever answered."""
    RETURNED = "returned"
    """Paid, and then sent back."""
    PAID = "paid"
    """Already paid, at another bank."""
    UNREGISTERED = "unregistered"


class Issue(Struct, frozen=True, omit_defaults=True):
    amount_cents: _Amount
    """Zero leaves it to the payer."""
    fate: Fate = Fate.OK
    due_date: date | None = None
    """In a week, by default."""
    limit_date: date | None = None
    """It cannot be paid after this."""
    min_cents: _Amount = 0
    max_cents: _Amount = 0
    """With either, the payer chooses an amount between the two."""
    utility: bool = False


class Change(Struct, frozen=True):
    line: str
    fate: Fate


class SendBack(Struct, frozen=True):
    line: str
    reason: Text
    amount_cents: _Amount = 0
    """What was paid, by default."""


ISSUE = Call("boleto/issue", list[Issue], list[str])
SET_FATE = Call("boleto/fate", Change, type(None))
SEND_BACK = Call("boleto/send-back", SendBack, str)
ORDERS = Call("boleto/orders", list[str], list[str])
SET_OUTAGE = Call("boleto/outage", Outage, type(None))

USUAL_REASON = "the beneficiary's bank could not credit it"


class BoletoControl(Control):
    async def issue(self, *boletos: Issue) -> list[str]:
        """Registers new boletos, and returns their typed lines."""
        return await self.call(ISSUE, list(boletos))

    async def set_fate(self, line: str, fate: Fate) -> None:
        """From now on, for any valid line. `ok` ends a silence."""
        await self.call(SET_FATE, Change(line, fate))

    async def send_back(self, line: str, reason: str = USUAL_REASON, amount_cents: int = 0) -> str:
        """Returns a boleto's payment to the bank. Gives the reference of the return."""
        return await self.call(SEND_BACK, SendBack(line, reason, amount_cents))

    async def orders(self, *keys: str) -> list[str]:
        """Those of these keys whose order has come, whatever its fate."""
        return await self.call(ORDERS, list(keys))

    async def set_outage(self, outage: Outage) -> None:
        await self.call(SET_OUTAGE, outage)
