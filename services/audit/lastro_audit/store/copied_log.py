"""One service's log: its origin, and how far its copy has got in whichever replicas make it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

from lastro.audit.v1 import peers_pb2
from lastro.audit.v1.peers_pb2 import GetCopyStatusRequest, GetCopyStatusResponse
from lastro.audit.v1.resources_pb2 import PLACE_ORIGIN
from lastro_audit.domain.findings import to_findings
from lastro_audit.store.copier import Copier
from lastro_runtime.consumers.consumer import Consumer
from lastro_runtime.eventstore.sealed import Sealed
from lastro_runtime.rpc.replicas import Replicas
from lastro_runtime.scheduling.ownership import Ownership
from lastro_runtime.scheduling.polling import poll_until

PEERS_SERVICE = peers_pb2.DESCRIPTOR.services_by_name["PeersService"]

_GET_COPY_STATUS = PEERS_SERVICE.methods_by_name["GetCopyStatus"]
_HALT_CHECK_SECONDS = 0.5


class OriginLog(Protocol):
    """The log as its own service has it."""

    async def heads(self) -> Sequence[int]:
        """Each partition's last position, or zero if it cannot be seen."""

    async def read_sealed(self, partition: int, first: int, last: int) -> Sealed: ...


class CopiedLog:
    def __init__(
        self,
        origin: OriginLog,
        copier: Copier,
        consumer: Consumer,
        ownership: Ownership,
        replicas: Replicas,
    ) -> None:
        self.origin = origin
        self.consumer = consumer
        self._service = consumer.feed.catalog.service
        self._copier = copier
        self._ownership = ownership
        self._replicas = replicas

    async def position(self, partition: int) -> int:
        """Of the last fact copied."""
        return (await self.consumer.progress())[partition]

    async def wait_for(self, positions: Mapping[int, int], timeout_seconds: float) -> bool:
        """Until each partition is copied up to its position, or its owner has stopped copying.

        Returns False if the time runs out first.
        """
        is_copied = partial(self._is_copied, positions)

        async def is_copied_or_halted() -> bool:
            if await poll_until(is_copied, _HALT_CHECK_SECONDS):
                return True
            statuses = await self.ask_owners(await self._find_behind(positions))
            return all(status.halt_reason for status in statuses)

        return bool(await poll_until(is_copied_or_halted, timeout_seconds))

    async def ask_owners(self, partitions: Iterable[int]) -> list[GetCopyStatusResponse]:
        """One status from each replica that owns any of these partitions."""
        one_of_each_owner = {self._ownership.owner_address(each): each for each in partitions}
        request, statuses = GetCopyStatusRequest(service=self._service), []
        for partition in one_of_each_owner.values():
            status = await self._replicas.call_owner(partition, _GET_COPY_STATUS, request)
            statuses.append(self.own_status() if status is None else status)
        return statuses

    def own_status(self) -> GetCopyStatusResponse:
        status = GetCopyStatusResponse(halt_reason=self.consumer.halt_reason)
        broken = self._copier.broken
        if status.halt_reason and broken and self._ownership.owns(broken.partition):
            [finding] = to_findings([broken.fault], PLACE_ORIGIN, self._service, broken.partition)
            status.broken_chain.CopyFrom(finding)
        return status

    async def _is_copied(self, positions: Mapping[int, int]) -> bool:
        return not await self._find_behind(positions)

    async def _find_behind(self, positions: Mapping[int, int]) -> list[int]:
        copied = await self.consumer.progress()
        return [partition for partition, wanted in positions.items() if copied[partition] < wanted]
