"""From facts to the read side's tables. Each batch is summed here, and written in sets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import msgspec

from lastro.accounts.books import book_of
from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.posting_ids import first_fact_id
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.brasilia import accounting_date
from lastro_accounts.domain.account import HOLD_SUBJECT, held_change
from lastro_accounts.domain.profile import PROFILE_FACTS, Profile, evolve_profile
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Record

CONSUMER = "projections"
CUSTOMERS = "customers"
ADD_TO_PERIODS = """ON CONFLICT (account_id, period) DO UPDATE SET
    version = greatest(old.version, excluded.version),
    posted_cents = old.posted_cents + excluded.posted_cents,
    held_cents = old.held_cents + excluded.held_cents"""
ADD_TO_DAYS = """ON CONFLICT (day, partition, book) DO UPDATE SET
    debits_cents = old.debits_cents + excluded.debits_cents,
    credits_cents = old.credits_cents + excluded.credits_cents"""

read_profile = msgspec.json.Decoder(Profile).decode


def period_of(account_id: str, moment: datetime) -> date:
    day, month = _day_and_month(moment)
    return day if book_of(account_id) else month


@lru_cache(maxsize=4096)
def _day_and_month(moment: datetime) -> tuple[date, date]:
    day = accounting_date(moment)
    return day, day.replace(day=1)


async def apply(db: Connection, records: Sequence[Record]) -> None:
    """`slices.apply` does the same in SQL, and must change with this."""
    holds = _holds(records)
    await _save_entries(db, records)
    await _save_totals(db, records, holds)
    await _save_bodies(db, records, holds)


async def forget(db: Connection) -> None:
    for table in ("accounts", "entries", "periods", "days", "holds"):
        await db.execute(f"DELETE FROM {table}")


async def apply_bodies(db: Connection, records: Sequence[Record]) -> None:
    """The part of `apply` that needs more than a fact's plain columns."""
    if holds := _holds(records):
        await _save_totals(db, (), holds)
    await _save_bodies(db, records, holds)


def _holds(records: Iterable[Record]) -> list[tuple[Record, Any]]:
    return [
        (r, ACCOUNTS.decode(r.type, r.body)) for r in records if r.subject.startswith(HOLD_SUBJECT)
    ]


async def _save_bodies(
    db: Connection, records: Iterable[Record], holds: Sequence[tuple[Record, Any]]
) -> None:
    if holds:
        await _save_holds(db, holds)
    if changes := [record for record in records if record.type in PROFILE_FACTS]:
        await _save_profiles(db, changes)


async def _save_entries(db: Connection, records: Iterable[Record]) -> None:
    entries = [
        (
            *(record.effective_time, record.version, record.amount_cents, record.record_time),
            *(record.key, first_fact_id(record), record.counterparty, record.type, record.body),
        )
        for record in records
        if record.amount_cents
    ]
    if entries:
        await db.copy_records_to_table("entries", records=entries)


async def _save_totals(
    db: Connection, records: Iterable[Record], holds: Iterable[tuple[Record, Any]]
) -> None:
    periods: dict[tuple[date, str], list[int]] = defaultdict(lambda: [0, 0, 0])
    days: dict[tuple[date, int, str], list[int]] = defaultdict(lambda: [0, 0])
    for record in records:
        key, amount_cents, book = record.key, record.amount_cents, book_of(record.key)
        day, month = _day_and_month(record.effective_time)
        period = periods[day if book else month, key]
        period[0] += amount_cents
        period[2] = record.version
        if amount_cents:
            days[day, record.partition, book or CUSTOMERS][amount_cents > 0] += abs(amount_cents)
    for record, fact in holds:
        periods[period_of(record.key, record.effective_time), record.key][1] += held_change(fact)

    await db.execute(
        f"""INSERT INTO periods AS old SELECT *
           FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::date[], $5::text[])
           {ADD_TO_PERIODS}""",
        *columns(periods.values()),
        *columns(periods),
    )
    if days:
        await db.execute(
            f"""INSERT INTO days AS old SELECT *
               FROM unnest($1::bigint[], $2::bigint[], $3::date[], $4::smallint[], $5::text[])
               {ADD_TO_DAYS}""",
            *columns(days.values()),
            *columns(days),
        )


async def _save_holds(db: Connection, holds: Iterable[tuple[Record, Any]]) -> None:
    changes: dict[tuple[str, str], list[Any]] = {}
    for record, fact in holds:
        if cents := held_change(fact):
            description = fact.memo.description if isinstance(fact, facts.HoldPlaced) else ""
            first = [fact.owner, 0, description, record.record_time]
            changes.setdefault((record.key, fact.reference), first)[1] += cents
    if not changes:
        return
    await db.execute(
        """MERGE INTO holds old USING unnest(
               $1::text[], $2::text[], $3::text[], $4::bigint[], $5::text[], $6::timestamptz[]
           ) new(account_id, reference, owner, held_cents, description, place_time)
           ON old.account_id = new.account_id AND old.reference = new.reference
           WHEN MATCHED AND old.held_cents + new.held_cents = 0 THEN DELETE
           WHEN MATCHED THEN UPDATE SET held_cents = old.held_cents + new.held_cents
           WHEN NOT MATCHED AND new.held_cents <> 0 THEN INSERT VALUES (new.*)""",
        *columns(changes),
        *columns(changes.values()),
    )


async def _save_profiles(db: Connection, records: Sequence[Record]) -> None:
    stored = await db.fetch(
        "SELECT account_id, profile FROM accounts WHERE account_id = any($1)",
        {record.key for record in records if record.type != "AccountOpened"},
    )
    profiles = {account_id: read_profile(profile) for account_id, profile in stored}
    for record in records:
        fact = ACCOUNTS.decode(record.type, record.body)
        profiles[record.key] = evolve_profile(profiles.get(record.key), record, fact)
    await db.execute(
        """INSERT INTO accounts SELECT *
           FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::json[])
           ON CONFLICT (account_id) DO UPDATE SET profile = excluded.profile""",
        *columns(
            (key, each.tax_id, each.branch, each.number, msgspec.json.encode(each).decode())
            for key, each in profiles.items()
        ),
    )
