"""From the rows of a log to the ledger's facts, and to payments."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from lastro.accounts.v1 import facts_pb2 as ledger_facts
from lastro.facts.v1 import recovery_facts_pb2 as recovery_facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.facts_pb2 import PaymentTransitioned
from lastro_dev.chaos.checker.logs import Row


@dataclass
class Payment:
    payment_id: str
    account_id: str
    cents: int
    transitions: list[PaymentTransitioned] = field(default_factory=list)

    @property
    def last(self) -> PaymentTransitioned:
        return self.transitions[-1]

    @property
    def signed_cents(self) -> int:
        return -self.cents if self.last.direction == pb.DIRECTION_OUT else self.cents

    @property
    def succeeded(self) -> bool:
        """One that a restore lost under a precautionary block begins again as BLOCKED."""
        return self.reached(pb.PAYMENT_STATE_SETTLED, pb.PAYMENT_STATE_BLOCKED)

    def reached(self, *states: int) -> bool:
        return any(each.state in states for each in self.transitions)


def decode_ledger(rows: Iterable[Row]) -> list[tuple[Row, Any]]:
    def decode(row: Row) -> Any:
        module = recovery_facts if row.is_recoverys else ledger_facts
        return getattr(module, row.type).FromString(row.body)

    return [(row, decode(row)) for row in rows]


def decode_payments(rows: Iterable[Row]) -> list[Payment]:
    found: dict[str, Payment] = {}
    for row in rows:
        if row.type == "PaymentTransitioned":
            new = Payment(row.key, row.counterparty, row.amount_cents)
            transition = PaymentTransitioned.FromString(row.body)
            found.setdefault(row.key, new).transitions.append(transition)
    return list(found.values())
