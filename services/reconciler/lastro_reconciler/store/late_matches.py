"""Items that the two sides put on different days, and that match over all days.

They are moved out of `leftovers`, the table of unmatched items, because every review scans that.
"""

from datetime import date

from lastro_runtime.db.pool import Connection

BATCH_REFERENCES = 50_000

_COLUMNS = "reference, counterparty, from_file, day, surplus_count, surplus_cents"


async def archive(db: Connection, counterparty: int) -> bool:
    """One batch, under the counterparty's lock. Returns whether there may be more."""
    matched = f"""SELECT reference, from_file FROM leftovers WHERE counterparty = $1
                  GROUP BY reference, from_file
                  HAVING sum(surplus_count) = 0 AND sum(surplus_cents) = 0
                  LIMIT {BATCH_REFERENCES}"""
    row_count = await _move(db, "leftovers", "late_matches", matched, counterparty)
    return row_count >= BATCH_REFERENCES


async def restore(
    db: Connection, counterparty: int, from_file: bool, first_day: date, last_day: date
) -> None:
    """Move back every row of each reference that has one in these days."""
    touched = """SELECT reference, from_file FROM late_matches
                 WHERE (counterparty, from_file) = ($1, $2) AND day BETWEEN $3 AND $4"""
    await _move(
        db, "late_matches", "leftovers", touched, counterparty, from_file, first_day, last_day
    )


async def _move(db: Connection, source: str, target: str, which: str, *arguments: object) -> int:
    row_count: int = await db.fetchval(
        f"""WITH taken AS (
                DELETE FROM {source} WHERE counterparty = $1 AND (reference, from_file) IN ({which})
                RETURNING {_COLUMNS}),
            added AS (
                INSERT INTO {target} AS old ({_COLUMNS}) SELECT {_COLUMNS} FROM taken
                ON CONFLICT (reference, counterparty, from_file, day) DO UPDATE SET
                    surplus_count = old.surplus_count + excluded.surplus_count,
                    surplus_cents = old.surplus_cents + excluded.surplus_cents)
            SELECT count(*) FROM taken""",
        *arguments,
    )
    return row_count
