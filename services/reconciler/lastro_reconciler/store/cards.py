"""From the facts of cards to what the comparisons read."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from lastro.cards.catalog import CARDS
from lastro.cards.v1 import facts_pb2 as facts
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_CARD
from lastro_reconciler.store import losses, movements
from lastro_reconciler.store.movements import Movement
from lastro_runtime.db.pool import Connection, columns
from lastro_runtime.domain import Record

CONSUMER = "cards"


async def forget(db: Connection) -> None:
    await db.execute("DELETE FROM movements WHERE counterparty = $1", COUNTERPARTY_CARD)
    await db.execute("DELETE FROM authorizations")


async def apply(db: Connection, records: Sequence[Record]) -> None:
    await losses.save(db, CONSUMER, records)
    held, cleared = Counter[str](), []
    for record in records:
        fact = CARDS.decode(record.type, record.body)
        if isinstance(fact, facts.AuthorizationAttempted):
            held[fact.hold_reference] += fact.amount_cents
        elif isinstance(fact, facts.PurchaseRefunded) and fact.review_id:
            held[fact.review_id] += fact.unavailable_cents
        elif isinstance(fact, facts.RefundReviewed):
            held[fact.review_id] -= fact.amount_cents
        for part in chain(getattr(fact, "used", ()), getattr(fact, "released", ())):
            held[part.hold_reference] -= part.amount_cents
        if isinstance(fact, facts.PurchaseCaptured | facts.PurchaseRefunded):
            key = CARDS.fact_id(record.partition, record.position)
            what = COUNTERPARTY_CARD, fact.rail_reference, fact.account_id, record.amount_cents
            cleared.append(Movement(key, "", *what, True, False, record.record_time))
    await movements.save(db, cleared)
    if held:
        await db.execute(
            """INSERT INTO authorizations AS old SELECT *, $3::timestamptz
               FROM unnest($1::text[], $2::bigint[])
               ON CONFLICT (hold_reference) DO UPDATE
               SET held_cents = old.held_cents + excluded.held_cents, change_time = $3""",
            *columns(held.items()),
            max(record.record_time for record in records),
        )
