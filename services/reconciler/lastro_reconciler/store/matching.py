"""Comparing a counterparty's statement with the ledger's postings, in SQL.

Only what does not match is written down, in `leftovers`. Its references join the review queue.
"""

from datetime import date
from secrets import randbits
from typing import NamedTuple

from lastro.brasilia import BRASILIA
from lastro_reconciler.domain.periods import Period
from lastro_reconciler.store import late_matches
from lastro_runtime.db.pool import Connection

BUCKETS = 8192
LONG_SECONDS = 3600
"""How long one comparison may keep its connection."""


class Statement(NamedTuple):
    """Its lines are in the temporary relation `lines (reference, day, amount_cents)`."""

    counterparty: int
    from_file: bool
    first_day: date
    last_day: date
    period: Period
    """It must list every posting of this period."""
    file_hash: str


async def lock(db: Connection, counterparty: int) -> None:
    """One comparison at a time for each counterparty, among all replicas."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('statements'), $1)", counterparty)


async def try_lock(db: Connection, counterparty: int) -> bool:
    query = "SELECT pg_try_advisory_xact_lock(hashtext('statements'), $1)"
    return bool(await db.fetchval(query, counterparty))


async def forget_days(db: Connection, statement: Statement) -> None:
    """Drop what earlier statements said of these days, and have their items judged again."""
    days = statement.counterparty, statement.from_file, statement.first_day, statement.last_day
    await late_matches.restore(db, *days)
    these_days = "(counterparty, from_file) = ($1, $2) AND day BETWEEN $3 AND $4"
    await db.execute(
        f"""WITH emptied AS (DELETE FROM days WHERE {these_days}),
                 changed AS (DELETE FROM leftovers WHERE {these_days} RETURNING reference)
            {_QUEUE_CHANGED_FOR_REVIEW}""",
        *days,
    )


async def compare(db: Connection, statement: Statement) -> None:
    """Adds to what is known of its days. Memory is bounded by `work_mem`, whatever the size."""
    counterparty, from_file, first_day, last_day, (start, end), file_hash = statement
    # The planner cannot know that buckets are few, and would sort every item to find them.
    await db.execute("SET LOCAL enable_sort = off; SET LOCAL enable_nestloop = off")
    salt = randbits(62)
    await db.execute(_SUM_BUCKETS, counterparty, salt, start, end)
    await db.execute(_COMPARE, counterparty, from_file, start, end, first_day, last_day, file_hash)
    await db.execute("SET LOCAL enable_sort = on; SET LOCAL enable_nestloop = on")
    await db.execute(
        """DELETE FROM leftovers
           WHERE (counterparty, from_file, surplus_count, surplus_cents) = ($1, $2, 0, 0)""",
        counterparty,
        from_file,
    )


def _adding(names: str) -> str:
    """The SET clause that adds a new row's columns to those of the row that it conflicts with."""
    return ", ".join(f"{name} = old.{name} + excluded.{name}" for name in names.split())


_QUEUE_CHANGED_FOR_REVIEW = """
    INSERT INTO suspects (counterparty, reference)
    SELECT DISTINCT $1::smallint, reference FROM changed
    ON CONFLICT (counterparty, reference) DO UPDATE SET mark_time = DEFAULT"""

_POSTINGS = "postings WHERE counterparty = $1::smallint AND post_time >= $3 AND post_time < $4"
_BUCKET = f"hashtext(reference) & {BUCKETS - 1} AS bucket"
_SUMS = f"""day, {_BUCKET}, count(*), sum(greatest(amount_cents, 0)) AS credit,
    -sum(least(amount_cents, 0)) AS debit,
    sum(hashtextextended(reference, amount_cents # $2)) AS digest"""

# Items are first summed in buckets, and only a bucket whose sides differ is matched item by item.
# Errors that cancel still change its sum of 64-bit hashes, which are salted anew each time.
# `side` is 1 for the counterparty's items and -1 for the ledger's.
#
# This is a query of its own because one that inserts gets no parallel workers. `_COMPARE` sees the
# same postings, since a period is compared only once every partition has been copied past it.
_SUM_BUCKETS = f"""
    CREATE TEMPORARY TABLE sums ON COMMIT DROP AS
    SELECT 1 AS side, {_SUMS} FROM lines GROUP BY day, bucket
    UNION ALL
    SELECT -1, {_SUMS} FROM {_POSTINGS} GROUP BY day, bucket"""

_COMPARE = f"""
    WITH items AS (
        SELECT reference, day, amount_cents, 1 AS side, {_BUCKET} FROM lines
        UNION ALL
        SELECT reference, day, amount_cents, -1, {_BUCKET} FROM {_POSTINGS}),
    differing AS MATERIALIZED (
        SELECT day, bucket FROM sums GROUP BY day, bucket
        HAVING (sum(side * count), sum(side * (credit - debit)), sum(side * digest)) <> (0, 0, 0)),
    changed AS (
        INSERT INTO leftovers AS old
            (reference, counterparty, from_file, day, surplus_count, surplus_cents)
        SELECT reference, $1, $2, day, sum(side), sum(side * amount_cents)
        FROM items JOIN differing USING (day, bucket) GROUP BY reference, day
        HAVING sum(side) <> 0 OR sum(side * amount_cents) <> 0
        ON CONFLICT (reference, counterparty, from_file, day) DO UPDATE SET
            {_adding("surplus_count surplus_cents")}
        RETURNING reference),
    queued AS ({_QUEUE_CHANGED_FOR_REVIEW}),
    totals AS (
        SELECT day, side, sum(count) AS items, sum(credit) AS credit, sum(debit) AS debit
        FROM sums GROUP BY day, side)
    INSERT INTO days AS old (counterparty, from_file, day, until_time, file_hash,
        their_count, their_credit_cents, their_debit_cents,
        our_count, our_credit_cents, our_debit_cents)
    SELECT $1, $2, covered.day,
           least($4, (covered.day + 1)::timestamp AT TIME ZONE '{BRASILIA.key}'), $7,
           coalesce(theirs.items, 0), coalesce(theirs.credit, 0), coalesce(theirs.debit, 0),
           coalesce(ours.items, 0), coalesce(ours.credit, 0), coalesce(ours.debit, 0)
    FROM (SELECT $5::date + generate_series(0, $6::date - $5::date) AS day) covered
    LEFT JOIN totals theirs ON (theirs.day, theirs.side) = (covered.day, 1)
    LEFT JOIN totals ours ON (ours.day, ours.side) = (covered.day, -1)
    ON CONFLICT (counterparty, from_file, day) DO UPDATE SET
        until_time = excluded.until_time, file_hash = excluded.file_hash,
        {_adding("their_count their_credit_cents their_debit_cents")},
        {_adding("our_count our_credit_cents our_debit_cents")}"""
