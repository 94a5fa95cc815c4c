"""A service's log, over however many databases hold its partitions."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Generic, TypeVar

from lastro.errors import ForkedHistory, Overloaded, ShardUnavailable, Transient, Unavailable
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted
from lastro.ids import partition_of
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.domain import EPOCH, Command, Model, Outcome, Record, State
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.chunks import read_chunks
from lastro_runtime.eventstore.fencing import losses
from lastro_runtime.eventstore.fencing.fence import Fence, join_reasons
from lastro_runtime.eventstore.records import Chunk, Head
from lastro_runtime.eventstore.sealed import Sealed, read_sealed
from lastro_runtime.eventstore.writer import Writer

T = TypeVar("T")


class EventStore(Generic[State]):
    def __init__(self, model: Model[State], writers: Sequence[Writer[State]], clock: Clock) -> None:
        self.catalog = model.catalog
        self.writers = writers
        self._clock = clock
        # Only a hint: each write checks, under its lock, that the database stores the partition.
        self._writers_by_partition: dict[int, Writer[State]] = {}

    @property
    def database(self) -> Database:
        """For the tables beside the log, in a service that has a single database."""
        (writer,) = self.writers
        return writer.database

    async def submit(self, command: Command[State]) -> Outcome:
        (result,) = await self.submit_all([command])
        if isinstance(result, Exception):
            raise result
        return result

    async def submit_all(self, commands: Sequence[Command[State]]) -> list[Outcome | Exception]:
        """Commands of one database are decided in order. Each has its own result."""
        shares: dict[Writer[State] | None, list[int]] = defaultdict(list)
        for index, command in enumerate(commands):
            shares[self.writer_of(partition_of(command.keys[0]))].append(index)
        if len(shares) == 1:
            return await _submit(next(iter(shares)), commands)
        results: dict[int, Outcome | Exception] = {}
        calls = (_submit(writer, [commands[i] for i in share]) for writer, share in shares.items())
        for share, answers in zip(shares.values(), await asyncio.gather(*calls), strict=True):
            results.update(zip(share, answers, strict=True))
        return [results[index] for index in range(len(commands))]

    def require_room(self) -> None:
        """Raises `Overloaded` if no database would take another command."""
        if all(writer.is_full for writer in self.writers):
            for writer in self.writers:
                writer.note_overload()
            raise Overloaded

    async def read_state(self, key: str) -> tuple[State, int]:
        """A key's state and version, after every command answered so far. It takes no lock."""
        current = await self._require_writer(partition_of(key)).reader.read(key)
        return current.state, current.version

    async def read_states(self, keys: Collection[str]) -> dict[str, State]:
        """As `read_state`, for many keys that succeed or fail together."""
        shares: dict[Writer[State], list[str]] = defaultdict(list)
        for key in keys:
            shares[self._require_writer(partition_of(key))].append(key)
        states = {}
        for writer, share in shares.items():
            found = await writer.reader.read_many(share)
            for key in share:
                if key not in found:
                    raise ShardUnavailable(partition=partition_of(key))
                states[key] = found[key].state
        return states

    async def read_fact(self, fact_id: str) -> Record | None:
        if (location := self.catalog.locate(fact_id)) is None:
            return None
        partition, position = location
        async with self._reading_despite_fence(partition) as db:
            found = await log.read_range(db, partition, position, position)
        if not found:
            await self._require_no_lost_facts_in(partition)
        return next(iter(found), None)

    @asynccontextmanager
    async def reading(self, partition: int) -> AsyncIterator[Connection]:
        """A connection to its database. Raises on exit if it has moved or its log is fenced."""
        async with self._reading_despite_fence(partition) as db:
            yield db
        await self._require_no_lost_facts_in(partition)

    async def _require_no_lost_facts_in(self, partition: int) -> None:
        if fence := self._fence_of(partition):
            await fence.check_new_server()
            fence.require_no_lost_facts()

    @asynccontextmanager
    async def _reading_despite_fence(self, partition: int) -> AsyncIterator[Connection]:
        async with self.database_of(partition).connection() as db:
            yield db
            if partition not in await log.read_heads(db):
                raise ShardUnavailable(partition=partition)

    async def read_heads(self) -> dict[int, Head]:
        """Of the partitions whose database answers."""
        return {p: head for heads in await self._ask(log.read_heads) for p, head in heads.items()}

    async def read_chunks(self, after: Mapping[int, Head]) -> list[Chunk]:
        """What follows each offset, in the partitions whose database answers."""
        now = self._clock.now()
        try:
            answers = await self._ask(lambda db: read_chunks(db, after, now), after)
        except ForkedHistory as error:
            if fence := self._fence_of(int(error.details["partition"])):
                fence.suspect()
            raise
        chunks = {chunk.partition: chunk for chunks in answers for chunk in chunks}
        for partition, chunk in chunks.items():
            if (fence := self._fence_of(partition)) and not fence.has_all_facts:
                chunk.complete_time = None  # Facts from before this time may yet come back.
        return [chunk for chunk in chunks.values() if chunk.records or chunk.complete_time]

    async def read_sealed(self, partition: int, first: int, last: int) -> Sealed:
        """Audit must be able to show what a fenced log lacks."""
        async with self._reading_despite_fence(partition) as db:
            return await read_sealed(db, partition, first, last)

    async def read_losses(self, partition: int) -> list[LossAccepted]:
        async with self.database_of(partition).connection() as db:
            return await losses.read_losses(db, partition)

    @property
    def fence_reason(self) -> str:
        return join_reasons(self._fences)

    async def read_fence_reason(self) -> str:
        """Another replica may just have lifted a fence that this one still remembers."""
        for fence in self._fences:
            if fence.state.reason:
                await fence.refresh()
        return self.fence_reason

    def restore_time_of(self, partition: int) -> datetime:
        """For a reaction. A decision has the exact one, in its unit."""
        fence = self._fence_of(partition)
        return fence.state.restore_time if fence else EPOCH

    def require_no_lost_facts(self) -> None:
        """Raises `LogFenced` if any database lacks facts."""
        for fence in self._fences:
            fence.require_no_lost_facts()

    async def hear_witnesses(self) -> None:
        """Waits until each database that has just come back is known to have lost facts or not."""
        for fence in self._fences:
            await fence.check_new_server()

    @property
    def _fences(self) -> list[Fence]:
        return [writer.fence for writer in self.writers if writer.fence]

    def _fence_of(self, partition: int) -> Fence | None:
        writer = self.writer_of(partition)
        return writer.fence if writer else None

    def writer_of(self, partition: int) -> Writer[State] | None:
        return self._writers_by_partition.get(partition)

    def peer_address(self, partition: int) -> str | None:
        """A replica that serves it from a database that this one was not given, if any."""
        return None

    def is_elsewhere(self, partition: int) -> bool:
        return self.peer_address(partition) is not None

    def database_of(self, partition: int) -> Database:
        return self._require_writer(partition).database

    def _require_writer(self, partition: int) -> Writer[State]:
        if (writer := self.writer_of(partition)) is None:
            raise ShardUnavailable(partition=partition)
        return writer

    def partitions_of(self, writer: Writer[State]) -> set[int]:
        return {
            partition for partition, each in self._writers_by_partition.items() if each is writer
        }

    async def find_partitions_of(self, writer: Writer[State]) -> None:
        async with writer.database.connection() as db:
            stored = await log.read_heads(db)
        others = {p: each for p, each in self._writers_by_partition.items() if each is not writer}
        self._writers_by_partition = others | dict.fromkeys(stored, writer)

    async def _ask(
        self, query: Callable[[Connection], Awaitable[T]], partitions: Collection[int] = ()
    ) -> list[T]:
        """Every database, or only those of `partitions`: a silent one would delay the answer."""

        async def ask(database: Database) -> T | None:
            try:
                async with database.connection() as db:
                    return await query(db)
            except Unavailable:
                return None

        wanted = {self.writer_of(partition) for partition in partitions}
        asked = [writer for writer in self.writers if writer in wanted]
        if not asked or None in wanted:
            asked = list(self.writers)
        answers = await asyncio.gather(*(ask(writer.database) for writer in asked))
        if answers.count(None) == len(self.writers):
            raise Unavailable("the event store is unavailable")
        return [answer for answer in answers if answer is not None]


async def _submit(
    writer: Writer[State] | None, commands: Sequence[Command[State]]
) -> list[Outcome | Exception]:
    if writer is None:
        return [ShardUnavailable(partition=partition_of(command.keys[0])) for command in commands]
    try:
        return await writer.submit(commands)
    except Transient as error:
        return [error] * len(commands)
