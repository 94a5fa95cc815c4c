"""A connection with mutual TLS. A channel keeps its certificate, so a renewal takes a new one."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from lastro.client.connection import Connection, Metadata
from lastro.errors import Unavailable
from lastro.tls import Identity


class SecureConnection:
    """The server's certificate must name `service`, whatever its address."""

    def __init__(self, address: str, service: str, identity: Identity) -> None:
        self.address = address
        self._service = service
        self._identity = identity
        self._users: Counter[Connection] = Counter()
        self._closing: set[asyncio.Task[None]] = set()
        self._renew()

    def is_ready(self) -> bool:
        with self._use() as connection:
            return connection.is_ready()

    async def ready(self, timeout_seconds: float) -> None:
        with self._use() as connection:
            try:
                await connection.ready(timeout_seconds)
            except Unavailable:
                raise Unavailable(
                    f"cannot reach {self.address}, or one side does not trust the other's "
                    "certificate; nothing was sent"
                ) from None

    async def call(
        self, method: MethodDescriptor, request: Message, metadata: Metadata, timeout_seconds: float
    ) -> Any:
        with self._use() as connection:
            return await connection.call(method, request, metadata, timeout_seconds)

    async def stream(
        self, method: MethodDescriptor, request: Message, metadata: Metadata
    ) -> AsyncIterator[Any]:
        with self._use() as connection:
            async with aclosing(connection.stream(method, request, metadata)) as responses:
                async for response in responses:
                    yield response

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._users), *self._closing)

    @contextmanager
    def _use(self) -> Iterator[Connection]:
        if self._identity.current() is not self._pems:
            outdated = self._current
            self._renew()
            self._release(outdated)
        self._users[connection := self._current] += 1
        try:
            yield connection
        finally:
            self._release(connection)

    def _renew(self) -> None:
        pems = self._pems = self._identity.current()
        credentials = grpc.ssl_channel_credentials(pems.authorities, pems.key, pems.certificate)
        self._current = Connection(self.address, (self._service, credentials))
        # Being the current channel counts as one use, so it stays open between calls.
        self._users[self._current] = 1

    def _release(self, connection: Connection) -> None:
        """An outdated channel closes when its last call ends."""
        self._users[connection] -= 1
        if not self._users[connection]:
            del self._users[connection]
            self._closing.add(task := asyncio.create_task(connection.close()))
            task.add_done_callback(self._closing.discard)
