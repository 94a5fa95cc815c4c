"""Which payments a list shows, as its address says it."""

import re
from datetime import datetime, timedelta
from typing import Protocol, TypeVar
from urllib.parse import urlencode

from aiohttp import web

from lastro.errors import InvalidRequest
from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro.payments.v1.resources_pb2 import Direction, PaymentState, Rail

Choice = TypeVar("Choice", covariant=True)


class _Enum(Protocol[Choice]):
    """A protobuf enum."""

    def Value(self, name: str) -> Choice: ...


RECENT = timedelta(hours=24)
"""As far back as SummarizePayments counts what has ended."""


def link_to_payments(
    *states: str, direction: int = 0, reason: str = "", recent: bool = False
) -> str:
    fields = [("state", state) for state in states]
    if direction:
        way = Direction.Name(Direction.ValueType(direction)).removeprefix("DIRECTION_")
        fields.append(("direction", way))
    fields += [("reason", reason), ("period", "24h" if recent else "")]
    return "/payments?" + urlencode([(name, value) for name, value in fields if value])


def read_filter(request: web.Request, now: datetime) -> PaymentFilter:
    query = request.query
    reason = query.get("reason", "").strip().upper()
    if not re.fullmatch(r"\w{0,64}", reason, re.ASCII):
        raise InvalidRequest("a reason is a code, such as AC07 or INSUFFICIENT_FUNDS")
    names = {name for each in query.getall("state", []) for name in each.split()}
    return PaymentFilter(
        account_id=query.get("account", ""),
        rail=_choice(Rail, "RAIL", query.get("rail", "")),
        direction=_choice(Direction, "DIRECTION", query.get("direction", "")),
        states=sorted(_read_state(name) for name in names),
        reason_code=reason,
        start_time=now - RECENT if query.get("period") == "24h" else None,
    )


def _read_state(name: str) -> PaymentState.ValueType:
    """A state newer than this program is named by its number, as in `STATE_16`."""
    if newer := re.fullmatch("STATE_([0-9]{1,4})", name.upper()):
        return PaymentState.ValueType(int(newer[1]))
    return _choice(PaymentState, "PAYMENT_STATE", name)


def _choice(enum: _Enum[Choice], prefix: str, name: str) -> Choice:
    try:
        return enum.Value(f"{prefix}_{name.upper() or 'UNSPECIFIED'}")
    except ValueError:
        raise InvalidRequest(
            f"no {prefix.lower().replace('_', ' ')} is named {name[:40]!r}"
        ) from None
