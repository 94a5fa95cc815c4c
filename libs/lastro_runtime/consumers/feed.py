"""Reading a log in order and without gaps: from Redis when it can, from the producer when not."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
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
from lastro_runtime.eventstore.records import Chunk, Head, decode_chunk, decode_following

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


async def _no_losses(_: int) -> list[LossAccepted]:
    return []


class Feed:
    def __init__(
        self,
        catalog: Catalog,
        redis: Redis,
        read_log: ReadLog,
        read_losses: ReadLosses = _no_losses,
    ) -> None:
        self.catalog = catalog
        self.read_log = read_log
        self.read_losses = read_losses
        self._redis = redis

    async def follow(
        self, start: Mapping[int, Head], skipped_types: Collection[str] = ()
    ) -> AsyncIterator[list[Chunk]]:
        """Yields at least once a second, and at most one chunk per partition each time.

        Facts of `skipped_types` may be left out, which saves decoding them.
        """
        offsets, clock = dict(start), asyncio.get_running_loop().time
        # Redis can miss a fact without a trace, so the log itself is checked now and then.
        check_time = -inf
        silent = set(offsets)  # The partitions that Redis has not mentioned since the last check.
        while True:
            # A check that is due waits for a lull in Redis, or the producer would be asked for
            # what is about to arrive anyway. If no lull comes, only silent partitions are checked.
            if clock() > check_time + _MAX_CHECK_DELAY_SECONDS:
                from_redis, to_check = None, silent
            else:
                wait_seconds = max(check_time - clock(), 0)
                from_redis = await self._read_streams(offsets, skipped_types, wait_seconds)
                to_check = set(offsets)

            if from_redis:
                chunks = from_redis
                silent -= {chunk.partition for chunk in chunks}
            else:
                asked = {partition: offsets[partition] for partition in to_check}
                chunks = await self.read_log(asked) if asked else []
                silent = set(offsets)
                if all(chunk.complete_time for chunk in chunks):
                    check_time = clock() + _CHECK_SECONDS
                elif from_redis is None:
                    check_time = -inf  # Still behind, and Redis cannot help: read the log again.
                else:
                    check_time = clock()  # Redis works, and will soon have the rest.
            offsets |= {chunk.partition: chunk.end for chunk in chunks}
            yield chunks

    async def find_losses(self, offsets: Mapping[int, Head]) -> dict[int, LossAccepted]:
        """For each offset that the log no longer has, its loss, if people have accepted it."""
        found = {}
        for partition, offset in offsets.items():
            try:
                await self.read_log({partition: offset})
            except ForkedHistory:
                if loss := covering(await self.read_losses(partition), offset.position):
                    found[partition] = loss
        return found

    async def _read_streams(
        self, offsets: Mapping[int, Head], skipped_types: Collection[str], wait_seconds: float
    ) -> list[Chunk] | None:
        """Empty if Redis has nothing new, and None if only the log can say what comes next."""
        partitions = {stream_name(self.catalog.service, each).encode(): each for each in offsets}
        ids: Any = {name: f"{offsets[each].position}-0" for name, each in partitions.items()}
        chunks = []
        try:
            async with redis_deadline():
                streams: Any = await self._redis.xread(
                    ids, count=_CHUNKS_PER_READ, block=int(wait_seconds * 1000) + 1
                )
            for name, entries in streams:
                chunk = Chunk(partitions[name], offsets[partitions[name]], [], None)
                for _, entry in entries:
                    if not (piece := decode_following(entry[FIELD], chunk.end, skipped_types)):
                        return None
                    chunk.records += piece.records
                    chunk.complete_time = piece.complete_time
                chunks.append(chunk)
        except (RedisError, msgspec.DecodeError, ValueError, KeyError):
            await asyncio.sleep(_POLL_SECONDS)
            return None
        return chunks
