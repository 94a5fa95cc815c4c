"""A consumer that answers facts with commands. Effects and checkpoint commit together."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Generic

from google.protobuf.message import Message

from lastro.errors import Transient, UnknownFactType
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted
from lastro_runtime.clock import Clock
from lastro_runtime.consumers import checkpoints, parking
from lastro_runtime.consumers.consumer import Consumer
from lastro_runtime.consumers.feed import Feed
from lastro_runtime.consumers.linger import Linger
from lastro_runtime.consumers.parking import Effect
from lastro_runtime.domain import INTERNAL, CallContext, Command, Record, State
from lastro_runtime.eventstore.batch import Batch
from lastro_runtime.eventstore.fencing import losses
from lastro_runtime.eventstore.records import Chunk, Head
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.scheduling.gather import gather_settled
from lastro_runtime.scheduling.ownership import ALL_PARTITIONS, Ownership
from lastro_runtime.telemetry import tracing

Reaction = Callable[[Record, Any], Command[State] | Awaitable[Command[State] | None] | None]
"""From a fact to the command that it calls for, if any. The runtime gives it cause and context.

An asynchronous one may run again for the same fact, and out of order: its I/O must bear that.
"""
Reactions = Mapping[type[Message], Reaction[State]]

OnLoss = Callable[[int, LossAccepted], Awaitable[None]]
"""Told of a partition's lost facts before any later one is answered. It may be told twice."""

_IDLE_SAVE_SECONDS = 1.0
"""How often a checkpoint is saved while its facts call for no command."""
_MAX_LINGER_SECONDS = 0.12


class Reactor(Consumer, Generic[State]):
    def __init__(
        self,
        name: str,
        feed: Feed,
        clock: Clock,
        ownership: Ownership,
        store: EventStore[State],
        reactions: Reactions[State],
        on_loss: OnLoss | None = None,
    ) -> None:
        databases = [writer.database for writer in store.writers]
        selection = feed.catalog.select(*reactions, LossAccepted)
        super().__init__(name, feed, clock, ownership, databases, selection)
        self._losses = feed.catalog.select(LossAccepted)
        self._on_loss = on_loss
        self._reread = f"{name} reread"
        """Its checkpoints say up to where it has answered facts of a history that was lost."""
        self._reread_until: dict[int, int] = {}
        self._discarded: set[str] = set()
        """After a refill, the checkpoint or a parked row can be older than the discarding."""
        self._store = store
        self._reactions = reactions

    async def run(self, writer: Writer[State], partitions: Collection[int]) -> None:
        """Follow some partitions of one database."""
        follow = partial(self._follow, writer, partitions)
        go_back = partial(self._go_back, writer, partitions)
        await self._run(partitions, writer.database, follow, go_back)

    async def progress(self, elsewhere: Mapping[int, int] | None = None) -> list[int]:
        """-1 for a partition whose database this replica was not given."""
        positions = enumerate(await super().progress(elsewhere))
        return [-1 if self._store.is_elsewhere(p) else position for p, position in positions]

    async def redrive(self) -> int:
        """Try the parked facts again. Returns how many were tried."""
        tried = 0
        for writer in self._store.writers:
            async with writer.database.connection() as db:
                partitions = self._store.partitions_of(writer)
                self._discarded |= await losses.read_discarded(db, partitions, self.name)
            after = (0, 0)
            while records := [parked.record for parked in await self._read_parked(writer, after)]:
                await self._redrive(writer, records)
                tried += len(records)
                after = records[-1].partition, records[-1].position
        return tried

    async def list_parked(self) -> list[parking.Parked]:
        return [
            p for writer in self._store.writers for p in await self._read_parked(writer, (0, 0))
        ]

    async def find_parked(self, fact_id: str) -> Record | None:
        if (location := self.feed.catalog.locate(fact_id)) is None:
            return None
        partition, position = location
        async with self._store.database_of(partition).connection() as db:
            following = await parking.read(db, self.name, (partition, position - 1))
        records = (parked.record for parked in following)
        return next((each for each in records if (each.partition, each.position) == location), None)

    async def discard(self, record: Record, command: Command[Any], writer: Writer[Any]) -> None:
        """Unpark a fact, with `command` in location of its answer, and try those behind it."""

        async def discard(batch: Batch[Any]) -> None:
            if await parking.take(batch.db, self.name, [record]):
                result = await batch.execute(command)
                if isinstance(result, Exception):
                    raise result

        await writer.transact([command], (), discard)
        await self.redrive()

    async def count_parked(self, partitions: Collection[int] = ALL_PARTITIONS) -> int:
        total = 0
        for writer in self._store.writers:
            async with writer.database.connection() as db:
                total += await parking.count(db, self.name, partitions)
        return total

    async def _follow(self, writer: Writer[State], partitions: Collection[int]) -> None:
        restore_time = await writer.read_restore_time()
        async with writer.database.transaction() as db:
            saved = await checkpoints.lock(db, self.name, partitions)
            self._discarded |= await losses.read_discarded(db, partitions, self.name)
            for reread in await checkpoints.read(db, self._reread):
                self._reread_until[reread.partition] = reread.position
        unsaved: dict[int, Chunk] = {}
        clock = asyncio.get_running_loop().time
        save_time, linger = clock(), Linger(_MAX_LINGER_SECONDS)
        async for chunks in self._read_from(saved, writer.database):
            linger.note_arrival()
            unsaved |= {chunk.partition: chunk for chunk in chunks if chunk.records}
            records = self._select(record for chunk in chunks for record in chunk.records)
            await self._note_losses(records)
            effects = await self._effects(records)
            # Facts that call for nothing are worth a commit only now and then.
            if effects or (unsaved and clock() > save_time):
                await self._deliver(writer, effects, list(unsaved.values()), saved, restore_time)
                saved |= {partition: chunk.end for partition, chunk in unsaved.items()}
                unsaved, save_time = {}, clock() + _IDLE_SAVE_SECONDS
            self._advance(chunks)
            if effects:  # A saga is under way, and its next step should not wait.
                linger.start_over()
            else:
                await linger.after(chunks)

    async def _note_losses(self, records: Sequence[Record]) -> None:
        """A refilled log can hold effects of lost facts that this checkpoint never reached."""
        for record in records:
            if self._on_loss and (loss := self._losses.read(record)) is not None:
                await self._on_loss(record.partition, loss)

    async def _go_back(self, writer: Writer[State], partitions: Collection[int]) -> None:
        """To the last fact that was kept. The effects of the lost ones stay: they are facts too."""
        stored = await self.read_offsets(writer.database)
        offsets = {p: stored[p] for p in stored.keys() & partitions}
        for partition, loss in (await self.feed.find_losses(offsets)).items():
            if self._on_loss:
                await self._on_loss(partition, loss)
            async with writer.database.transaction() as db:
                now_stored = await checkpoints.lock(db, self.name, [partition])
                if now_stored[partition] == offsets[partition]:
                    kept = Head(loss.kept_position, loss.kept_hash)
                    until = max(loss.last_position, self._reread_until.get(partition, 0))
                    await checkpoints.move(db, self.name, {partition: kept})
                    await checkpoints.move(db, self._reread, {partition: Head(until)})
                    await parking.drop_after(db, self.name, partition, kept.position)

    async def _deliver(
        self,
        writer: Writer[State],
        effects: Sequence[Effect],
        chunks: Sequence[Chunk],
        saved: Mapping[int, Head],
        restore_time: datetime,
    ) -> None:
        partitions = {chunk.partition for chunk in chunks}

        async def deliver(batch: Batch[State]) -> bool:
            if not partitions <= batch.pending.heads.keys():
                return False
            if batch.pending.restore_time != restore_time:  # Some reactions depend on it.
                return False
            stored = await checkpoints.lock(batch.db, self.name, partitions)
            if checkpoints.went_back(stored, saved) or checkpoints.may_have_forked(stored, chunks):
                return False
            if new := [
                effect
                for effect in effects
                if effect.record.position > stored[effect.record.partition].position
            ]:
                await self._execute(batch, new)
            await checkpoints.save(batch.db, self.name, chunks)
            return True

        if not await writer.transact(commands_of(effects), partitions, deliver):
            raise checkpoints.Rewound
        self._trace(record for record, _ in effects)

    async def _redrive(self, writer: Writer[State], records: Sequence[Record]) -> None:
        effects = await self._effects(records)

        async def redrive(batch: Batch[State]) -> None:
            owned = [record for record in records if record.partition in batch.pending.heads]
            taken = await parking.take(batch.db, self.name, owned)
            await self._execute(batch, [each for each in effects if each.location in taken])

        await writer.transact(commands_of(effects), {r.partition for r in records}, redrive)

    async def _execute(self, batch: Batch[State], effects: Sequence[Effect]) -> None:
        await parking.execute(batch, self.name, effects)

    async def _effects(self, records: Sequence[Record]) -> list[Effect]:
        return self._to_effects(records, await gather_settled(self._react, records))

    def _to_effects(
        self, records: Sequence[Record], answers: Sequence[Command[State] | Exception | None]
    ) -> list[Effect]:
        effects: list[Effect] = []
        catalog = self.feed.catalog
        for record, answer in zip(records, answers, strict=True):
            if isinstance(answer, Transient):
                raise answer
            fact_id = catalog.fact_id(record.partition, record.position)
            if fact_id in self._discarded:
                continue
            if isinstance(answer, Command):
                trace = tracing.tracer.delivery(self.name, record)
                answer.cause = INTERNAL + fact_id
                if record.position <= self._reread_until.get(record.partition, 0):
                    # A lost fact had this id, and its effect must not be taken for this one's.
                    answer.cause += f"#{record.hash[:4].hex()}"
                answer.context = CallContext(catalog.service, record.person, trace)
            if answer is not None:
                effects.append(Effect(record, answer))
        return effects

    def _react(self, record: Record) -> Command[State] | Awaitable[Command[State] | None] | None:
        fact = self.feed.catalog.decode(record.type, record.body)
        if fact is None:  # It was parked or postponed by a newer release.
            raise UnknownFactType(service=self.feed.catalog.service, type=record.type)
        reaction = self._reactions.get(type(fact))
        return reaction(record, fact) if reaction else None

    async def _read_parked(
        self, writer: Writer[State], after: tuple[int, int]
    ) -> list[parking.Parked]:
        async with writer.database.connection() as db:
            return await parking.read(db, self.name, after)


def commands_of(effects: Sequence[Effect]) -> list[Command[Any]]:
    return [each.answer for each in effects if isinstance(each.answer, Command)]
