"""Keeps the tables in step with the log, with a few statements for a whole batch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from lastro.cards.references import hold_reference
from lastro.cards.v1 import facts_pb2 as facts
from lastro_cards.domain.card import Card
from lastro_cards.domain.purchase import released_by
from lastro_cards.domain.steps import PurchaseFact
from lastro_cards.store.reviews import index_reviews
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Written


@dataclass(slots=True)
class _HoldChange:
    """What one batch does to a row of `open_holds`."""

    due_seconds: float | None = None
    held_cents: int = 0
    approved: bool = False


async def index(db: Connection, written: Sequence[Written[Card]]) -> None:
    if issued := [
        (card.account_id, record.record_time, record.key)
        for record, fact, card in written
        if isinstance(fact, facts.CardIssued)
    ]:
        await db.copy_records_to_table(
            "cards", records=issued, columns=("account_id", "issue_time", "card_token")
        )
    await index_reviews(db, written)
    if steps := [each for each in written if isinstance(each.fact, PurchaseFact)]:
        await _index_purchases(db, steps)
        await _index_holds(db, steps)


async def _index_purchases(db: Connection, steps: Sequence[Written[Card]]) -> None:
    await db.execute(
        """INSERT INTO purchases (create_time, flagged, reference, card_token, account_id)
           SELECT min(create_time), bool_or(flagged), reference, card_token, min(account_id)
           FROM unnest($1::timestamptz[], $2::boolean[], $3::text[], $4::text[], $5::text[])
               step(create_time, flagged, reference, card_token, account_id)
           GROUP BY reference, card_token
           ON CONFLICT (reference, card_token) DO UPDATE SET flagged = true
           WHERE excluded.flagged""",
        *columns(
            (record.record_time, _is_flagged(fact), record.subject, record.key, card.account_id)
            for record, fact, card in steps
        ),
    )


def _is_flagged(fact: Message) -> bool:
    return isinstance(fact, facts.PurchaseCaptured | facts.PurchaseRefunded) and bool(fact.flag)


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
        used = fact.used if isinstance(fact, facts.PurchaseCaptured) else ()
        for part in (*used, *released_by(fact)):
            changes[part.hold_reference].held_cents -= part.amount_cents
    if not changes:
        return
    rows = await db.fetch(
        """INSERT INTO open_holds AS hold (due_time, held_cents, approved, reference)
           SELECT to_timestamp(due), cents, approved, reference
           FROM unnest($1::float8[], $2::bigint[], $3::boolean[], $4::text[])
               change(due, cents, approved, reference)
           ON CONFLICT (reference) DO UPDATE SET
               due_time = coalesce(excluded.due_time, hold.due_time),
               held_cents = hold.held_cents + excluded.held_cents,
               approved = hold.approved OR excluded.approved
           RETURNING reference, held_cents""",
        *columns(
            (change.due_seconds, change.held_cents, change.approved, reference)
            for reference, change in changes.items()
        ),
    )
    if ended := [row["reference"] for row in rows if not row["held_cents"]]:
        await db.execute("DELETE FROM open_holds WHERE reference = any($1)", ended)


def _seconds(time: Timestamp) -> float:
    return time.seconds + time.nanos / 1e9
