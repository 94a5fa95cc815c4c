"""The only writes that a fenced log takes: its own facts back, and what stands for lost ones."""

import heapq
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from google.protobuf.message import Message

from lastro.errors import CannotRecover
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted, PositionSkipped
from lastro.facts.v1.recovery_pb2 import Gap
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.domain import EPOCH, CallContext, Command, Model, Record, State, Written
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.batch import Batch, Index
from lastro_runtime.eventstore.fencing import losses
from lastro_runtime.eventstore.records import Chunk
from lastro_runtime.eventstore.writer import Writer
from lastro_runtime.recovery.approvals import Agreement
from lastro_runtime.recovery.copy import AuditCopy
from lastro_runtime.recovery.repairs import Repairs

_FACTS_PER_PARTITION = 500
_CACHED_KEYS = 1600


def unfenced_writer(
    database: Database,
    model: Model[State],
    clock: Clock,
    index: Index[State] | None,
    publish: Callable[[Sequence[Chunk]], None],
) -> Writer[State]:
    """A second writer of a database. The service's own code never sees recovery's facts."""

    def evolve(state: State, record: Record, fact: Message) -> State:
        return state if _is_recovery_fact(record) else model.evolve(state, record, fact)

    async def index_service_facts(db: Connection, written: Sequence[Written[State]]) -> None:
        if index and (theirs := [each for each in written if not _is_recovery_fact(each.record)]):
            await index(db, theirs)

    return Writer(
        database,
        replace(model, evolve=evolve),
        clock,
        cached_keys=_CACHED_KEYS,
        publish=publish,
        index=index_service_facts,
    )


async def refill(writer: Writer[Any], copy: AuditCopy, gaps: Iterable[Gap]) -> int:
    """Appends the oldest of the facts that audit has, as far as they fit. Returns how many."""
    async with writer.database.connection() as db:
        heads = await log.read_heads(db)
    slices = [
        await copy.read(gap.partition, heads[gap.partition].position, _FACTS_PER_PARTITION)
        for gap in gaps
        if gap.refillable_count
    ]
    # In the order of their commits, since the tables beside the log span its partitions.
    records = list(heapq.merge(*(each.records for each in slices), key=attrgetter("record_time")))
    # Stop at the end of the first slice that was cut short. Its partition's unread facts may be
    # older than what follows from the others.
    cut_short = (found[-1] for found, last in slices if found and found[-1].position < last)
    ends = {(record.partition, record.position) for record in cut_short}
    for count, record in enumerate(records, start=1):
        if (record.partition, record.position) in ends:
            del records[count:]
            break
    if not records:
        return 0

    partitions = {record.partition for record in records}
    return await writer.transact((), partitions, lambda batch: batch.restore(records))


async def declare_loss(
    writer: Writer[Any],
    copy: AuditCopy | None,
    repairs: Repairs,
    gaps: Sequence[Gap],
    template: LossAccepted,
    context: CallContext,
) -> None:
    """Records the loss, and the postings in it, in one commit.

    Consumers forget the lost facts once they see the loss, so the postings are found first.
    """
    commands = []
    for gap in gaps:
        loss = await _describe(writer.database, gap, template)
        set_aside = _read_set_aside(copy, gap)
        postings = await repairs.find_lost_postings(gap.partition, loss, set_aside)
        commands.append(losses.record_all(gap.partition, [loss, *postings], context))

    async def work(batch: Batch[Any]) -> bool:
        heads = batch.pending.heads
        if any(heads[gap.partition].position != gap.head_position for gap in gaps):
            return False
        await _execute_all(batch, commands)
        return True

    if not await writer.transact(commands, (), work):
        raise CannotRecover("the log changed meanwhile: is another recovery running?")


def agreed_loss(loss_id: str, agreement: Agreement) -> LossAccepted:
    return LossAccepted(loss_id=loss_id, people=agreement.people, reasons=agreement.reasons)


async def skip_positions(writer: Writer[Any], context: CallContext) -> int:
    """Pads some positions of lost facts, so that no new fact gets their ids. Returns how many."""
    free = await count_free_positions(writer.database)
    counts = {partition: min(count, _FACTS_PER_PARTITION) for partition, count in free.items()}
    commands = [losses.record_all(p, [PositionSkipped()] * n, context) for p, n in counts.items()]
    await commit_all(writer, commands)
    return sum(counts.values())


async def count_free_positions(database: Database) -> dict[int, int]:
    free = {}
    async with database.connection() as db:
        for partition, head in (await log.read_heads(db)).items():
            declared = await losses.read_losses(db, partition)
            last = max((loss.last_position for loss in declared), default=0)
            if last > head.position:
                free[partition] = last - head.position
    return free


async def commit_all(writer: Writer[Any], commands: Sequence[Command[Any]]) -> None:
    """All or none."""
    if commands:
        await writer.transact(commands, (), lambda batch: _execute_all(batch, commands))


async def _execute_all(batch: Batch[Any], commands: Sequence[Command[Any]]) -> None:
    for result in await batch.execute_all(commands):
        if isinstance(result, Exception):
            raise result


async def _read_set_aside(copy: AuditCopy | None, gap: Gap) -> AsyncIterator[Record]:
    position = gap.kept_position
    while copy and (records := (await copy.read(gap.partition, position)).records):
        for record in records:
            yield record
        position = records[-1].position


async def _describe(database: Database, gap: Gap, template: LossAccepted) -> LossAccepted:
    async with database.connection() as db:
        kept = await log.read_range(db, gap.partition, gap.kept_position, gap.kept_position)
    loss = LossAccepted(
        kept_position=gap.kept_position,
        kept_hash=kept[0].hash if kept else b"",
        kept_time=kept[0].record_time if kept else EPOCH,
        last_position=gap.seen_position,
        forked=gap.kept_position < gap.head_position,
    )
    loss.MergeFrom(template)
    return loss


def _is_recovery_fact(record: Record) -> bool:
    return record.key.startswith(losses.KEY_PREFIX)
