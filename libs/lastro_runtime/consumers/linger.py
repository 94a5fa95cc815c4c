"""Letting a consumer's batches grow under load, since a small batch is mostly fixed cost."""

import asyncio
from collections.abc import Sequence

from lastro_runtime.db.congestion import Congestion
from lastro_runtime.eventstore.chunks import CHUNK_FACTS
from lastro_runtime.eventstore.records import Chunk
from lastro_runtime.scheduling.rates import RecentRate

_BUSY_FACTS_PER_SECOND = 50


class Linger:
    """Pauses between batches: not at all at rest, and for `max_seconds` once facts come quickly."""

    def __init__(self, max_seconds: float, congestion: Congestion) -> None:
        """Congestion can add to `max_seconds`."""
        self._congestion = congestion
        self._max_seconds = max_seconds
        self._facts = RecentRate()

    async def after(self, chunks: Sequence[Chunk]) -> None:
        """There is no pause if the consumer is behind, or this batch was already large."""
        fact_count = sum(chunk.end.position - chunk.after.position for chunk in chunks)
        self._facts.add(fact_count)
        if 0 < fact_count < CHUNK_FACTS and all(chunk.complete_time for chunk in chunks):
            load = min(self._facts.per_second / _BUSY_FACTS_PER_SECOND, 1)
            await asyncio.sleep((self._max_seconds + self._congestion.pause_seconds) * load**2)
