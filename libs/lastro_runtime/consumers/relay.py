"""Committed facts go to one Redis stream per partition, so that consumers hear of them at once.

Redis holds no truth. Whatever is lost here, a consumer soon reads from the log.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import NoReturn

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from lastro.ids import PARTITIONS
from lastro_runtime.db.tls import require_verified_redis
from lastro_runtime.eventstore.chunks import split_chunk
from lastro_runtime.eventstore.records import Chunk

STREAM_CHUNKS = 64
MAX_ENTRY_BYTES = 128 * 2**10
"""This bounds a stream and a read of it too. A larger fact is left for readers of the log."""
FIELD = b"chunk"
_DEADLINE_SECONDS = 2
_MAX_WAITING_CHUNKS = 256
_PAUSE_SECONDS_PER_STREAM = 0.003


def connect_redis(url: str) -> Redis:
    require_verified_redis(url)
    # No retries: the log is the better second try.
    return Redis.from_url(
        url,
        protocol=2,
        socket_timeout=None,  # See `redis_deadline`.
        socket_connect_timeout=1,
        max_connections=1024,
        retry=Retry(NoBackoff(), 0),
    )


@asynccontextmanager
async def redis_deadline() -> AsyncIterator[None]:
    """The client's own timeout can swallow a cancellation on Python 3.11, and so leak its task."""
    try:
        async with asyncio.timeout(_DEADLINE_SECONDS):
            yield
    except TimeoutError:
        raise RedisError(f"Redis did not answer in {_DEADLINE_SECONDS} s") from None


def stream_name(service: str, partition: int) -> str:
    return f"lastro:{service}:{partition}"


class Relay:
    def __init__(self, redis: Redis, service: str) -> None:
        self._redis = redis
        self._service = service
        self._waiting: deque[Chunk] = deque(maxlen=_MAX_WAITING_CHUNKS)
        self._last: dict[int, Chunk] = {}
        self._arrival = asyncio.Event()

    def publish(self, chunks: Sequence[Chunk]) -> None:
        for chunk in chunks:
            last = self._last.get(chunk.partition)
            if last and last.end == chunk.after and len(last.records) < 1000:
                last.records += chunk.records
                last.complete_time = chunk.complete_time
            else:
                self._last[chunk.partition] = chunk
                self._waiting.append(chunk)
            self._arrival.set()

    async def drop_streams(self, partitions: Iterable[int]) -> None:
        if streams := [stream_name(self._service, partition) for partition in partitions]:
            async with redis_deadline():
                await self._redis.delete(*streams)

    async def run(self) -> NoReturn:
        while True:
            await self._arrival.wait()
            chunks = list(self._waiting)
            self._arrival.clear()
            self._waiting.clear()
            self._last.clear()
            async with redis_deadline():
                await self._add(chunks)
            # An entry costs us and every reader the same, however few facts it holds. So under
            # load small commits travel together, and at rest nothing waits.
            await asyncio.sleep(_PAUSE_SECONDS_PER_STREAM * min(len(chunks), PARTITIONS))

    async def _add(self, chunks: Sequence[Chunk]) -> None:
        entries = [
            (stream_name(self._service, piece.partition), f"{piece.end.position}-0", encoded)
            for chunk in chunks
            for piece, encoded in split_chunk(chunk, MAX_ENTRY_BYTES)
            if len(encoded) <= MAX_ENTRY_BYTES
        ]
        streams = [stream for stream, _, _ in entries]
        # As one transaction, so that a reader sees all the partitions of a commit or none.
        async with self._redis.pipeline(transaction=True) as pipeline:
            for stream, entry_id, entry in entries:
                pipeline.xadd(stream, {FIELD: entry}, entry_id, STREAM_CHUNKS, approximate=False)
            replies = await pipeline.execute(raise_on_error=False)
        # A stream that refuses a position is ahead of us: another replica's turn came first, or
        # the log was restored. Starting it afresh is right in both cases.
        if ahead := [s for s, r in zip(streams, replies, strict=True) if isinstance(r, Exception)]:
            await self._redis.delete(*ahead)
