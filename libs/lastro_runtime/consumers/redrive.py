"""What operators do with a reactor's parked facts: list them, try them again, or discard one."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, Generic

from lastro.facts.catalog import Catalog
from lastro_runtime.consumers import parking
from lastro_runtime.domain import Command, Record, State
from lastro_runtime.eventstore.batch import Batch
from lastro_runtime.eventstore.fencing import losses
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.scheduling.ownership import ALL_PARTITIONS


class ParkedFacts(Generic[State]):
    """Of one reactor, in every partition. Any replica may work on them."""

    def __init__(
        self,
        consumer: str,
        producer: Catalog,
        store: EventStore[State],
        retry: Callable[[Writer[State], Sequence[Record]], Awaitable[None]],
    ) -> None:
        self.discarded_ids: set[str] = set()
        """Never to be answered. After a refill, the reactor can meet such a fact again."""
        self._consumer = consumer
        self._producer = producer
        self._store = store
        self._retry = retry

    async def load_discarded(self, writer: Writer[State], partitions: Collection[int]) -> None:
        async with writer.database.connection() as db:
            self.discarded_ids |= await losses.read_discarded(db, partitions, self._consumer)

    async def count(self, partitions: Collection[int] = ALL_PARTITIONS) -> int:
        total = 0
        for writer in self._store.writers:
            async with writer.database.connection() as db:
                total += await parking.count(db, self._consumer, partitions)
        return total

    async def first_page(self) -> list[parking.Parked]:
        return [parked for writer in self._store.writers for parked in await self._read(writer)]

    async def find(self, fact_id: str) -> Record | None:
        if (location := self._producer.locate(fact_id)) is None:
            return None
        partition, position = location
        async with self._store.database_of(partition).connection() as db:
            following = await parking.read(db, self._consumer, (partition, position - 1))
        records = (parked.record for parked in following)
        return next((each for each in records if (each.partition, each.position) == location), None)

    async def redrive(self) -> int:
        """Try them all again, in order. Returns how many were tried."""
        tried = 0
        for writer in self._store.writers:
            await self.load_discarded(writer, self._store.partitions_of(writer))
            after = (0, 0)
            while records := [parked.record for parked in await self._read(writer, after)]:
                await self._retry(writer, records)
                tried += len(records)
                after = records[-1].partition, records[-1].position
        return tried

    async def discard(self, record: Record, command: Command[Any], writer: Writer[Any]) -> None:
        """Unpark a fact, run `command` instead of its reaction, and retry the facts behind it."""

        async def discard(batch: Batch[Any]) -> None:
            if await parking.take(batch.db, self._consumer, [record]):
                result = await batch.execute(command)
                if isinstance(result, Exception):
                    raise result

        await writer.transact([command], (), discard)
        await self.redrive()

    async def _read(
        self, writer: Writer[State], after: tuple[int, int] = (0, 0)
    ) -> list[parking.Parked]:
        async with writer.database.connection() as db:
            return await parking.read(db, self._consumer, after)
