"""The ledger's part in its own recovery: naming lost money, and keeping the sum at zero."""

from collections.abc import AsyncIterator, Iterable
from datetime import UTC
from typing import NamedTuple, Self

from lastro.accounts.books import Book, book_of
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted, PostingLost
from lastro.ids import PARTITIONS, partition_of
from lastro.money import format_reais
from lastro_accounts.domain.account import Account, Ledger, LedgerCommand
from lastro_accounts.domain.postings import posting_id
from lastro_accounts.store.log_tail import read_since
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import INTERNAL, Record
from lastro_runtime.eventstore.fencing import losses
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.recovery import refill
from lastro_runtime.recovery.repairs import Refilled, Repairs

_MISSING_LEG = "missing-leg:"
_ENTRIES_SECONDS = 3600


class _Leg(NamedTuple):
    """Of a lost posting."""

    account_id: str
    amount_cents: int
    posting_id: str
    counterparty: str
    type: str
    body: bytes

    @classmethod
    def of(cls, record: Record) -> Self:
        what = record.key, record.amount_cents, posting_id(record)
        return cls(*what, record.counterparty, record.type, record.body)

    def is_return_of_kept(self, loss: LossAccepted) -> bool:
        """Whether it gave back a transfer that the log still has, and so will conclude again."""
        fact = ACCOUNTS.decode(self.type, self.body)
        if not (isinstance(fact, facts.Reversed) and fact.refusal_reason):
            return False
        place = ACCOUNTS.locate(fact.original_id)
        return place is not None and place[1] <= loss.kept_position

    def as_fact(self) -> PostingLost:
        return PostingLost(
            account_id=self.account_id,
            amount_cents=self.amount_cents,
            posting_id=self.posting_id,
            type=self.type,
            rail_reference=_rail_reference(self.type, self.body),
        )


class LedgerRepairs(Repairs):
    def __init__(self, store: EventStore[Account], projections: Database) -> None:
        self._store = store
        self._projections = projections

    async def find_lost_postings(
        self, partition: int, loss: LossAccepted, set_aside: AsyncIterator[Record]
    ) -> list[PostingLost]:
        """From whoever still knows of them: audit, the projections and the other databases."""
        found = await self._find_lost_debits(partition, loss)
        legs = await self._read_projected(partition, loss)
        legs += [_Leg.of(record) async for record in set_aside]
        awaited: dict[tuple[str, str, int], int] = {}
        for leg in {(each.posting_id, each.account_id): each for each in legs}.values():
            if not leg.amount_cents or book_of(leg.account_id) or leg.is_return_of_kept(loss):
                continue
            if leg.type == "TransferReceived" and self._are_apart(leg):
                transfer = leg.counterparty, leg.account_id, leg.amount_cents
                if transfer not in awaited:
                    awaited[transfer] = await self._count_undelivered(*transfer)
                if awaited[transfer]:  # Its source still has it, and delivers it again.
                    awaited[transfer] -= 1
                    continue
            found.append(leg.as_fact())
        return list({(each.posting_id, each.account_id): each for each in found}.values())

    async def mend(self, refilled: Refilled) -> list[str]:
        """Audit copies each partition at its own pace, so it can have only part of a posting."""
        kept: dict[str, Record] = {}
        sums: dict[str, int] = {}
        async for page in refilled.records():
            for record in (each for each in page if each.amount_cents):
                is_stand_in = record.subject.startswith(_MISSING_LEG)
                name = (
                    record.subject.removeprefix(_MISSING_LEG) if is_stand_in else posting_id(record)
                )
                kept.setdefault(name, record)
                sums[name] = sums.get(name, 0) + record.amount_cents
                if not sums[name]:
                    del sums[name], kept[name]
        for name, cents in sums.items():
            await refill.commit_all(refilled.writer, _stand_in(name, kept[name], -cents, refilled))
        if not sums:
            return []
        total = format_reais(-sum(sums.values()))
        return [f"{len(sums):,} postings lacked a leg; suspense stands in for those, with {total}"]

    async def _read_projected(self, partition: int, loss: LossAccepted) -> list[_Leg]:
        """The entries that the log does not have."""
        since = loss.kept_time.ToDatetime(UTC)
        async with self._projections.connection(_ENTRIES_SECONDS) as db:
            rows = await db.fetch(
                """SELECT account_id, version, record_time, amount_cents, posting_id, counterparty,
                          type, body
                   FROM entries WHERE record_time >= $1 AND right(account_id, 1) = $2""",
                *(since, f"{partition:x}"),
            )
        logged = set()
        async for page in read_since(self._store, partition, since):
            logged |= {(record.key, record.version, record.record_time) for record in page}
        return [
            _Leg(**{name: row[name] for name in _Leg._fields})
            for row in rows
            if (row["account_id"], row["version"], row["record_time"]) not in logged
        ]

    async def _find_lost_debits(self, partition: int, loss: LossAccepted) -> list[PostingLost]:
        """Of transfers that another database has credited."""
        found, here = [], self._store.writer_of(partition)
        for other in range(PARTITIONS):
            if self._store.writer_of(other) is not here:
                async for page in read_since(self._store, other, loss.kept_time.ToDatetime(UTC)):
                    found += _debits_behind(page, partition, loss)
        return found

    async def _count_undelivered(self, payer: str, payee: str, amount_cents: int) -> int:
        """Such transfers that the payer's log has, and that the payee's has no answer to."""
        source = partition_of(payer)
        if self._store.writer_of(source) is None:  # A peer's. Its own recovery names its losses.
            return 1
        debits = await self._store.database_of(source).fetch(
            """SELECT position FROM facts WHERE partition = $1 AND key = $2 AND counterparty = $3
               AND amount_cents = $4 AND digest <> '' """,
            *(source, payer, payee, -amount_cents),
        )
        causes = {INTERNAL + ACCOUNTS.fact_id(source, row["position"]) for row in debits}
        answers = await self._store.database_of(partition_of(payee)).fetch(
            "SELECT cause FROM facts WHERE partition = $1 AND key = $2 AND cause = any($3)",
            *(partition_of(payee), payee, causes),
        )
        return len(causes - {row["cause"] for row in answers})

    def _are_apart(self, leg: _Leg) -> bool:
        writer_of = self._store.writer_of
        here, there = partition_of(leg.account_id), partition_of(leg.counterparty)
        return writer_of(here) is not writer_of(there)


def _debits_behind(
    records: Iterable[Record], partition: int, loss: LossAccepted
) -> list[PostingLost]:
    debits = []
    for record in records:
        sent_id = record.cause.removeprefix(INTERNAL)
        place = ACCOUNTS.locate(sent_id) if record.type == "TransferReceived" else None
        if place and place[0] == partition and loss.kept_position < place[1] <= loss.last_position:
            debits.append(
                PostingLost(
                    account_id=record.counterparty,
                    amount_cents=-record.amount_cents,
                    posting_id=sent_id,
                    type="TransferSent",
                )
            )
    return debits


def _stand_in(
    name: str, kept: Record, amount_cents: int, refilled: Refilled
) -> list[LedgerCommand]:
    suspense_id = Book.SUSPENSE.beside(kept.key)
    memo = facts.Memo(description=f"the lost leg of {name}", rail_reference=name)

    def decide(ledger: Ledger) -> None:
        ledger.record(
            suspense_id,
            facts.Booked(memo=memo),
            amount_cents=amount_cents,
            counterparty=kept.key,
            subject=_MISSING_LEG + name,
        )

    lost = PostingLost(account_id=kept.counterparty, amount_cents=amount_cents, posting_id=name)
    return [
        LedgerCommand(
            [suspense_id], decide, cause=INTERNAL + _MISSING_LEG + name, context=refilled.context
        ),
        losses.record_all(kept.partition, [lost], refilled.context),
    ]


def _rail_reference(type_name: str, body: bytes) -> str:
    """An adjustment's memo has a reference too, but no rail will post it again."""
    fact = ACCOUNTS.decode(type_name, body)
    memo: facts.Memo = getattr(fact, "memo", facts.Memo())
    return "" if isinstance(fact, facts.Adjusted) else memo.rail_reference
