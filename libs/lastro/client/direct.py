"""Calling one replica at its own address, which may be out of reach or go silent."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from lastro.client.connection import Metadata, Transport
from lastro.client.merging import Merger
from lastro.errors import OutcomeUnknown, Unavailable

_CONNECT_SECONDS = 0.5
_GRACE_SECONDS = 2.0


class DirectRoute:
    def __init__(self, connection: Transport) -> None:
        self._connection = connection
        self._merger = Merger(connection)
        self._was_unreachable = False
        self._deadlines: set[asyncio.Timeout] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._deadlines)

    async def is_reachable(self) -> bool:
        """After one failure it no longer waits, but goes on connecting in the background."""
        if self._connection.is_ready():
            self._was_unreachable = False
        elif not self._was_unreachable:
            try:
                await self._connection.ready(_CONNECT_SECONDS)
            except Unavailable:
                self._was_unreachable = True
        return not self._was_unreachable

    async def call(
        self, method: MethodDescriptor, request: Message, metadata: Metadata, timeout_seconds: float
    ) -> Any:
        try:
            async with asyncio.timeout(timeout_seconds) as deadline:
                self._deadlines.add(deadline)
                try:
                    return await self._merger.call(method, request, metadata, timeout_seconds)
                finally:
                    self._deadlines.remove(deadline)
        except TimeoutError:
            raise OutcomeUnknown from None

    async def retire(self) -> None:
        """The replica owns nothing now. It may be paused, so its calls get only a moment more."""
        try:
            await asyncio.sleep(_GRACE_SECONDS)
            for deadline in self._deadlines:
                if not deadline.expired():
                    deadline.reschedule(0)
            await asyncio.sleep(_GRACE_SECONDS)  # For those calls to end as unknown, not cancelled.
        finally:
            await self._connection.close()

    async def close(self) -> None:
        await self._connection.close()


class DirectRoutes:
    """To the replicas of one service that own partitions."""

    def __init__(self, connect: Callable[[str], Transport]) -> None:
        self._connect = connect
        self._routes: dict[str, DirectRoute] = {}
        self._retiring: set[asyncio.Task[None]] = set()

    @property
    def is_busy(self) -> bool:
        return any(route.is_busy for route in self._routes.values())

    def to(self, address: str) -> DirectRoute:
        if address not in self._routes:
            self._routes[address] = DirectRoute(self._connect(address))
        return self._routes[address]

    def keep_only(self, addresses: Collection[str]) -> None:
        for address in self._routes.keys() - set(addresses):
            self._retiring.add(task := asyncio.create_task(self._routes.pop(address).retire()))
            task.add_done_callback(self._retiring.discard)

    async def close(self) -> None:
        for task in self._retiring:
            task.cancel()
        await asyncio.gather(*self._retiring, return_exceptions=True)
        while self._routes:
            _, route = self._routes.popitem()
            await route.close()
