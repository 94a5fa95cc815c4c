"""How far the copies of the other logs can be trusted."""

from datetime import datetime

from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_CARD
from lastro_reconciler.store import cards, ledger, payments
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import EPOCH


async def complete_time(database: Database, counterparty: int) -> datetime:
    """Both the ledger's copy and the rail's hold every fact before this."""
    rail = cards.CONSUMER if counterparty == COUNTERPARTY_CARD else payments.CONSUMER
    [(time,)] = await database.fetch(
        """SELECT min(coalesce(complete_time, $2))
           FROM unnest($1::text[]) consumer LEFT JOIN checkpoints USING (consumer)""",
        [ledger.CONSUMER, rail],
        EPOCH,
    )
    return time  # type: ignore[no-any-return]
