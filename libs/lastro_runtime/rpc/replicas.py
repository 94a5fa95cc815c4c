"""Calls from one replica of a service to the others."""

import asyncio
from collections.abc import Collection
from functools import partial
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from lastro.client.direct import DirectRoutes
from lastro.client.headers import CALLER, FORWARDED, PERSON, TRACEPARENT, encode_headers
from lastro.client.session import Connections
from lastro.errors import LastroError, OutcomeUnknown
from lastro_runtime.domain import CallContext, traceparent
from lastro_runtime.scheduling.ownership import Ownership

_CALL_SECONDS = 30


class Replicas:
    def __init__(self, service: str, ownership: Ownership, connections: Connections) -> None:
        self.of_other_databases: Collection[str] = ()
        """`LASTRO_PEERS`: replicas that have other databases, and share those out by themselves."""
        self._own_context = CallContext(service)
        self._ownership = ownership
        self._routes = DirectRoutes(partial(connections.connect, service))
        ownership.observers.append(self._retire_former_owners)

    async def call(
        self, address: str, method: MethodDescriptor, request: Message, context: CallContext
    ) -> Any:
        """One attempt, for the caller and person of `context`. None if nothing could be sent."""
        route = self._routes.to(address)
        if not await route.is_reachable():
            return None
        headers = {
            CALLER: context.caller,
            PERSON: context.person,
            TRACEPARENT: traceparent(context.trace),
            FORWARDED: "true",
        }
        return await route.call(method, request, encode_headers(headers), _CALL_SECONDS)

    async def call_for_service(
        self, address: str, method: MethodDescriptor, request: Message
    ) -> Any:
        """As `call`, in this service's own name."""
        return await self.call(address, method, request, self._own_context)

    async def call_owner(self, partition: int, method: MethodDescriptor, request: Message) -> Any:
        """None if this replica should do the work itself. It must be safe to do twice.

        That is when it is the owner, when nobody is, and when the owner gave no answer.
        """
        if (address := self._ownership.owner_address(partition)) is None:
            return None
        try:
            return await self.call_for_service(address, method, request)
        except OutcomeUnknown:
            return None

    async def ask_other_owners(
        self, method: MethodDescriptor, request: Message, timeout_seconds: float
    ) -> dict[str, Any]:
        """The answers that came in time, by address."""
        return await self._ask(
            set(self._ownership.others.values()), method, request, timeout_seconds
        )

    async def ask_other_databases(
        self, method: MethodDescriptor, request: Message, timeout_seconds: float
    ) -> dict[str, Any]:
        return await self._ask(self.of_other_databases, method, request, timeout_seconds)

    async def close(self) -> None:
        await self._routes.close()

    async def _ask(
        self,
        addresses: Collection[str],
        method: MethodDescriptor,
        request: Message,
        timeout_seconds: float,
    ) -> dict[str, Any]:
        async def ask(address: str) -> Any:
            try:
                async with asyncio.timeout(timeout_seconds):
                    return await self.call_for_service(address, method, request)
            except (LastroError, TimeoutError):
                return None

        answers = zip(addresses, await asyncio.gather(*map(ask, addresses)), strict=True)
        return {address: answer for address, answer in answers if answer is not None}

    def _retire_former_owners(self) -> None:
        self._routes.keep_only({*self._ownership.others.values(), *self.of_other_databases})
