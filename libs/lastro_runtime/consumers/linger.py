"""Letting a consumer's batches grow under load, since a small batch is mostly fixed cost."""

import asyncio
from collections.abc import Sequence
from math import exp
from time import monotonic

from lastro_runtime.eventstore.chunks import CHUNK_FACTS
from lastro_runtime.eventstore.records import Chunk

_MEMORY_SECONDS = 3
"""The rate is an average over about this long, so that it outlasts a gap between two bursts."""
_BUSY_FACTS_PER_SECOND = 50


class Linger:
    """Pauses between batches: not at all at rest, and for `max_seconds` once facts come quickly."""

    def __init__(self, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self._facts_per_second = 0.0
        self._measure_time = monotonic()

    async def after(self, chunks: Sequence[Chunk]) -> None:
        """There is no pause if the consumer is behind, or this batch was already large."""
        fact_count = sum(chunk.end.position - chunk.after.position for chunk in chunks)
        now = monotonic()
        self._facts_per_second *= exp((self._measure_time - now) / _MEMORY_SECONDS)
        self._facts_per_second += fact_count / _MEMORY_SECONDS
        self._measure_time = now
        if 0 < fact_count < CHUNK_FACTS and all(chunk.complete_time for chunk in chunks):
            load = min(self._facts_per_second / _BUSY_FACTS_PER_SECOND, 1)
            await asyncio.sleep(self._max_seconds * load**2)
