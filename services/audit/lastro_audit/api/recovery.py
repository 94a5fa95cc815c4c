"""Audit's part in another service's recovery: it gives facts back, and gives up forked ones."""

from contextlib import suppress

import msgspec

from lastro.audit.errors import CopyDamaged
from lastro.audit.v1 import audit_pb2 as api
from lastro.audit.v1.facts_pb2 import ForkSetAside
from lastro.facts.v1 import recovery_pb2 as pb
from lastro_audit.domain import trail
from lastro_audit.store import copies, forks, trees
from lastro_audit.store.archive import Archive
from lastro_runtime.consumers import checkpoints
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.eventstore.chunks import CHUNK_BYTES
from lastro_runtime.eventstore.records import Head


class Recovery:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    async def read_copy(
        self, request: pb.ReadCopyRequest, context: CallContext
    ) -> pb.ReadCopyResponse:
        """A service gets only its own facts, so this read does not go on the trail."""
        tree = context.caller, request.partition
        async with self._archive.database.connection() as db:
            size = (await trees.read_sizes(db)).get(tree, 0)
            first = request.after_position + 1
            last = min(request.after_position + request.max_count, size)
            records = await _read_until_damage(db, tree, first, last)
        while len(encoded := msgspec.msgpack.encode(records)) > CHUNK_BYTES and len(records) > 1:
            records = records[: len(records) // 2]
        return pb.ReadCopyResponse(records=encoded, last_position=size)

    async def set_aside_forks(
        self, request: api.SetAsideForksRequest, context: CallContext
    ) -> api.SetAsideForksResponse:
        """Only an operator's call does this, so that forging an origin's log is not enough.

        It works on the stored checkpoints, so any replica can. A partition's owner is waiting at
        the fork, and goes on once its checkpoint has moved.
        """
        database, total = self._archive.database, 0
        for service, log in self._archive.logs.items():
            consumer = log.consumer
            offsets = await consumer.read_offsets(database)
            for partition, loss in (await consumer.feed.find_losses(offsets)).items():
                fact = ForkSetAside(
                    service=service,
                    partition=partition,
                    kept_position=loss.kept_position,
                    last_position=offsets[partition].position,
                    loss_id=loss.loss_id,
                    reason=request.reason,
                )
                await self._archive.trail.submit(trail.fork_set_aside(context, fact))
                async with database.transaction() as db:
                    stored = await checkpoints.lock(db, consumer.name, [partition])
                    if stored[partition] == offsets[partition]:
                        total += await forks.set_aside(db, (service, partition), loss.kept_position)
                        kept = Head(loss.kept_position, loss.kept_hash)
                        await checkpoints.move(db, consumer.name, {partition: kept})
        return api.SetAsideForksResponse(fact_count=total)


async def _read_until_damage(
    db: Connection, tree: trees.Tree, first: int, last: int
) -> list[Record]:
    """Stops short of a fact that the copy has lost, so that those before it can still be used."""
    while first <= last:
        with suppress(CopyDamaged):
            return await copies.read_positions(db, *tree, first, last)
        last = (first + last - 1) // 2  # Try the first half.
    return []
