"""The facts that a restore lost for good. With no restore, or a whole refill, there are none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1.facts_pb2 import HoldPlaced
from lastro.reconciler.v1.resources_pb2 import Break
from lastro_dev.chaos.checker.facts import decode, decode_payments
from lastro_dev.chaos.checker.logs import Row, without_id_suffix

_MOVE_MONEY = ("accounts", "payments", "cards")


class Loss:
    def __init__(self, rows: Mapping[str, list[Row]], breaks: Sequence[Break]) -> None:
        self.rows = rows
        """By service."""
        self.ledger = decode(ACCOUNTS, rows["accounts"])
        self.payments = decode_payments(rows["payments"])
        """Each with only its lost transitions."""
        self.holds = {fact.reference for row, fact in self.ledger if isinstance(fact, HoldPlaced)}
        self.hashes = {row.hash for each in rows.values() for row in each}
        self._posting_ids = {row.posting_id for row in rows["accounts"]} | {
            without_id_suffix(row.cause.removeprefix("@"))
            for service in _MOVE_MONEY
            for row in rows[service]
        }
        self._text = b"\0".join(
            f"{row.key}/{row.subject}\0{row.cause}\0".encode() + row.body
            for service in _MOVE_MONEY
            for row in rows[service]
        )
        self._breaks: dict[str, list[Break]] = defaultdict(list)
        for each in breaks:
            self._breaks[each.reference].append(each)

    def mentions(self, reference: str) -> bool:
        """Whether a lost fact has this posting id, payment id, hold or reference of a rail."""
        if reference.startswith("accounts/"):
            return reference in self._posting_ids
        return bool(reference) and reference.encode() in self._text

    def explains(self, reference: str, kind: int, cents: int | None = None) -> bool:
        """Whether it is about a lost fact, and an open break of this kind and size names it."""
        return self.is_named(reference, kind, cents) and self.mentions(reference)

    def is_named(self, reference: str, kind: int, cents: int | None = None) -> bool:
        return any(
            each.kind == kind and cents in (None, each.difference_cents)
            for each in self._breaks.get(reference, ())
        )
