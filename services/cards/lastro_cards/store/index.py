"""Keeps the tables in step with the log, with a few statements for a whole batch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf.timestamp_pb2 import Timestamp

from lastro.cards.references import hold_reference
from lastro.cards.v1 import facts_pb2 as facts
from lastro_cards.domain.card import REVIEW, Card
from lastro_cards.store.reviews import index_reviews
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Written


@dataclass(slots=True)
class _HoldChange:
    due_seconds: float | None = None
    held_cents: int = 0
    approved: bool = False


async def index(db: Connection, written: Sequence[Written[Card]]) -> None:
    if issued := [
        (card.account_id, record.record_time, record.key)
        for record, fact, card in written
        if isinstance(fact, facts.CardIssued)
    ]:
        await db.copy_records_to_table("cards", records=issued)
    await index_reviews(db, written)
    threaded = (each for each in written if each.record.subject)
    if steps := [each for each in threaded if not each.record.subject.startswith(REVIEW)]:
        await _index_purchases(db, steps)
        await _index_holds(db, steps)


async def _index_purchases(db: Connection, steps: Sequence[Written[Card]]) -> None:
    await db.execute(
        """INSERT INTO purchases
           SELECT min(create_time), bool_or(flagged), reference, card_token, min(account_id)
           FROM unnest($1::purchases[]) GROUP BY reference, card_token
           ON CONFLICT (reference, card_token) DO UPDATE SET flagged = true
           WHERE excluded.flagged""",
        [
            (r.record_time, bool(getattr(fact, "flag", 0)), r.subject, r.key, card.account_id)
            for r, fact, card in steps
        ],
    )


async def _index_holds(db: Connection, steps: Sequence[Written[Card]]) -> None:
    changes = defaultdict[str, _HoldChange](_HoldChange)
    for record, fact, _ in steps:
        if isinstance(fact, facts.AuthorizationAttempted):
            changes[fact.hold_reference] = _HoldChange(
                _seconds(fact.deadline_time), fact.amount_cents
            )
        elif isinstance(fact, facts.AuthorizationApproved):
            change = changes[hold_reference(record.key, fact.rail_reference)]
            change.due_seconds, change.approved = _seconds(fact.expire_time), True
        for part in (*getattr(fact, "used", ()), *getattr(fact, "released", ())):
            changes[part.hold_reference].held_cents -= part.amount_cents
    if not changes:
        return
    rows = await db.fetch(
        """INSERT INTO open_holds AS hold
           SELECT to_timestamp(due), cents, approved, reference
           FROM unnest($1::float8[], $2::bigint[], $3::boolean[], $4::text[])
               change(due, cents, approved, reference)
           ON CONFLICT (reference) DO UPDATE SET
               due_time = coalesce(excluded.due_time, hold.due_time),
               held_cents = hold.held_cents + excluded.held_cents,
               approved = hold.approved OR excluded.approved
           RETURNING reference, held_cents""",
        *columns((c.due_seconds, c.held_cents, c.approved, name) for name, c in changes.items()),
    )
    if ended := [reference for reference, held_cents in rows if not held_cents]:
        await db.execute("DELETE FROM open_holds WHERE reference = any($1)", ended)


def _seconds(time: Timestamp) -> float:
    return time.seconds + time.nanos / 1e9
