"""Frees the locks of a process that was paused or cut off in the middle of a statement.

Between statements PostgreSQL does that itself, by `idle_in_transaction_session_timeout`. But a
session that waits for the rest of a COPY, or for its client to take a result, counts as active, and
no timeout ends it. So whoever is kept waiting ends it.
"""

import asyncio
from contextlib import suppress

import asyncpg
import structlog

from lastro_runtime.db.hosts import CONNECT_TIMEOUT_SECONDS, Hosts

STALL_SECONDS = 8

_CHECK_SECONDS = 0.5
# A commit that waits for its standby has another wait event, so it is never ended.
_END_STALLED = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
      AND query_start < clock_timestamp() - interval '{STALL_SECONDS} seconds'
      AND pid IN (
          SELECT pid FROM pg_locks
          WHERE relation IN (to_regclass('heads'), to_regclass('checkpoints'))
            AND mode IN ('RowShareLock', 'RowExclusiveLock'))"""

logger = structlog.get_logger()


class StalledSessions:
    """Of one database. It looks for them only while one of our own transactions is slow."""

    def __init__(self, hosts: Hosts) -> None:
        self.slow_transactions: set[object] = set()
        self._hosts = hosts
        self._looking: asyncio.Task[None] | None = None

    def suspect(self, transaction: object) -> None:
        """Whoever calls it takes `transaction` out of `slow_transactions` when that ends."""
        self.slow_transactions.add(transaction)
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())

    def close(self) -> None:
        if self._looking:
            self._looking.cancel()

    async def _look(self) -> None:
        while self.slow_transactions:
            # If the database is down, the slow transaction will report it.
            with suppress(
                OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError
            ):
                await self._end_stalled_while_slow()
            await asyncio.sleep(_CHECK_SECONDS)

    async def _end_stalled_while_slow(self) -> None:
        # Not from the pool, whose connections may all be waiting.
        db = await self._hosts.connect(target_session_attrs="read-write")
        try:
            while self.slow_transactions:
                if ended := await db.fetch(_END_STALLED, timeout=CONNECT_TIMEOUT_SECONDS):
                    logger.warning("ended stalled sessions that held locks", count=len(ended))
                await asyncio.sleep(_CHECK_SECONDS)
        finally:
            db.terminate()
