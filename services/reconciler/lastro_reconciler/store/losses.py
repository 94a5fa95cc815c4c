"""What the other logs have declared lost. Each loss, and each posting in it, becomes a break."""

from collections.abc import Sequence
from datetime import UTC

from lastro.facts.v1.recovery_facts_pb2 import LossAccepted, PostingLost
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Record


async def save(db: Connection, service: str, records: Sequence[Record]) -> None:
    for record in records:
        if record.type == "LossAccepted":
            loss = LossAccepted.FromString(record.body)
            await db.execute(
                """INSERT INTO losses (service, loss_id, partition, kept_time, accept_time)
                   VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING""",
                *(service, loss.loss_id, record.partition),
                *(loss.kept_time.ToDatetime(UTC), record.record_time),
            )
        elif record.type == "PostingLost":
            leg = PostingLost.FromString(record.body)
            await db.execute(
                """INSERT INTO lost_postings (posting_id, account_id, amount_cents, rail_reference)
                   VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING""",
                *(leg.posting_id, leg.account_id, leg.amount_cents, leg.rail_reference),
            )
