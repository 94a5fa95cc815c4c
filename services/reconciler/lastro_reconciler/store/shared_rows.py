"""The few rows that the projections of different partitions can both write.

They are the Conta PI's balances, the days that those close, and the review queue. Two replicas that
wrote several of them in opposite orders would deadlock, so they take turns. This costs little: a
balance comes twice a minute, and a contradicted verdict almost never.
"""

from lastro_runtime.db.pool import Connection


async def lock_shared_rows(db: Connection) -> None:
    """Call it before the first such write. The lock lasts until the transaction ends."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('reconciler shared rows'))")
