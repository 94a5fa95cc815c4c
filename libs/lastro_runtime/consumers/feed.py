"""Reading a log in order and without gaps: from Redis when it can, from the producer when not."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from math import inf
from typing import Any

import msgspec
from redis import RedisError
from redis.asyncio import Redis

from lastro.client.session import Session
from lastro.errors import ForkedHistory
from lastro.facts.catalog import Catalog
from lastro.facts.v1 import facts_pb2 as pb
from lastro.facts.v1.recovery_facts_pb2 import LossAccepted
from lastro_runtime.consumers.relay import FIELD, redis_deadline, stream_name
from lastro_runtime.eventstore.fencing.losses import ReadLosses, covering
from lastro_runtime.eventstore.records import Chunk, Head, decode_chunk

ReadLog = Callable[[Mapping[int, Head]], Awaitable[list[Chunk]]]

_CHECK_SECONDS = 1.0
_MAX_CHECK_DELAY_SECONDS = 4.0
_POLL_SECONDS = 0.05
_CHUNKS_PER_READ = 24
_READ_CHUNKS = pb.DESCRIPTOR.services_by_name["FactsService"].methods_by_name["ReadChunks"]


def remote_log(session: Session, service: str) -> ReadLog:
    async def read(after: Mapping[int, Head]) -> list[Chunk]:
        request = pb.ReadChunksRequest()
        for partition, head in after.items():
            request.checkpoints.add(partition=partition, position=head.position, hash=head.hash)
        response = await session.call(service, _READ_CHUNKS, request)
        return [decode_chunk(chunk) for chunk in response.chunks]

    return read


async def _none(_: int) -> list[LossAccepted]:
    return []


class Feed:
    def __init__(
        self, catalog: Catalog, redis: Redis, read_log: ReadLog, read_losses: ReadLosses = _none
    ) -> None:
        self.catalog = catalog
        self.read_log = read_log
        self.read_losses = read_losses
        self._redis = redis

    async def follow(self, start: Mapping[int, Head]) -> AsyncIterator[list[Chunk]]:
        """Yields at least once a second, and at most one chunk per partition each time."""
        offsets, clock = dict(start), asyncio.get_running_loop().time
        check_time, unheard = -inf, set(offsets)
        while True:
            # A check that is due waits for Redis to run dry, or the producer would be asked for
            # what is about to arrive anyway. If it never does, only the silent partitions are.
            if (wait_seconds := check_time - clock()) > -_MAX_CHECK_DELAY_SECONDS:
                chunks, asked = await self._read_streams(offsets, max(wait_seconds, 0)), offsets
            else:
                chunks, asked = None, {partition: offsets[partition] for partition in unheard}
            if chunks:
                unheard -= {chunk.partition for chunk in chunks}
            else:
                # If Redis was merely dry, it will soon have whatever one read of the log leaves.
                next_try = -inf if chunks is None else clock()
                chunks, unheard = await self.read_log(asked), set(offsets)
                caught_up = all(chunk.complete_time for chunk in chunks)
                check_time = clock() + _CHECK_SECONDS if caught_up else next_try
            offsets |= {chunk.partition: chunk.end for chunk in chunks}
            yield chunks

    async def find_losses(self, offsets: Mapping[int, Head]) -> dict[int, LossAccepted]:
        """For each place that the log no longer has, its loss, if people have accepted it."""
        found = {}
        for partition, place in offsets.items():
            try:
                await self.read_log({partition: place})
            except ForkedHistory:
                if loss := covering(await self.read_losses(partition), place.position):
                    found[partition] = loss
        return found

    async def _read_streams(
        self, offsets: Mapping[int, Head], wait_seconds: float
    ) -> list[Chunk] | None:
        """Empty if Redis has nothing new, and None if only the log can say what comes next."""
        service = self.catalog.service
        ids: Any = {stream_name(service, p): f"{head.position}-0" for p, head in offsets.items()}
        try:
            async with redis_deadline():
                streams: Any = await self._redis.xread(
                    ids, count=_CHUNKS_PER_READ, block=int(wait_seconds * 1000) + 1
                )
            pieces = [decode_chunk(entry[FIELD]) for _, entries in streams for _, entry in entries]
        except (RedisError, msgspec.DecodeError, KeyError):
            await asyncio.sleep(_POLL_SECONDS)
            return None

        chunks: dict[int, Chunk] = {}
        for piece in pieces:
            partition = piece.partition
            chunk = chunks.setdefault(partition, Chunk(partition, offsets[partition], [], None))
            if (seen := chunk.end.position - piece.after.position) < 0:
                return None
            last_seen = piece.records[seen - 1].hash if seen else piece.after.hash
            if last_seen != chunk.end.hash:
                return None
            chunk.records += piece.records[seen:]
            chunk.complete_time = piece.complete_time
        return list(chunks.values())
