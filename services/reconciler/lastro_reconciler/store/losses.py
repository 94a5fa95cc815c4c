"""What the other logs have declared lost. Each loss, and each posting in it, becomes a break."""

from collections.abc import Sequence
from datetime import UTC

from lastro.accounts.catalog import ACCOUNTS
from lastro.cards.catalog import CARDS
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted, PostingLost
from lastro.payments.catalog import PAYMENTS
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record

FACT_TYPES = LossAccepted, PostingLost
"""Any log may have these, so every projection selects them."""

_SELECTIONS = {
    catalog.service: catalog.select(*FACT_TYPES) for catalog in (ACCOUNTS, PAYMENTS, CARDS)
}


async def save(db: Connection, service: str, records: Sequence[Record]) -> None:
    selection = _SELECTIONS[service]
    for record in records:
        fact = selection.read(record)
        if isinstance(fact, LossAccepted):
            await db.execute(
                """INSERT INTO losses (service, loss_id, partition, kept_time, accept_time)
                   VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING""",
                service,
                fact.loss_id,
                record.partition,
                fact.kept_time.ToDatetime(UTC),
                record.record_time,
            )
        elif isinstance(fact, PostingLost):
            await db.execute(
                """INSERT INTO lost_postings (posting_id, account_id, amount_cents, rail_reference)
                   VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING""",
                fact.posting_id,
                fact.account_id,
                fact.amount_cents,
                fact.rail_reference,
            )
