"""Up to what time the copies of the other logs are complete.

Each partition is copied at its own pace, by whichever replica owns it. So nothing may be concluded
from the absence of a row, except before the time that the slowest partition has reached.
"""

from datetime import datetime

from lastro.ids import PARTITIONS
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_CARD
from lastro_reconciler.store import cards, ledger, payments
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import EPOCH
from lastro_runtime.scheduling.polling import poll_until


async def complete_time(database: Database, counterparty: int) -> datetime:
    """Both the ledger's copy and that of the counterparty's rail hold every fact before this."""
    rail = cards.CONSUMER if counterparty == COUNTERPARTY_CARD else payments.CONSUMER
    return await _slowest_partition_time(database, [ledger.CONSUMER, rail])


async def ledger_complete_time(database: Database) -> datetime:
    return await _slowest_partition_time(database, [ledger.CONSUMER])


async def wait_until(
    database: Database, counterparty: int, time: datetime, timeout_seconds: float
) -> bool:
    """Returns whether `complete_time` reached `time` before the timeout."""

    async def is_reached() -> bool:
        return await complete_time(database, counterparty) >= time

    return bool(await poll_until(is_reached, timeout_seconds))


async def _slowest_partition_time(database: Database, consumers: list[str]) -> datetime:
    # A partition that no replica has begun to copy has no checkpoint yet.
    [row] = await database.fetch(
        """SELECT min(coalesce(complete_time, $3)) AS complete_time
           FROM unnest($1::text[]) consumer
           CROSS JOIN generate_series(0, $2::integer - 1) partition_number
           LEFT JOIN checkpoints
               ON checkpoints.consumer = consumer.consumer AND partition = partition_number""",
        consumers,
        PARTITIONS,
        EPOCH,
    )
    time: datetime = row["complete_time"]
    return time
