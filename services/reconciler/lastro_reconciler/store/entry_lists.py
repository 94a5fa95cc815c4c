"""Reading an entry list: as evidence about payments in doubt, and against the ledger."""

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


class EntryList(NamedTuple):
    query_id: str
    period: Period
    ask_time: datetime
    file_hash: str
    message_hash: str


class Frontier(NamedTuple):
    time: datetime
    """The Conta PI has been compared up to here."""
    adds_up: bool
    """Whether the lists of that day account for the change in its balance."""


async def frontier(database: Database, now: datetime) -> Frontier:
    async with database.connection() as db:
        return await _frontier(db, now)


async def short_days(database: Database, first_day: date) -> list[date]:
    """Days that are over, and whose list may have lagged."""
    async with database.connection() as db:
        return await _short_days(db, first_day)


async def read(database: Database, listed: EntryList, csv: AsyncIterable[bytes]) -> bool:
    """All or nothing. Returns whether it was also what the comparison with the ledger needed."""
    (start, end), day = listed.period, accounting_date(listed.period.start)
    ready = await freshness.complete_time(database, COUNTERPARTY_PIX) >= end
    ready = ready and not await balances.unknown(database, listed.period)
    async with database.transaction(matching.LONG_SECONDS) as db:
        await _load(db, csv, day.isoformat())
        await _note_sightings(db, listed)
        await matching.lock(db, COUNTERPARTY_PIX)
        reached = (await _frontier(db, start)).time
        afresh = start == day_around(reached).start and end >= reached
        if not afresh and listed.period == day_around(start):
            afresh = day in await _short_days(db, day)
        if not (ready and (afresh or start == reached)):
            return False
        statement = matching.Statement(
            COUNTERPARTY_PIX, False, day, day, listed.period, listed.file_hash
        )
        if afresh:
            await matching.forget_days(db, statement)
        await matching.compare(db, statement)
    return True


async def _load(db: Connection, csv: AsyncIterable[bytes], day: str) -> None:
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
        await db.copy_to_table("entries", source=csv, format="csv")
    except (asyncpg.DataError, asyncpg.IntegrityConstraintViolationError):
        raise Malformed("the entry list has an unreadable line") from None
    await db.execute("ANALYZE entries (id)")


async def _note_sightings(db: Connection, listed: EntryList) -> None:
    """One statement, so that a payment is noted as absent only if it was looked for.

    A list adds up even without a payment and its return. So it proves nothing of a payment that
    would cancel what else the ledger has in that period and the list lacks.
    """
    await db.execute(
        """WITH wanted AS (SELECT * FROM doubts WHERE counterparty = $7),
                found AS MATERIALIZED (SELECT reference FROM lines
                                       WHERE reference IN (SELECT reference FROM wanted)
                                         AND EXISTS (SELECT FROM wanted))
           INSERT INTO sightings
           SELECT payment_id, $1, reference IN (SELECT * FROM found), $5, $6, $2, $3, $4,
                  coalesce((SELECT total_cents FROM balances WHERE balance_time = $3)
                           - (SELECT total_cents FROM balances WHERE balance_time = $2)
                           = (SELECT coalesce(sum(amount_cents), 0) FROM lines), false)
                  AND -wanted.amount_cents <> (
                      SELECT coalesce(sum(amount_cents), 0) FROM postings
                      WHERE counterparty = $7 AND post_time >= $2 AND post_time < $3
                        AND NOT EXISTS (SELECT FROM lines WHERE reference = postings.reference))
           FROM wanted
           WHERE reference IN (SELECT * FROM found)
              OR window_close_time < $4 AND window_open_time - interval '1 hour' < $3
                 AND window_close_time + interval '1 hour' > $2
           ON CONFLICT DO NOTHING""",
        listed.query_id,
        *listed.period,
        *listed[2:],
        COUNTERPARTY_PIX,
    )


async def _short_days(db: Connection, first_day: date) -> list[date]:
    """Omissions that cancel leave a list adding up, and show only as breaks."""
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
    return [day for (day,) in rows]


async def _frontier(db: Connection, now: datetime) -> Frontier:
    """Before any list, it is the start of the first day of our books."""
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
        return Frontier(row["until_time"], adds_up is not False)
    first_time = await db.fetchval(
        """SELECT least($2, (SELECT min(post_time) FROM postings WHERE counterparty = $1),
                        (SELECT min(window_open_time) FROM doubts WHERE counterparty = $1),
                        (SELECT min(balance_time) FROM balances))""",
        COUNTERPARTY_PIX,
        now,
    )
    return Frontier(day_around(first_time).start, True)
