"""Sends each command to the replica that owns its partition, which spares the service a hop.

What it knows may be stale or missing. Any replica takes any call, so that only costs the hop.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import MethodDescriptor

from lastro.client.connection import Metadata, Transport
from lastro.client.direct import DirectRoutes
from lastro.client.merging import Merger
from lastro.client.retries import Retries
from lastro.client.routing import (
    is_batch,
    is_command,
    lowest_partition,
    moves_between_accounts,
    partition_of_request,
)
from lastro.client.splitting import call_in_shares, is_well_formed
from lastro.errors import LastroError, OutcomeUnknown
from lastro.facts.v1 import facts_pb2 as pb

_REFRESH_SECONDS = 1.0
_LIST_OWNERS = pb.DESCRIPTOR.services_by_name["FactsService"].methods_by_name["ListPartitionOwners"]


class Router:
    """To one service."""

    def __init__(self, address: str, connect: Callable[[str], Transport]) -> None:
        self.connection = connect(address)
        """To the service's own address, which leads to any of its replicas."""
        self._merger = Merger(self.connection)
        self._direct = DirectRoutes(connect)
        self._owners: dict[int | None, str] = {}
        self._was_used = False
        self._refresher: asyncio.Task[None] | None = None

    async def call(
        self, method: MethodDescriptor, request: Any, metadata: Metadata, retries: Retries
    ) -> Any:
        """One attempt."""
        owner = None
        if is_command(method):
            self._keep_owners_fresh()
            if self._owners and is_batch(method):
                return await self._call_batch(method, request, metadata, retries)
            if self._owners:
                owner = self._owners.get(partition_of_request(request))
        return await self._send(owner, method, request, metadata, retries)

    async def close(self) -> None:
        if self._refresher:
            self._refresher.cancel()
        await self._direct.close()
        await self.connection.close()

    async def _call_batch(
        self, method: MethodDescriptor, batch: Any, metadata: Metadata, retries: Retries
    ) -> Any:
        async def send(owner: str | None, share: Any, _: Sequence[int]) -> Any:
            return await self._send(owner, method, share, metadata, retries)

        if not is_well_formed(batch):  # Whole, so that the service can say what is wrong.
            return await send(None, batch, ())
        partitions = map(partition_of_request, batch.requests)
        if moves_between_accounts(method):
            return await send(self._owners.get(lowest_partition(partitions)), batch, ())
        return await call_in_shares(method, batch, list(map(self._owners.get, partitions)), send)

    async def _send(
        self,
        owner: str | None,
        method: MethodDescriptor,
        request: Any,
        metadata: Metadata,
        retries: Retries,
    ) -> Any:
        if owner and await (route := self._direct.to(owner)).is_reachable():
            return await route.call(method, request, metadata, retries.seconds_left)
        await self.connection.ready(retries.seconds_left)
        try:
            async with asyncio.timeout(retries.seconds_left):
                return await self._merger.call(method, request, metadata, retries.seconds_left)
        except TimeoutError:
            raise OutcomeUnknown from None

    def _keep_owners_fresh(self) -> None:
        self._was_used = True
        if self._refresher is None or self._refresher.done():
            self._refresher = asyncio.create_task(self._refresh_while_used())

    async def _refresh_while_used(self) -> None:
        while self._was_used or self._direct.is_busy:
            self._was_used = False
            with suppress(LastroError):
                await self._refresh()
            await asyncio.sleep(_REFRESH_SECONDS)

    async def _refresh(self) -> None:
        request = pb.ListPartitionOwnersRequest()
        response = await self.connection.call(_LIST_OWNERS, request, (), _REFRESH_SECONDS)
        owners = {each.partition: each.address for each in response.owners}
        if not (addresses := set(owners.values())):
            return  # That replica has yet to reach its database. The others may know better.
        # A lone replica is best reached at the address that the caller gave.
        self._owners = {} if addresses == {response.replica_address} else owners
        self._direct.keep_only(addresses)
