"""Each service's log, read through its RPCs and never through its database."""

from collections.abc import Sequence

from lastro.bank import Bank
from lastro.facts.v1 import facts_pb2 as pb
from lastro.ids import PARTITIONS
from lastro_runtime.eventstore.records import Head
from lastro_runtime.eventstore.sealed import Sealed
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.facts_api import FACTS_SERVICE

_METHODS = FACTS_SERVICE.methods_by_name


class RemoteLog:
    def __init__(self, bank: Bank, service: str) -> None:
        self._session = bank.session
        self._service = service

    async def heads(self) -> Sequence[int]:
        request = pb.GetProgressRequest()
        progress = await self._session.call(self._service, _METHODS["GetProgress"], request)
        return list(progress.head_positions)

    async def read_sealed(self, partition: int, first: int, last: int) -> Sealed:
        request = pb.ReadSealedFactsRequest(partition=partition, first=first, last=last)
        response = await self._session.call(self._service, _METHODS["ReadSealedFacts"], request)
        return Sealed(response.facts, response.head_position)


class OwnLog:
    def __init__(self, store: EventStore[None]) -> None:
        self._store = store

    async def heads(self) -> Sequence[int]:
        heads = await self._store.read_heads()
        return [heads.get(partition, Head()).position for partition in range(PARTITIONS)]

    async def read_sealed(self, partition: int, first: int, last: int) -> Sealed:
        return await self._store.read_sealed(partition, first, last)
