"""What the ledger tells Prometheus, besides what every service does."""

from prometheus_client import Gauge

from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database

REFRESH_SECONDS = 5

OLDEST_HOLD_SECONDS = Gauge("lastro_oldest_hold_seconds", "The age of the oldest open hold, or 0.")


async def refresh(projections: Database, clock: Clock) -> None:
    [(oldest,)] = await projections.fetch("SELECT min(place_time) FROM holds")
    OLDEST_HOLD_SECONDS.set((clock.now() - oldest).total_seconds() if oldest else 0)
