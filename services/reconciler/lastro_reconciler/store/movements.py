"""What a rail has under way, for as long as the ledger owes it something."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from lastro_runtime.db.pool import Connection

# A counterparty's statement will show a wrong amount. Between our own customers, only this can.
# OFFSET keeps the planner on the reference's index, whatever the statistics say.
IS_POSTED = """EXISTS (
    SELECT FROM (SELECT * FROM postings WHERE reference = movement.reference OFFSET 0) posting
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


async def save(db: Connection, movements: Collection[Movement]) -> None:
    if movements:
        await db.execute(
            """INSERT INTO movements SELECT * FROM unnest($1::movements[])
               ON CONFLICT (key) DO UPDATE SET settled = excluded.settled,
                   counterparty = excluded.counterparty,
                   may_hold = excluded.may_hold, change_time = excluded.change_time""",
            list(movements),
        )


async def forget_finished(db: Connection) -> None:
    """Rows that a copy is changing are left for next time, so that neither waits for the other."""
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
