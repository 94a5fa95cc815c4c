"""What reactions and projections share: a name, a feed, progress, and what to do at a fork."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence

import structlog

from lastro.errors import ForkedHistory
from lastro.facts.v1.recovery_pb2 import Testimony
from lastro.ids import PARTITIONS
from lastro_runtime.clock import Clock
from lastro_runtime.consumers import checkpoints
from lastro_runtime.consumers.feed import Feed
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import Record
from lastro_runtime.eventstore.records import Chunk, Head
from lastro_runtime.telemetry import metrics, tracing

_FORK_RETRY_SECONDS = 0.5

logger = structlog.get_logger()


class Consumer:
    def __init__(self, name: str, feed: Feed, clock: Clock, databases: Sequence[Database]) -> None:
        """Its checkpoints are in `databases`."""
        self.name = name
        self.feed = feed
        self.positions = [0] * PARTITIONS
        self.halt_reason = ""
        self._clock = clock
        self._databases = databases
        self._last_read: dict[int, Chunk] = {}
        self._forked: set[Database] = set()
        self._complete_times = dict.fromkeys(range(PARTITIONS), clock.now())
        metrics.CONSUMER_LAG_SECONDS.labels(name).set_function(self._lag_seconds)
        metrics.CONSUMER_HALTED.labels(name).set_function(lambda: bool(self.halt_reason))

    async def progress(self) -> list[int]:
        return self.positions

    def testify_from_memory(self, witness: str) -> list[Testimony]:
        """What it has read may be on its way to a commit."""
        return [
            Testimony(
                witness=witness,
                partition=partition,
                position=chunk.end.position,
                hash=chunk.end.hash,
                complete_time=chunk.records[-1].record_time,
            )
            for partition, chunk in self._last_read.items()
        ]

    async def testify_from_checkpoints(self, witness: str) -> list[Testimony]:
        found = []
        for database in self._databases:
            async with database.connection() as db:
                found += await checkpoints.read(db, self.name)
        return [Testimony(witness=witness, **stored._asdict()) for stored in found]

    async def read_offsets(self, database: Database) -> dict[int, Head]:
        async with database.connection() as db:
            stored = await checkpoints.read(db, self.name)
        return {each.partition: Head(each.position, each.hash) for each in stored}

    async def _read_from(
        self, start: Mapping[int, Head], database: Database
    ) -> AsyncIterator[list[Chunk]]:
        for partition, head in start.items():
            self.positions[partition] = head.position
            self._last_read.pop(partition, None)
        async for chunks in self.feed.follow(start):
            if database in self._forked:
                self._leave_fork(database)
            for chunk in chunks:
                if chunk.records:
                    last = Chunk(chunk.partition, chunk.after, chunk.records[-1:], None)
                    self._last_read[chunk.partition] = last
            yield chunks

    async def _wait_at_fork(
        self, error: ForkedHistory, database: Database, go_back: Callable[[], Awaitable[None]]
    ) -> None:
        """It reads on once the producer has the facts again, or people have accepted their loss."""
        if database not in self._forked:
            self._forked.add(database)
            self._halt(error)
        await asyncio.sleep(_FORK_RETRY_SECONDS)
        await go_back()

    def _leave_fork(self, database: Database) -> None:
        self._forked.discard(database)
        if not self._forked:
            self.halt_reason = ""
            logger.info("a consumer goes on", consumer=self.name)

    def _advance(self, chunks: Sequence[Chunk]) -> None:
        for chunk in chunks:
            self.positions[chunk.partition] = chunk.end.position
            time = chunk.complete_time or chunk.records[-1].record_time
            self._complete_times[chunk.partition] = time

    def _trace(self, handled: Iterable[Record]) -> None:
        tracing.tracer.delivered(self.feed.catalog.service, self.name, handled)

    def _halt(self, error: Exception) -> None:
        self.halt_reason = f"{type(error).__name__}: {error}"
        logger.critical("a consumer has stopped", consumer=self.name, exc_info=error)

    def _lag_seconds(self) -> float:
        return (self._clock.now() - min(self._complete_times.values())).total_seconds()
