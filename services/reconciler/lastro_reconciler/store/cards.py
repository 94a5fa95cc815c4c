"""The projection of cards' log: what each authorization should hold, and what has cleared."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from google.protobuf.message import Message

from lastro.cards.catalog import CARDS
from lastro.cards.v1 import facts_pb2 as facts
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_CARD
from lastro_reconciler.store import losses, movements
from lastro_reconciler.store.movements import Movement
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Record

CONSUMER = "cards"
SELECTION = CARDS.select(
    facts.AuthorizationAttempted,
    facts.AuthorizationApproved,
    facts.AuthorizationDeclined,
    facts.AuthorizationReversed,
    facts.AuthorizationExpired,
    facts.PurchaseCaptured,
    facts.PurchaseRefunded,
    facts.RefundReviewed,
    *losses.FACT_TYPES,
)


async def forget(db: Connection) -> None:
    await db.execute("DELETE FROM movements WHERE counterparty = $1", COUNTERPARTY_CARD)
    await db.execute("DELETE FROM authorizations")


async def apply(db: Connection, records: Sequence[Record]) -> None:
    await losses.save(db, CONSUMER, records)
    held_changes, cleared = Counter[str](), []
    for record in records:
        if (fact := SELECTION.read(record)) is None:
            continue
        for hold_reference, cents in _held_changes(fact):
            held_changes[hold_reference] += cents
        if isinstance(fact, facts.PurchaseCaptured | facts.PurchaseRefunded):
            cleared.append(_clearing(record, fact))
    await movements.save(db, cleared)
    if held_changes:
        await db.execute(
            """INSERT INTO authorizations AS old (hold_reference, held_cents, change_time)
               SELECT hold_reference, held_cents, $3::timestamptz
               FROM unnest($1::text[], $2::bigint[]) change(hold_reference, held_cents)
               ON CONFLICT (hold_reference) DO UPDATE
               SET held_cents = old.held_cents + excluded.held_cents, change_time = $3""",
            *columns(held_changes.items()),
            max(record.record_time for record in records),
        )


def _held_changes(fact: Message) -> Iterator[tuple[str, int]]:
    """Each hold that the fact concerns, and by how much it changes what should be held."""
    if isinstance(fact, facts.AuthorizationAttempted):
        yield fact.hold_reference, fact.amount_cents
    elif isinstance(fact, facts.PurchaseRefunded) and fact.review_id:
        yield fact.review_id, fact.unavailable_cents
    elif isinstance(fact, facts.RefundReviewed):
        yield fact.review_id, -fact.amount_cents
    for part in chain(getattr(fact, "used", ()), getattr(fact, "released", ())):
        yield part.hold_reference, -part.amount_cents


def _clearing(record: Record, fact: facts.PurchaseCaptured | facts.PurchaseRefunded) -> Movement:
    return Movement(
        key=CARDS.fact_id(record.partition, record.position),
        payment_id="",
        counterparty=COUNTERPARTY_CARD,
        reference=fact.rail_reference,
        account_id=fact.account_id,
        amount_cents=record.amount_cents,
        settled=True,
        may_hold=False,
        change_time=record.record_time,
    )
