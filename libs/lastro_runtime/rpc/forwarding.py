"""Takes a command to the owner of its partition, in at most one hop.

It is served here if the owner is out of reach, which is slower but just as right.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

from google.protobuf.descriptor import MethodDescriptor

from lastro.client.routing import (
    is_command,
    lowest_partition,
    moves_between_accounts,
    partition_of_request,
)
from lastro.client.splitting import call_in_shares
from lastro_runtime.domain import CallContext, traceparent
from lastro_runtime.rpc.replicas import Replicas
from lastro_runtime.scheduling.ownership import Ownership

Handler = Callable[[Any, CallContext], Awaitable[Any]]
BatchHandler = Callable[[Any, Sequence[CallContext]], Awaitable[Any]]
"""Takes a batch, and the context of each of its items."""


class Forwarder:
    def __init__(self, ownership: Ownership, replicas: Replicas) -> None:
        self.peer_address: Callable[[int], str | None] = lambda _: None
        """For a partition whose database this replica was not given."""
        self.log_reads: Collection[str] = ()
        """The methods, besides commands, that need the partition's database."""
        self._ownership = ownership
        self._replicas = replicas

    async def serve(
        self, method: MethodDescriptor, handle: Handler, request: Any, context: CallContext
    ) -> Any:
        if self._may_forward(context) and (address := self._address_for(method, request)):
            response = await self._replicas.call(address, method, request, context)
            if response is not None:
                return response
        return await handle(request, context)

    async def serve_batch(
        self,
        method: MethodDescriptor,
        handle: BatchHandler,
        batch: Any,
        contexts: Sequence[CallContext],
    ) -> Any:
        async def send(address: str | None, share: Any, indexes: Sequence[int]) -> Any:
            own_contexts = [contexts[index] for index in indexes]
            if address:
                response = await self._forward_batch(address, method, share, own_contexts)
                if response is not None:
                    return response
            return await handle(share, own_contexts)

        if not (contexts and is_command(method) and self._may_forward(contexts[0])):
            return await handle(batch, contexts)
        return await call_in_shares(method, batch, self._addresses_for(method, batch), send)

    def _may_forward(self, context: CallContext) -> bool:
        has_company = bool(self._ownership.others or self._replicas.of_other_databases)
        return has_company and not context.forwarded

    def _address_for(self, method: MethodDescriptor, request: Any) -> str | None:
        is_routed = is_command(method) or method.name in self.log_reads
        if not is_routed or (partition := partition_of_request(request)) is None:
            return None
        owner = self._ownership.owner_address(partition) if is_command(method) else None
        return self.peer_address(partition) or owner

    def _addresses_for(self, method: MethodDescriptor, batch: Any) -> list[str | None]:
        if not moves_between_accounts(method):
            return [self._address_for(method, item) for item in batch.requests]
        # Only the items of another replica's databases are split off.
        partitions = list(map(partition_of_request, batch.requests))
        peers = {p: self.peer_address(p) for p in set(partitions) if p is not None}
        lowest = lowest_partition(partition for partition, peer in peers.items() if not peer)
        owner = None if lowest is None else self._ownership.owner_address(lowest)
        return [owner if each is None else peers[each] or owner for each in partitions]

    async def _forward_batch(
        self, address: str, method: MethodDescriptor, batch: Any, contexts: Sequence[CallContext]
    ) -> Any:
        first = contexts[0]
        batch.ClearField("contexts")
        if all(context == first for context in contexts):
            return await self._replicas.call(address, method, batch, first)
        for context in contexts:
            batch.contexts.add(person=context.person, traceparent=traceparent(context.trace))
        return await self._replicas.call(address, method, batch, CallContext(first.caller))
