"""Reading an entry list, the SPI's statement of the Conta PI for a period.

Each list is used twice: as evidence about payments in doubt, and to compare with the ledger.
"""

from collections.abc import AsyncIterable
from datetime import date, datetime
from typing import NamedTuple

import asyncpg

from lastro.brasilia import BRASILIA, accounting_date, start_of
from lastro.reconciler.v1.resources_pb2 import BREAK_KIND_MISSING_THERE, COUNTERPARTY_PIX
from lastro_rails.errors import Malformed
from lastro_reconciler.domain.periods import Period, day_around
from lastro_reconciler.store import balances, freshness, matching
from lastro_runtime.db.pool import Connection, Database

OVERTAKEN = "a later list had been compared first"
"""The stored `problem` of a list that served as evidence, but was not the next one to compare."""

# In the order of the SPI's file.
_ENTRY_COLUMNS = [
    "id",
    "end_to_end_id",
    "side",
    "amount",
    "settle_time",
    "debtor_ispb",
    "creditor_ispb",
]


class EntryList(NamedTuple):
    query_id: str
    period: Period
    ask_time: datetime
    file_hash: str
    message_hash: str


class Progress(NamedTuple):
    compared_until: datetime
    adds_up: bool
    """Whether the lists of that day account for the change in its balance."""


async def read_progress(database: Database, now: datetime) -> Progress:
    async with database.connection() as db:
        return await _read_progress(db, now)


async def find_incomplete_days(database: Database, first_day: date) -> list[date]:
    """Days that are over, and whose list may have lagged."""
    async with database.connection() as db:
        return await _find_incomplete_days(db, first_day)


async def read(database: Database, entry_list: EntryList, csv: AsyncIterable[bytes]) -> bool:
    """In one transaction. Returns whether it was compared with the ledger too."""
    period = entry_list.period
    day = accounting_date(period.start)
    is_copied = await freshness.complete_time(database, COUNTERPARTY_PIX) >= period.end
    has_balances = not await balances.unknown_times(database, period)
    async with database.transaction(matching.LONG_SECONDS) as db:
        await _load(db, csv, day.isoformat())
        await _save_evidence(db, entry_list, is_copied=is_copied)
        if not (is_copied and has_balances):
            return False
        await matching.lock(db, COUNTERPARTY_PIX)
        compared_until = (await _read_progress(db, period.start)).compared_until
        replaces_day = await _replaces_its_day(db, period, compared_until)
        if not replaces_day and period.start != compared_until:
            return False
        statement = matching.Statement(
            counterparty=COUNTERPARTY_PIX,
            from_file=False,
            first_day=day,
            last_day=day,
            period=period,
            file_hash=entry_list.file_hash,
        )
        if replaces_day:
            await matching.forget_days(db, statement)
        await matching.compare(db, statement)
    return True


async def _replaces_its_day(db: Connection, period: Period, compared_until: datetime) -> bool:
    """A list replaces all that was compared of the current day, or a whole incomplete day."""
    if period.start == day_around(compared_until).start and period.end >= compared_until:
        return True
    if period != day_around(period.start):
        return False
    day = accounting_date(period.start)
    return day in await _find_incomplete_days(db, day)


async def _load(db: Connection, csv: AsyncIterable[bytes], day: str) -> None:
    """Into the temporary view `lines`, which `matching` reads."""
    await db.execute(
        f"""CREATE TEMPORARY TABLE entries (
                id text COLLATE "C" NOT NULL, end_to_end_id text,
                side text COLLATE "C" NOT NULL CHECK (side IN ('CRDT', 'DBIT')),
                amount numeric NOT NULL CHECK (amount BETWEEN 0 AND 1e16),
                settle_time text, debtor_ispb text, creditor_ispb text) ON COMMIT DROP;
            CREATE TEMPORARY VIEW lines AS
                SELECT id AS reference, date '{day}' AS day,
                       (amount * CASE side WHEN 'CRDT' THEN 100 ELSE -100 END)::bigint amount_cents
                FROM entries"""
    )
    try:
        await db.copy_to_table("entries", source=csv, columns=_ENTRY_COLUMNS, format="csv")
    except (asyncpg.DataError, asyncpg.IntegrityConstraintViolationError):
        raise Malformed("the entry list has an unreadable line") from None
    await db.execute("ANALYZE entries (id)")


async def _save_evidence(db: Connection, entry_list: EntryList, *, is_copied: bool) -> None:
    """Note, for each payment in doubt, whether the list has it, and whether the list is complete.

    A complete list adds up to the change in the balance. But it would add up just as well without
    both a payment and its return. So it is not complete for a payment that would cancel out the
    ledger's other postings that the list lacks. Those are known only if the period `is_copied` in
    every partition.

    It is one query, so that a payment is noted as absent only if it was looked for.
    """
    await db.execute(
        """WITH wanted AS (
               SELECT payment_id, reference, amount_cents, window_open_time, window_close_time
               FROM doubts WHERE counterparty = $7),
           found AS MATERIALIZED (
               SELECT reference FROM lines
               WHERE reference IN (SELECT reference FROM wanted) AND EXISTS (SELECT FROM wanted))
           INSERT INTO sightings (payment_id, query_id, start_time, end_time, ask_time, file_hash,
                                  message_hash, listed, complete)
           SELECT payment_id, $1, $2, $3, $4, $5, $6,
                  reference IN (SELECT reference FROM found),
                  $8 AND coalesce((SELECT total_cents FROM balances WHERE balance_time = $3)
                                  - (SELECT total_cents FROM balances WHERE balance_time = $2)
                                  = (SELECT coalesce(sum(amount_cents), 0) FROM lines), false)
                  AND -wanted.amount_cents <> (
                      SELECT coalesce(sum(amount_cents), 0) FROM postings
                      WHERE counterparty = $7 AND post_time >= $2 AND post_time < $3
                        AND NOT EXISTS (SELECT FROM lines WHERE reference = postings.reference))
           FROM wanted
           WHERE reference IN (SELECT reference FROM found)
              OR (window_close_time < $4 AND window_open_time - interval '1 hour' < $3
                  AND window_close_time + interval '1 hour' > $2)
           ON CONFLICT DO NOTHING""",
        entry_list.query_id,
        entry_list.period.start,
        entry_list.period.end,
        entry_list.ask_time,
        entry_list.file_hash,
        entry_list.message_hash,
        COUNTERPARTY_PIX,
        is_copied,
    )


async def _find_incomplete_days(db: Connection, first_day: date) -> list[date]:
    """Days whose list does not add up, or lacks an item of the ledger's.

    The second test is needed because a list still adds up if what it leaves out sums to zero.
    """
    rows = await db.fetch(
        f"""SELECT day FROM days
            JOIN balances opening
                ON opening.balance_time = day::timestamp AT TIME ZONE '{BRASILIA.key}'
            JOIN balances closing ON closing.balance_time = until_time
            WHERE (counterparty, from_file) = ($1, false) AND day >= $2
              AND until_time = (day + 1)::timestamp AT TIME ZONE '{BRASILIA.key}'
              AND (closing.total_cents - opening.total_cents
                       <> their_credit_cents - their_debit_cents
                   OR day IN (SELECT day FROM breaks JOIN leftovers USING (reference, counterparty)
                              WHERE counterparty = $1 AND close_time IS NULL AND kind = $3
                                AND NOT from_file))
            ORDER BY day""",
        COUNTERPARTY_PIX,
        first_day,
        BREAK_KIND_MISSING_THERE,
    )
    return [row["day"] for row in rows]


async def _read_progress(db: Connection, now: datetime) -> Progress:
    """Before any list has been compared, it is at the start of the first day of our books."""
    if row := await db.fetchrow(
        """SELECT day, until_time, their_credit_cents - their_debit_cents AS net_cents FROM days
           WHERE (counterparty, from_file) = ($1, false) ORDER BY day DESC LIMIT 1""",
        COUNTERPARTY_PIX,
    ):
        adds_up = await db.fetchval(
            """SELECT closing.total_cents - opening.total_cents = $3
               FROM balances opening, balances closing
               WHERE opening.balance_time = $1 AND closing.balance_time = $2""",
            start_of(row["day"]),
            row["until_time"],
            row["net_cents"],
        )
        return Progress(row["until_time"], adds_up is not False)
    first_time = await db.fetchval(
        """SELECT least($2, (SELECT min(post_time) FROM postings WHERE counterparty = $1),
                        (SELECT min(window_open_time) FROM doubts WHERE counterparty = $1),
                        (SELECT min(balance_time) FROM balances))""",
        COUNTERPARTY_PIX,
        now,
    )
    return Progress(day_around(first_time).start, True)
