"""Messages that wait for a participant, and the ICOM streams that deliver them.

A message that a stream delivered goes back to the queue if the stream ends before acknowledging it.
This is a copy in memory of the outbox table, which is what survives a restart.
"""

import asyncio
import heapq
import secrets
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple


class QueuedMessage(NamedTuple):
    due_ms: int
    number: int
    ispb: str
    channel: str
    resource_id: str
    raw: bytes


@dataclass
class Stream:
    name: str = field(default_factory=lambda: secrets.token_hex(12))
    reads: int = 0
    delivered: list[QueuedMessage] = field(default_factory=list)
    idle_since: float | None = None
    """None during a read."""

    @property
    def token(self) -> str:
        return f"{self.name}-{self.reads}"


class Outbox:
    """Of one participant on one channel."""

    def __init__(self) -> None:
        self.ready: deque[QueuedMessage] = deque()
        self.streams: dict[str, Stream] = {}
        self.acknowledged: list[int] = []
        self._arrived = asyncio.Event()

    def put(self, message: QueuedMessage) -> None:
        self.ready.append(message)
        self._arrived.set()

    def open(self) -> Stream:
        stream = Stream()
        self.streams[stream.name] = stream
        return stream

    def find(self, token: str) -> Stream | None:
        return self.streams.get(token.partition("-")[0])

    def acknowledge(self, token: str) -> Stream | None:
        """Acknowledges what the token's stream last delivered. None if the token is not current.

        An old token ends its stream: whoever sends one never saw the latest answer.
        """
        stream = self.find(token)
        if stream is None or stream.token != token:
            self.end(stream)
            return None
        self.acknowledged += [message.number for message in stream.delivered]
        stream.delivered, stream.idle_since = [], None
        stream.reads += 1
        return stream

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.ready:
                    self._arrived.clear()
                    await self._arrived.wait()

    def deliver(self, stream: Stream, most: int) -> list[QueuedMessage]:
        stream.delivered = [self.ready.popleft() for _ in range(min(most, len(self.ready)))]
        stream.idle_since = time.monotonic()
        return stream.delivered

    def end(self, stream: Stream | None) -> None:
        if stream is not None and stream.name in self.streams:
            del self.streams[stream.name]
            self.ready.extendleft(reversed(stream.delivered))
            self._arrived.set()


class Outboxes:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._outboxes: dict[tuple[str, str], Outbox] = defaultdict(Outbox)
        self._delayed: list[QueuedMessage] = []

    def of(self, ispb: str, channel: str) -> Outbox:
        return self._outboxes[ispb, channel]

    @property
    def streams(self) -> int:
        return sum(len(outbox.streams) for outbox in self._outboxes.values())

    @property
    def unacknowledged(self) -> int:
        return len(self._delayed) + sum(
            len(outbox.ready) + sum(len(stream.delivered) for stream in outbox.streams.values())
            for outbox in self._outboxes.values()
        )

    def post(self, messages: Iterable[QueuedMessage], now_ms: int) -> None:
        """Also delivers the delayed messages that have fallen due."""
        for message in messages:
            heapq.heappush(self._delayed, message)
        while self._delayed and self._delayed[0].due_ms <= now_ms:
            message = heapq.heappop(self._delayed)
            self.of(message.ispb, message.channel).put(message)

    def end_idle_streams(self) -> None:
        limit = time.monotonic() - self._idle_seconds
        for outbox in self._outboxes.values():
            for stream in list(outbox.streams.values()):
                if stream.idle_since is not None and stream.idle_since < limit:
                    outbox.end(stream)

    def load(self, db: sqlite3.Connection) -> None:
        query = """SELECT due AS due_ms, outbox.number AS number, ispb, channel, resource_id, raw
                   FROM outbox JOIN messages ON messages.number = message"""
        self.post((QueuedMessage(**row) for row in db.execute(query)), now_ms=-1)

    def save_acknowledgements(self, db: sqlite3.Connection) -> None:
        """No read waits for this: after a crash ICOM may deliver again, as the real one does."""
        for outbox in self._outboxes.values():
            numbers, outbox.acknowledged = outbox.acknowledged, []
            db.executemany("DELETE FROM outbox WHERE number = ?", [(n,) for n in numbers])
