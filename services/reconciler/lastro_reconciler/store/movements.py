"""Movements: payments and card clearings, kept until the ledger has done all that they ask."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from lastro_runtime.db.pool import Connection, columns

# Whether the ledger has posted the row called `movement`. Amounts are compared only for a Pix
# between our own customers (counterparty 0): any other wrong amount will show in a statement.
# OFFSET keeps the planner on the reference's index, whatever the statistics say.
IS_POSTED = """EXISTS (
    SELECT FROM (SELECT counterparty, amount_cents FROM postings
                 WHERE reference = movement.reference OFFSET 0) posting
    WHERE posting.counterparty = movement.counterparty
      AND (posting.amount_cents > 0) = (movement.amount_cents > 0)
      AND (posting.counterparty <> 0 OR posting.amount_cents = movement.amount_cents))"""


class Movement(NamedTuple):
    key: str
    """For a payment, its id, which also names its hold."""
    payment_id: str
    counterparty: int
    reference: str
    account_id: str
    amount_cents: int
    settled: bool
    may_hold: bool
    change_time: datetime


_COLUMNS = ", ".join(Movement._fields)


async def save(db: Connection, movements: Collection[Movement]) -> None:
    if movements:
        await db.execute(
            f"""INSERT INTO movements ({_COLUMNS})
                SELECT {_COLUMNS} FROM unnest(
                    $1::text[], $2::text[], $3::smallint[], $4::text[], $5::text[], $6::bigint[],
                    $7::boolean[], $8::boolean[], $9::timestamptz[]) new({_COLUMNS})
                ON CONFLICT (key) DO UPDATE SET settled = excluded.settled,
                    counterparty = excluded.counterparty,
                    may_hold = excluded.may_hold, change_time = excluded.change_time""",
            *columns(movements),
        )


async def forget_finished(db: Connection) -> None:
    """Rows that a projection is changing are left for next time, so that this never waits."""
    await db.execute(
        f"""DELETE FROM movements WHERE ctid = any(ARRAY(
               SELECT ctid FROM movements movement
               WHERE NOT may_hold
                 AND NOT EXISTS (SELECT FROM holds WHERE holds.reference = movement.key)
                 AND (NOT settled OR {IS_POSTED})
               FOR UPDATE SKIP LOCKED));
           DELETE FROM authorizations WHERE ctid = any(ARRAY(
               SELECT ctid FROM authorizations
               WHERE held_cents = 0
                 AND NOT EXISTS (SELECT FROM holds WHERE holds.reference = hold_reference)
               FOR UPDATE SKIP LOCKED))"""
    )
