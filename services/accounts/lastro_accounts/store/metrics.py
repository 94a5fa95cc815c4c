"""What the ledger tells Prometheus, besides what every service does."""

import asyncio
from functools import partial

from prometheus_client import Gauge

from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.process import repeat

_REFRESH_SECONDS = 5

OLDEST_HOLD_SECONDS = Gauge(
    "lastro_oldest_hold_seconds",
    "The age of the oldest open hold, or 0. One replica reports it, and the others say 0.",
)


async def keep_fresh(projections: Database, clock: Clock) -> None:
    """Until it is cancelled, which is when another replica takes this job over."""
    try:
        await repeat(partial(_refresh, projections, clock), _REFRESH_SECONDS)
    except asyncio.CancelledError:
        OLDEST_HOLD_SECONDS.set(0)
        raise


async def _refresh(projections: Database, clock: Clock) -> None:
    async with projections.connection() as db:
        oldest = await db.fetchval("SELECT min(place_time) FROM holds")
    OLDEST_HOLD_SECONDS.set((clock.now() - oldest).total_seconds() if oldest else 0)
