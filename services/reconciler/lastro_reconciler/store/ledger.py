"""From the ledger's facts to what the comparisons read."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from lastro.accounts.books import Book, book_of
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.posting_ids import posting_id
from lastro.brasilia import accounting_date
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.store import losses
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record

CONSUMER = "accounts"

_MIRRORS = {
    Book.CONTA_PI: pb.COUNTERPARTY_PIX,
    Book.CARD_SETTLEMENT: pb.COUNTERPARTY_CARD,
    Book.BOLETO_SETTLEMENT: pb.COUNTERPARTY_BOLETO,
    Book.IN_TRANSIT: pb.COUNTERPARTY_UNSPECIFIED,
}
_BOOK_KEYS = {f"{book}-{n:x}": book for book in (*_MIRRORS, Book.SUSPENSE) for n in range(16)}
_RAILS = {"payments": pb.COUNTERPARTY_UNSPECIFIED, "cards": pb.COUNTERPARTY_CARD}
_HOLD_FACTS = {"HoldPlaced", "HoldCaptured", "HoldReleased"}
_SENDING_FACTS = {"TransferSent", "HoldCaptured", "Reversed"}
_TRANSIT_SUBJECT = "transit:"

_day_of = lru_cache(maxsize=64)(accounting_date)


async def forget(db: Connection) -> None:
    for table in ("postings", "corrections", "adjustments", "suspense", "transits", "holds"):
        await db.execute(f"DELETE FROM {table}")


async def apply(db: Connection, records: Sequence[Record]) -> None:
    await losses.save(db, CONSUMER, records)
    if booked := [r for r in records if r.key in _BOOK_KEYS and r.amount_cents]:
        await _save_postings(db, booked)
    await _save_holds(db, [record for record in records if record.type in _HOLD_FACTS])
    await _save_transits(db, records)
    if adjusted := [record for record in records if record.type == "Adjusted"]:
        await db.copy_records_to_table("adjustments", records=map(_adjustment, adjusted))


async def _save_postings(db: Connection, records: Sequence[Record]) -> None:
    # A commit can show after the partition was reported complete up to a later time. Dating its
    # postings at that time keeps them out of a period that may already have been compared.
    complete_times: dict[int, datetime] = dict(
        await db.fetch(  # type: ignore[arg-type]
            """SELECT partition, complete_time FROM checkpoints
               WHERE consumer = $1 AND complete_time IS NOT NULL""",
            CONSUMER,
        )
    )
    tables: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for record in records:
        book, by_rail = _BOOK_KEYS[record.key], record.caller in _RAILS
        reference, cents = _decode(record).memo.rail_reference, record.amount_cents
        time = max(record.record_time, complete_times.get(record.partition, record.record_time))
        if book is Book.SUSPENSE:
            account_id = "" if book_of(record.counterparty) else record.counterparty
            tables["suspense"].append((reference, account_id, cents, time, by_rail))
        elif by_rail or book is not Book.IN_TRANSIT:
            row = time, -cents, _day_of(time), _MIRRORS[book], reference
            tables["postings" if by_rail else "corrections"].append(row)
    for table, rows in tables.items():
        await db.copy_records_to_table(table, records=rows)


async def _save_holds(db: Connection, records: Sequence[Record]) -> None:
    changes: dict[tuple[str, str], list[Any]] = {}
    for record in records:
        if (fact := _decode(record)).owner in _RAILS:
            first = [_RAILS[fact.owner], 0, record.record_time]
            changes.setdefault((fact.reference, record.key), first)[1] += fact.held_cents
    if rows := [(*hold, *change) for hold, change in changes.items() if change[1]]:
        await db.execute(
            """MERGE INTO holds old USING unnest($1::holds[]) new
               ON (old.reference, old.account_id) = (new.reference, new.account_id)
               WHEN MATCHED AND old.held_cents = -new.held_cents THEN DELETE
               WHEN MATCHED THEN UPDATE SET held_cents = old.held_cents + new.held_cents
               WHEN NOT MATCHED THEN INSERT VALUES (new.*)""",
            rows,
        )


async def _save_transits(db: Connection, records: Sequence[Record]) -> None:
    left, concluded = [], []
    for record in records:
        if record.subject.startswith(_TRANSIT_SUBJECT):
            concluded.append(record.subject.removeprefix(_TRANSIT_SUBJECT))
        elif record.type in _SENDING_FACTS and record.body and _decode(record).in_transit:
            left.append((posting_id(record), record.key, -record.amount_cents, record.record_time))
    if left:
        await db.copy_records_to_table("transits", records=left)
    if concluded:
        await db.execute("DELETE FROM transits WHERE posting_id = any($1)", concluded)


def _adjustment(record: Record) -> tuple[object, ...]:
    memo = _decode(record).memo
    what = memo.rail_reference, record.key, record.amount_cents, memo.description
    return posting_id(record), *what, record.person, record.record_time


def _decode(record: Record) -> Any:
    return ACCOUNTS.decode(record.type, record.body)
