"""Letting a consumer's batches grow under load, since a small batch is mostly fixed cost."""

import asyncio
from collections.abc import Sequence
from time import perf_counter

from lastro_runtime.eventstore.chunks import CHUNK_FACTS
from lastro_runtime.eventstore.records import Chunk

_FIRST_SECONDS = 0.005
_IDLE_SECONDS = 0.05


class Linger:
    """While facts keep coming, each pause between batches is longer, up to `max_seconds`."""

    def __init__(self, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self._seconds = 0.0
        self._wake_time = 0.0

    def note_arrival(self) -> None:
        """If it had to wait for these facts, the load is light and the next should not wait."""
        if perf_counter() - self._wake_time > _IDLE_SECONDS:
            self.start_over()

    async def after(self, chunks: Sequence[Chunk]) -> None:
        """Pauses, unless the consumer is behind or this batch was already large."""
        caught_up = all(chunk.complete_time for chunk in chunks)
        fact_count = sum(chunk.end.position - chunk.after.position for chunk in chunks)
        if caught_up and fact_count < CHUNK_FACTS:
            self._seconds = min(max(1.5 * self._seconds, _FIRST_SECONDS), self._max_seconds)
            await asyncio.sleep(self._seconds)
        self._wake_time = perf_counter()

    def start_over(self) -> None:
        self._seconds = 0
